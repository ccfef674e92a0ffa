//! The locks on Redis, through their public API.

mod deployments;
mod failures;
mod fair;
mod fenced;
mod latch;
mod late;
mod multi;
mod redlock;
mod reentrant;
mod rw_lock;
mod semaphore;

use std::pin::Pin;
use std::time::Duration;

use futures_util::future::join_all;
use seckill::lock::{Client, Lock, RedisLock};
use tokio::time::timeout;

use crate::harness::{single_redis, without_timers};
use seckill::sandbox::RedisServer;

const LONG: Duration = Duration::from_secs(30);
/// A lease that no test outlasts.
const HOUR: Duration = Duration::from_hours(1);
const SHORT_LEASE: Duration = Duration::from_millis(900);
const PAST_SHORT_LEASE: Duration = Duration::from_secs(2);

async fn redis_and_client() -> (RedisServer, Client) {
    let redis = single_redis().await;
    let client = Client::connect(&redis.url()).await.unwrap();
    (redis, client)
}

async fn lock_on(urls: &str) -> RedisLock {
    Client::connect(urls).await.unwrap().fenced_lock("job").unwrap()
}

async fn is_free(redis: &RedisServer) -> bool {
    !redis.ask::<bool>(&["EXISTS", "job"]).await.unwrap()
}

async fn is_taken(lock: &impl Lock) -> bool {
    match lock.try_acquire().await.unwrap() {
        Some(guard) => guard.release().await.is_err(),
        None => true,
    }
}

/// Runs a waiter until one of these servers has a subscriber to the channel of this name.
async fn still_waiting<F: Future>(urls: &str, name: &str, waiter: F) -> Pin<Box<F>> {
    let has_a_subscriber = async |url: &str| {
        let mut redis = redis::Client::open(url).unwrap().get_multiplexed_async_connection().await.unwrap();
        let (mut ask, pattern) = (redis::pipe(), format!("*{name}*"));
        ask.cmd("PUBSUB").arg(("CHANNELS", &pattern)).cmd("PUBSUB").arg(("SHARDCHANNELS", &pattern));
        !ask.query_async::<Vec<Vec<String>>>(&mut redis).await.unwrap().concat().is_empty()
    };
    let subscribed = async { while !join_all(urls.split(',').map(has_a_subscriber)).await.contains(&true) {} };
    let mut waiter = Box::pin(waiter);
    tokio::select! {
        biased;
        _ = &mut waiter => panic!("it did not wait"),
        () = subscribed => waiter,
    }
}

/// In the first round the waiter subscribes, and may find the lock free when it then asks again.
async fn needs_no_poll(round: impl AsyncFn()) {
    round().await;
    without_timers(async {
        for _ in 0..10 {
            round().await;
        }
    })
    .await;
}

async fn hand_over(urls: &str, from: &impl Lock, to: &impl Lock) {
    let guard = from.acquire_within(LONG).await.unwrap();
    let waiter = still_waiting(urls, to.name(), to.acquire_within(LONG)).await;
    guard.release().await.unwrap();
    waiter.await.unwrap().release().await.unwrap();
}

async fn hands_over_by_message(urls: &str, from: &impl Lock, to: &impl Lock) {
    needs_no_poll(async || hand_over(urls, from, to).await).await;
}
