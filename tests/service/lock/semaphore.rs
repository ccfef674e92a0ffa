use futures_util::future::join_all;
use parking_lot::Mutex;
use seckill::lock::{Error, Semaphore};

use super::*;
use crate::harness::until;
use seckill::sandbox::{Proxy, Signal, primary_and_replica};

async fn both_kinds(client: &Client, permits: u32) -> [Semaphore; 2] {
    let both = [client.semaphore("lasting").unwrap(), client.expiring_semaphore("expiring").unwrap()];
    for semaphore in &both {
        assert!(semaphore.try_set_permits(permits).await.unwrap() && !semaphore.try_set_permits(9).await.unwrap());
    }
    both
}

#[tokio::test]
async fn holders_never_have_more_than_the_permits() {
    let (redis, client) = redis_and_client().await;
    for semaphore in both_kinds(&client, 3).await {
        let in_use = Mutex::new(0);
        let churn = async |permits: u32| {
            for _ in 0..10 {
                let guard = semaphore.permits(permits).unwrap().acquire_within(LONG).await.unwrap();
                *in_use.lock() += permits;
                redis.ask::<()>(&["PING"]).await.unwrap();
                assert!(*in_use.lock() <= 3);
                *in_use.lock() -= permits;
                guard.release().await.unwrap();
            }
        };
        join_all([1, 1, 2, 2, 3].map(churn)).await;
        assert_eq!(semaphore.available_permits().await.unwrap(), 3);
    }
}

#[tokio::test]
async fn a_waiter_for_two_permits_wakes_at_the_second_release() {
    let (redis, client) = redis_and_client().await;
    for semaphore in both_kinds(&client, 2).await {
        let (one, two) = (semaphore.permits(1).unwrap(), semaphore.permits(2).unwrap());
        needs_no_poll(async || {
            let (first, second) = tokio::try_join!(one.acquire_within(LONG), one.acquire_within(LONG)).unwrap();
            let waiter = still_waiting(&redis.url(), two.name(), two.acquire_within(LONG)).await;
            first.release().await.unwrap();
            let waiter = still_waiting(&redis.url(), two.name(), waiter).await;
            second.release().await.unwrap();
            waiter.await.unwrap().release().await.unwrap();
        })
        .await;
    }
}

#[tokio::test]
async fn calls_that_are_sent_again_count_once() {
    let redis = single_redis().await;
    let proxy = Proxy::start(redis.port).await.unwrap();
    for semaphore in both_kinds(&Client::connect(&proxy.url()).await.unwrap(), 4).await {
        let two = semaphore.permits(2).unwrap();
        let is_left_with = async |free| proxy.has_lost_it() && semaphore.available_permits().await.unwrap() == free;
        // Redis must know the scripts, or the lost reply would only say that it does not.
        semaphore.add_permits(1).await.unwrap();
        assert!(!is_taken(&two).await);

        proxy.lose_reply_to("EVALSHA");
        let guard = two.try_acquire().await.unwrap().unwrap();
        assert!(is_left_with(3).await);
        proxy.lose_reply_to("EVALSHA");
        guard.release().await.unwrap();
        assert!(is_left_with(5).await);
        proxy.lose_reply_to("EVALSHA");
        semaphore.add_permits(1).await.unwrap();
        assert!(is_left_with(6).await);
    }
}

#[tokio::test]
async fn a_cancelled_acquire_gives_back_permits_that_would_never_expire() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let [semaphore, _] = both_kinds(&Client::connect(&primary.url()).await.unwrap(), 1).await;
    let (one, free) = (semaphore.permits(1).unwrap(), || semaphore.available_permits());
    replica.process.signal(Signal::STOP).unwrap();
    tokio::select! {
        _ = one.acquire_within(LONG) => {}
        () = until("the grant", || async { free().await.unwrap() == 0 }) => {}
    }
    until("the release", || async { free().await.unwrap() == 1 }).await;
}

#[tokio::test]
async fn only_an_expiring_permit_that_nobody_renews_comes_back() {
    let (_redis, client) = redis_and_client().await;
    let [lasting, expiring] = both_kinds(&client, 2).await.map(|semaphore| semaphore.permits(1).unwrap());
    let kept = lasting.with_fixed_lease(SHORT_LEASE).acquire_within(LONG).await.unwrap();
    let renewed = expiring.clone().with_lease(SHORT_LEASE).acquire_within(LONG).await.unwrap();
    let abandoned = expiring.clone().with_fixed_lease(SHORT_LEASE).acquire_within(LONG).await.unwrap();

    let _successor = expiring.acquire_within(LONG).await.unwrap();
    assert!(matches!(abandoned.release().await, Err(Error::Lost)));
    assert!(matches!(expiring.acquire_within(PAST_SHORT_LEASE).await, Err(Error::TimedOut)));
    assert!(!kept.is_lost() && !renewed.is_lost());
    tokio::try_join!(kept.release(), renewed.release()).unwrap();
}

#[tokio::test]
async fn impossible_counts_are_refused() {
    let (_redis, client) = redis_and_client().await;
    let semaphore = client.semaphore("job").unwrap();
    assert!([0, 10_001].iter().all(|count| matches!(semaphore.permits(*count), Err(Error::InvalidInput(_)))));
    assert!(matches!(semaphore.try_set_permits(u32::MAX).await, Err(Error::InvalidInput(_))));
}
