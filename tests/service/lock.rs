use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use seckill::lock::{Client, Error, Lock, RedisLock};

use crate::harness::{shared_cluster, single_redis, until};
use crate::sandbox::{Proxy, RedisServer, Signal, primary_and_replica};

const LONG: Duration = Duration::from_secs(30);

async fn lock_on(urls: &str) -> RedisLock {
    Client::connect(urls).await.unwrap().fenced_lock("job").unwrap()
}

async fn waiters(redis: &RedisServer) -> usize {
    redis.ask(&["ZCARD", "{job}:turns"]).await.unwrap()
}

async fn is_free(redis: &RedisServer) -> bool {
    !redis.ask::<bool>(&["EXISTS", "job"]).await.unwrap()
}

#[tokio::test]
async fn holders_never_overlap_and_each_has_a_higher_token() {
    let cluster = shared_cluster().await;
    let (holder, tokens) = (Mutex::new(None), Mutex::new(Vec::new()));
    let contend = async |server: &RedisServer| {
        let lock = lock_on(&server.url()).await;
        for _ in 0..10 {
            let guard = lock.acquire_within(LONG).await.unwrap();
            assert_eq!(holder.lock().replace(server.port), None);
            tokens.lock().push(guard.token());
            server.ask::<()>(&["PING"]).await.unwrap();
            assert_eq!(holder.lock().take(), Some(server.port));
            guard.release().await.unwrap();
        }
    };
    join_all(cluster.servers.iter().map(contend)).await;
    assert!(tokens.lock().len() == 60 && tokens.lock().is_sorted_by(|a, b| a < b));
}

#[tokio::test]
async fn the_keys_and_the_wake_up_are_redissons() {
    let redis = single_redis().await;
    let mut channel = redis::Client::open(redis.url()).unwrap().get_async_pubsub().await.unwrap();
    channel.subscribe("redisson_lock__channel:{job}").await.unwrap();
    let guard = lock_on(&redis.url()).await.try_acquire().await.unwrap().unwrap();

    let holds: HashMap<String, u32> = redis.ask(&["HGETALL", "job"]).await.unwrap();
    let (client, thread) = holds.keys().next().unwrap().split_once(':').unwrap();
    assert!(client.parse::<uuid::Uuid>().is_ok() && thread.parse::<u64>().is_ok());
    assert_eq!(holds.into_values().collect::<Vec<_>>(), [1]);
    assert!((1..=30_000).contains(&redis.ask::<i64>(&["PTTL", "job"]).await.unwrap()));
    assert_eq!(redis.ask::<u64>(&["GET", "redisson_lock_token:{job}"]).await.unwrap(), guard.token().get());

    guard.release().await.unwrap();
    let message = tokio::time::timeout(LONG, futures_util::StreamExt::next(&mut channel.on_message())).await;
    assert_eq!(message.unwrap().unwrap().get_payload_bytes(), b"0");
}

#[tokio::test]
async fn a_held_lock_refuses_a_try_and_times_out_a_wait() {
    let redis = single_redis().await;
    let lock = lock_on(&redis.url()).await;
    let _guard = lock.acquire_within(Duration::ZERO).await.unwrap();
    assert!(lock.try_acquire().await.unwrap().is_none());
    assert!(matches!(lock.acquire_within(Duration::from_millis(50)).await, Err(Error::TimedOut)));
}

#[tokio::test]
async fn waiters_take_turns_and_the_releaser_goes_last() {
    let redis = single_redis().await;
    let (lock, order) = (lock_on(&redis.url()).await, Mutex::new(Vec::new()));
    let take_turn = async |name: usize| {
        let guard = lock.acquire_within(LONG).await.unwrap();
        order.lock().push(name);
        guard.release().await.unwrap();
    };
    let guard = lock.acquire_within(LONG).await.unwrap();
    let waiter = async |place: usize| {
        until("the waiters before", || async { waiters(&redis).await >= place }).await;
        take_turn(place).await;
    };
    let releaser = async {
        until("all the waiters", || async { waiters(&redis).await == 3 }).await;
        guard.release().await.unwrap();
        take_turn(3).await;
    };
    tokio::join!(join_all((0..3).map(waiter)), releaser);
    assert_eq!(*order.lock(), [0, 1, 2, 3]);
}

