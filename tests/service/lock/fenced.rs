use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use seckill::lock::{Client, Error, Lock};

use super::*;
use crate::harness::{shared_cluster, until};

async fn waiters(redis: &RedisServer) -> usize {
    redis.ask(&["ZCARD", "{job}:turns"]).await.unwrap()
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
async fn a_token_is_higher_though_redis_has_forgotten_the_last() {
    let (redis, client) = redis_and_client().await;
    for lock in
        [client.fenced_lock("a").unwrap(), client.fair_lock("b").unwrap(), client.rw_lock("c").unwrap().write().clone()]
    {
        let forgotten = lock.acquire_within(LONG).await.unwrap();
        redis.ask::<()>(&["FLUSHALL"]).await.unwrap();
        assert!(lock.acquire_within(LONG).await.unwrap().token() > forgotten.token());
    }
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
async fn a_fixed_lease_is_not_renewed_and_its_end_is_told() {
    let redis = single_redis().await;
    let lock = lock_on(&redis.url()).await;
    let first = lock.clone().with_fixed_lease(SHORT_LEASE).acquire_within(LONG).await.unwrap();
    let second = lock.acquire_within(Duration::MAX).await.unwrap();
    timeout(LONG, first.lost()).await.unwrap();
    assert!(first.is_lost() && !second.is_lost() && second.token() > first.token());
}

#[tokio::test]
async fn a_release_sends_only_the_next_waiter_to_redis() {
    let redis = single_redis().await;
    let lock = lock_on(&redis.url()).await;
    let take_turns = async |_| {
        for _ in 0..10 {
            lock.acquire_within(LONG).await.unwrap().release().await.unwrap();
        }
    };
    join_all((0..32).map(take_turns)).await;
    let stats: String = redis.ask(&["INFO", "commandstats"]).await.unwrap();
    let calls: u32 = stats.split_once("evalsha:calls=").unwrap().1.split_once(',').unwrap().0.parse().unwrap();
    // A turn is three calls: join, take, release. If all woke at each release it would be 33.
    assert!(calls < 320 * 8, "{calls}");
}

/// The visitor waits for the lock once. Then the other takes it many times while nobody waits.
async fn visit(busy: &RedisLock, visitor: &RedisLock, until_it_waits: impl Future<Output = ()>) {
    let guard = busy.acquire_within(LONG).await.unwrap();
    let (visit, ()) = tokio::join!(visitor.acquire_within(LONG), async {
        until_it_waits.await;
        guard.release().await.unwrap();
    });
    visit.unwrap().release().await.unwrap();
    for _ in 0..40 {
        busy.acquire_within(LONG).await.unwrap().release().await.unwrap();
    }
}

#[tokio::test]
async fn a_client_that_no_longer_waits_stops_listening_and_can_start_again() {
    let redis = single_redis().await;
    let (busy, visitor) = (lock_on(&redis.url()).await, lock_on(&redis.url()).await);
    let channels = async || redis.ask::<Vec<String>>(&["PUBSUB", "CHANNELS"]).await.unwrap().len();
    for _ in 0..2 {
        visit(&busy, &visitor, until("the visitor to subscribe", || async { channels().await == 1 })).await;
        until("the visitor to unsubscribe", || async { channels().await == 0 }).await;
    }
}

#[tokio::test]
async fn on_a_cluster_one_subscription_serves_every_later_wait() {
    let cluster = shared_cluster().await;
    let connect = async || Client::connect(&cluster.servers[0].url()).await.unwrap().fenced_lock("visited").unwrap();
    let (busy, visitor) = (connect().await, connect().await);
    let is_subscribed = async || {
        let ask = |server| RedisServer::ask::<Vec<String>>(server, &["PUBSUB", "SHARDCHANNELS", "*visited*"]);
        join_all(cluster.servers.iter().map(ask)).await.into_iter().any(|channels| !channels.unwrap().is_empty())
    };
    for _ in 0..2 {
        visit(&busy, &visitor, until("the visitor to subscribe", &is_subscribed)).await;
        assert!(is_subscribed().await);
    }
}

#[tokio::test]
async fn a_key_of_another_type_is_named_at_once() {
    let (redis, client) = redis_and_client().await;
    redis.ask::<()>(&["SET", "job", "text"]).await.unwrap();
    let refusal = timeout(LONG, client.fenced_lock("job").unwrap().acquire_within(HOUR)).await.unwrap();
    assert!(matches!(refusal, Err(Error::InvalidInput(why)) if why.contains("job")));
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
