//! What users of other lock libraries have reported.

use futures_util::FutureExt;
use seckill::lock::Error;

use super::*;
use crate::harness::{shared_cluster, until};
use seckill::sandbox::{Cluster, Proxy, Signal, primary_and_replica};

#[tokio::test]
async fn an_acquire_that_is_cancelled_after_its_grant_releases_the_lock() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let lock = lock_on(&primary.url()).await.with_lease(HOUR);
    // This keeps the grant from being reported.
    replica.process.signal(Signal::STOP).unwrap();
    tokio::select! {
        _ = lock.acquire_within(LONG) => {}
        () = until("the grant", || async { !is_free(&primary).await }) => {}
    }
    until("the release", || is_free(&primary)).await;
}

#[tokio::test]
async fn a_release_that_is_cancelled_half_way_still_frees_the_lock() {
    let redis = single_redis().await;
    let guard = lock_on(&redis.url()).await.with_lease(HOUR).acquire_within(LONG).await.unwrap();
    // So the release must open a connection, and is cancelled before it has sent anything.
    redis.ask::<()>(&["CLIENT", "KILL", "TYPE", "normal"]).await.unwrap();
    assert!(guard.release().now_or_never().is_none());
    until("the release", || is_free(&redis)).await;
}

#[tokio::test]
async fn an_acquire_that_is_sent_again_counts_once() {
    let (redis, direct) = redis_and_client().await;
    let proxy = Proxy::start(redis.port).await.unwrap();
    let client = Client::connect(&proxy.url()).await.unwrap();
    let check = async |take: &dyn Fn(&Client) -> RedisLock| {
        assert!(!is_taken(&take(&direct)).await);
        proxy.lose_reply_to("EVALSHA");
        let guard = take(&client).try_acquire().await.unwrap().unwrap();
        assert!(proxy.has_lost_it());
        assert!(redis.ask::<Vec<String>>(&["HVALS", "job"]).await.unwrap().iter().all(|it| it == "1" || it == "write"));
        guard.release().await.unwrap();
        assert!(is_free(&redis).await);
    };
    check(&|client| client.fenced_lock("job").unwrap()).await;
    check(&|client| client.fair_lock("job").unwrap()).await;
    check(&|client| client.rw_lock("job").unwrap().write().clone()).await;
}

#[tokio::test]
async fn a_release_that_is_sent_again_is_no_error_and_spares_the_next_holder() {
    let redis = single_redis().await;
    let proxy = Proxy::start(redis.port).await.unwrap();
    let (first, next) = (lock_on(&proxy.url()).await, lock_on(&redis.url()).await);
    assert!(!is_taken(&next).await);
    let guard = first.acquire_within(LONG).await.unwrap();

    proxy.lose_reply_to("EVALSHA");
    let mut release = Box::pin(guard.release());
    // Polled only until its first try is on its way, so that the second comes after the next grant.
    while !proxy.has_lost_it() {
        assert!((&mut release).now_or_never().is_none());
        tokio::task::yield_now().await;
    }
    let successor = next.acquire_within(LONG).await.unwrap();
    release.await.unwrap();
    assert!(!is_free(&redis).await);
    successor.release().await.unwrap();
}

#[tokio::test]
async fn a_grant_that_the_replica_lacks_is_not_reported() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let lock = lock_on(&primary.url()).await;
    replica.process.signal(Signal::STOP).unwrap();
    assert!(matches!(lock.try_acquire().await, Err(Error::Unavailable(_))));
}

#[tokio::test]
async fn a_grant_outlives_its_primary_and_a_waiter_outlasts_the_failover() {
    let mut cluster = Cluster::start(3, &[]).await.unwrap();
    let lock = lock_on(&cluster.urls()).await.with_lease(HOUR);
    let guard = lock.acquire_within(LONG).await.unwrap();
    let (primary, token) = (primary_of_job(&cluster).await, guard.token());
    cluster.servers[primary].process.kill();

    let hand_over = async {
        until("the failover", || async { lock.try_acquire().await.is_ok() }).await;
        guard.release().await.expect("the promoted replica has the grant");
    };
    let (next, ()) = tokio::join!(lock.acquire_within(2 * LONG), hand_over);
    assert!(next.unwrap().token() > token);
}

async fn primary_of_job(cluster: &Cluster) -> usize {
    let slot: usize = cluster.servers[0].ask(&["CLUSTER", "KEYSLOT", "job"]).await.unwrap();
    slot * 3 / 16_384
}

#[tokio::test]
async fn renewal_goes_on_after_one_has_failed() {
    let redis = single_redis().await;
    let lease = Duration::from_secs(4);
    let guard = lock_on(&redis.url()).await.with_lease(lease).acquire_within(LONG).await.unwrap();
    redis.ask::<()>(&["CONFIG", "SET", "min-replicas-to-write", "1"]).await.unwrap();
    let has_failed = || async { redis.ask::<String>(&["INFO", "errorstats"]).await.unwrap().contains("NOREPLICAS") };
    until("a failed renewal", has_failed).await;
    redis.ask::<()>(&["CONFIG", "SET", "min-replicas-to-write", "0"]).await.unwrap();

    assert!(timeout(lease, guard.lost()).await.is_err());
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_waiter_that_connected_to_another_node_wakes_at_once() {
    let cluster = shared_cluster().await;
    let through = async |node: usize| {
        Client::connect(&cluster.servers[node].url()).await.unwrap().fenced_lock("across-nodes").unwrap()
    };
    hands_over_by_message(&cluster.urls(), &through(0).await, &through(4).await).await;
}

#[tokio::test]
async fn a_waiter_wakes_by_message_again_after_its_subscription_is_cut() {
    let (redis, client) = redis_and_client().await;
    let lock = client.fenced_lock("job").unwrap();
    hands_over_by_message(&redis.url(), &lock, &lock).await;
    assert_eq!(redis.ask::<u32>(&["CLIENT", "KILL", "TYPE", "pubsub"]).await.unwrap(), 1);
    hands_over_by_message(&redis.url(), &lock, &lock).await;
}
