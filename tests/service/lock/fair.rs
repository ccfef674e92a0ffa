use futures_util::future::join_all;
use parking_lot::Mutex;

use super::*;
use crate::harness::until;

async fn until_waiting(redis: &RedisServer, count: usize) {
    let length = || redis.ask::<usize>(&["LLEN", "redisson_lock_queue:{job}"]);
    until("the waiters", || async { length().await.unwrap() == count }).await;
}

#[tokio::test]
async fn waiters_are_served_in_order_of_arrival() {
    let (redis, client) = redis_and_client().await;
    let (lock, served) = (client.fair_lock("job").unwrap(), Mutex::new(Vec::new()));
    let guard = lock.acquire_within(LONG).await.unwrap();
    let (arrived, _) = tokio::sync::watch::channel(0);
    let waiter = async |place: usize| {
        arrived.subscribe().wait_for(|count| *count >= place).await.unwrap();
        let guard = lock.acquire_within(LONG).await.unwrap();
        served.lock().push((guard.token(), place));
    };
    let usher = async {
        for count in 1..=5 {
            until_waiting(&redis, count).await;
            arrived.send_replace(count);
        }
        guard.release().await.unwrap();
    };
    tokio::join!(join_all((0..5).map(waiter)), usher);
    assert!(served.lock().is_sorted_by(|one, next| one.0 < next.0 && one.1 < next.1));
    until("no trace", || async { redis.ask::<Vec<String>>(&["KEYS", "*"]).await.unwrap().len() == 1 }).await;
}

#[tokio::test]
async fn a_waiter_wakes_by_message() {
    let (redis, client) = redis_and_client().await;
    let lock = client.fair_lock("job").unwrap();
    hands_over_by_message(&redis.url(), &lock, &lock).await;
}

#[tokio::test]
async fn a_dead_waiter_keeps_its_place_for_seconds_only() {
    let (redis, client) = redis_and_client().await;
    let lock = client.fair_lock("job").unwrap();
    let guard = lock.acquire_within(LONG).await.unwrap();
    let mut doomed = Box::pin(lock.acquire_within(LONG));
    tokio::select! {
        _ = &mut doomed => panic!("the lock is held"),
        () = until_waiting(&redis, 1) => std::mem::forget(doomed),
    }
    guard.release().await.unwrap();
    assert!(is_taken(&lock).await, "nobody may jump the line");
    lock.acquire_within(LONG).await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn a_waiter_that_gives_up_leaves_the_line() {
    let (_redis, client) = redis_and_client().await;
    let lock = client.fair_lock("job").unwrap();
    let guard = lock.acquire_within(LONG).await.unwrap();
    assert!(lock.acquire_within(Duration::from_millis(50)).await.is_err());
    guard.release().await.unwrap();
    assert!(!is_taken(&lock).await);
}
