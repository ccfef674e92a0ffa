use seckill::lock::Error;

use super::*;
use crate::harness::{keys_but_notes, until};

#[tokio::test]
async fn readers_share_and_a_writer_is_alone() {
    let (redis, client) = redis_and_client().await;
    let lock = client.rw_lock("job").unwrap();
    let readers = [lock.read().acquire_within(LONG).await.unwrap(), lock.read().try_acquire().await.unwrap().unwrap()];
    for reader in readers {
        assert!(is_taken(lock.write()).await);
        reader.release().await.unwrap();
    }
    let writer = lock.write().try_acquire().await.unwrap().unwrap();
    assert!(is_taken(lock.read()).await && is_taken(lock.write()).await);
    let token = writer.token();
    writer.release().await.unwrap();
    assert_eq!(keys_but_notes(&redis).await, ["redisson_lock_token:{job}"]);
    assert!(lock.write().acquire_within(LONG).await.unwrap().token() > token);
}

#[tokio::test]
async fn each_side_wakes_the_other_by_message() {
    let (redis, client) = redis_and_client().await;
    let lock = client.rw_lock("job").unwrap();
    hands_over_by_message(&redis.url(), lock.read(), lock.write()).await;
    hands_over_by_message(&redis.url(), lock.write(), lock.read()).await;
}

#[tokio::test]
async fn the_watchdog_keeps_either_side_past_its_lease() {
    let (_redis, client) = redis_and_client().await;
    let [read, written] = ["read", "written"].map(|name| client.rw_lock(name).unwrap().with_lease(SHORT_LEASE));
    let guards = tokio::try_join!(read.read().acquire_within(LONG), written.write().acquire_within(LONG)).unwrap();
    let rivals = [&read, &written].map(|lock| lock.write().acquire_within(PAST_SHORT_LEASE));
    assert!(futures_util::future::join_all(rivals).await.iter().all(Result::is_err));
    tokio::try_join!(guards.0.release(), guards.1.release()).unwrap();
}

#[tokio::test]
async fn a_dead_readers_hold_expires_while_others_keep_reading() {
    let (redis, client) = redis_and_client().await;
    let lock = client.rw_lock("job").unwrap().with_lease(HOUR);
    std::mem::forget(lock.read().clone().with_fixed_lease(SHORT_LEASE).acquire_within(LONG).await.unwrap());
    let alive = lock.read().acquire_within(LONG).await.unwrap();
    let read_holds = || redis.ask::<Vec<String>>(&["KEYS", "*:rwlock_timeout:1"]);
    until("the dead reader's lease to end", || async { read_holds().await.unwrap().len() == 1 }).await;

    assert!(is_taken(lock.write()).await);
    alive.release().await.unwrap();
    assert!(!is_taken(lock.write()).await);
}

#[tokio::test]
async fn a_short_reader_does_not_shorten_a_long_one() {
    let (redis, client) = redis_and_client().await;
    let lock = client.rw_lock("job").unwrap();
    let _long = lock.read().clone().with_lease(HOUR).acquire_within(LONG).await.unwrap();
    let short = lock.read().clone().with_lease(SHORT_LEASE).acquire_within(LONG).await.unwrap();
    assert!(timeout(SHORT_LEASE, short.lost()).await.is_err());
    assert!(redis.ask::<u64>(&["PTTL", "job"]).await.unwrap() > 3_000_000);
}

#[tokio::test]
async fn after_a_downgrade_the_lock_lives_as_long_as_the_read_hold() {
    let (redis, client) = redis_and_client().await;
    let lock = client.rw_lock("job").unwrap().with_lease(HOUR);
    let writing = lock.write().clone().with_lease(LONG).acquire_within(LONG).await.unwrap();
    let reading = lock.downgrade(writing).await.unwrap();
    assert!(redis.ask::<u64>(&["PTTL", "job"]).await.unwrap() > 3_000_000);
    assert!(is_taken(lock.write()).await && !is_taken(lock.read()).await);
    reading.release().await.unwrap();
    assert!(is_free(&redis).await);
}

#[tokio::test]
async fn only_the_writer_can_downgrade() {
    let (_redis, client) = redis_and_client().await;
    let lock = client.rw_lock("job").unwrap();
    let _writing = lock.write().acquire_within(LONG).await.unwrap();
    let of_another_lock = client.fenced_lock("other").unwrap().acquire_within(LONG).await.unwrap();
    assert!(matches!(lock.downgrade(of_another_lock).await, Err(Error::Lost)));
}