#[tokio::test]
async fn a_dead_waiter_loses_its_turn() {
    let redis = single_redis().await;
    redis.ask::<()>(&["ZADD", "{job}:turns", "1", "dead:1"]).await.unwrap();
    redis.ask::<()>(&["ZADD", "{job}:turn_deadlines", "2", "dead:1"]).await.unwrap();
    assert!(lock_on(&redis.url()).await.try_acquire().await.unwrap().is_some());
}

#[tokio::test]
async fn the_watchdog_keeps_a_lock_past_its_lease_and_tells_of_its_loss() {
    let redis = single_redis().await;
    let lock = lock_on(&redis.url()).await.with_lease(Duration::from_millis(900));
    let guard = lock.acquire_within(LONG).await.unwrap();
    assert!(matches!(lock.acquire_within(Duration::from_secs(2)).await, Err(Error::TimedOut)));

    redis.ask::<()>(&["DEL", "job"]).await.unwrap();
    let successor = lock.acquire_within(LONG).await.unwrap();
    tokio::time::timeout(LONG, guard.lost()).await.unwrap();
    assert!(matches!(guard.release().await, Err(Error::Lost)));
    successor.release().await.unwrap();
}

#[tokio::test]
async fn a_holder_cut_off_from_redis_learns_that_its_lease_is_over() {
    let mut redis = single_redis().await;
    let guard = lock_on(&redis.url()).await.with_lease(Duration::from_millis(300)).acquire_within(LONG).await.unwrap();
    redis.process.kill();
    assert!(tokio::time::timeout(LONG, guard.lost()).await.is_ok());
}

#[tokio::test]
async fn a_dropped_guard_and_a_cancelled_wait_leave_nothing_behind() {
    let redis = single_redis().await;
    let lock = lock_on(&redis.url()).await.with_lease(Duration::from_secs(3600));
    let guard = lock.acquire_within(LONG).await.unwrap();
    tokio::select! {
        _ = lock.acquire_within(LONG) => panic!("the lock is held"),
        () = until("the waiter", || async { waiters(&redis).await == 1 }) => {}
    }
    drop(guard);
    until("the release", || async { is_free(&redis).await && waiters(&redis).await == 0 }).await;
}

#[tokio::test]
async fn lost_replies_neither_double_a_hold_nor_fail_a_release() {
    let redis = single_redis().await;
    let proxy = Proxy::start(redis.port).await.unwrap();
    let lock = lock_on(&proxy.url()).await;
    lock.acquire_within(LONG).await.unwrap().release().await.unwrap();

    proxy.lose_reply_to("EVALSHA");
    let guard = lock.try_acquire().await.unwrap().unwrap();
    assert!(proxy.has_lost_it());
    proxy.lose_reply_to("EVALSHA");
    guard.release().await.unwrap();
    assert!(proxy.has_lost_it() && is_free(&redis).await);
}

#[tokio::test]
async fn a_grant_that_the_replica_lacks_is_not_reported() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let lock = lock_on(&primary.url()).await;
    replica.process.signal(Signal::STOP).unwrap();
    assert!(matches!(lock.try_acquire().await, Err(Error::Unavailable(_))));
}

#[tokio::test]
async fn a_name_whose_keys_would_lie_in_several_slots_is_refused() {
    let redis = single_redis().await;
    let client = Client::connect(&redis.url()).await.unwrap();
    for name in ["", "a{b", "a}b", "{}a"] {
        assert!(matches!(client.fenced_lock(name), Err(Error::InvalidInput(_))), "{name}");
    }
    assert_eq!(client.fenced_lock("a{b}c").unwrap().name(), "a{b}c");
}
