use seckill::lock::{Error, Reentrant};

use super::*;

#[tokio::test]
async fn an_owner_gets_in_again_from_any_task_and_the_last_guard_releases() {
    let (redis, client) = redis_and_client().await;
    let lock = client.fenced_lock("job").unwrap();
    let (owner, stranger) = (Reentrant::new(lock.clone()), Reentrant::new(lock));
    let outer = owner.acquire_within(LONG).await.unwrap();
    let same_owner = owner.clone();
    let inner = tokio::spawn(async move { same_owner.try_acquire().await }).await.unwrap().unwrap().unwrap();
    assert_eq!(inner.token(), outer.token());

    outer.release().await.unwrap();
    assert!(is_taken(&stranger).await && !inner.is_lost());
    inner.release().await.unwrap();
    assert!(is_free(&redis).await);
}

#[tokio::test]
async fn two_calls_of_one_owner_that_wait_together_both_get_in() {
    let (redis, client) = redis_and_client().await;
    let lock = client.fair_lock("job").unwrap();
    let (guard, owner) = (lock.acquire_within(LONG).await.unwrap(), Reentrant::new(lock));
    let both = still_waiting(&redis.url(), "job", async {
        tokio::try_join!(owner.acquire_within(LONG), owner.acquire_within(LONG))
    })
    .await;
    guard.release().await.unwrap();
    let (one, other) = both.await.unwrap();
    assert_eq!(one.token(), other.token());
}

#[tokio::test]
async fn every_guard_hears_of_a_loss_and_a_lost_lock_is_not_entered_again() {
    let (redis, client) = redis_and_client().await;
    let owner = Reentrant::new(client.fenced_lock("job").unwrap().with_lease(SHORT_LEASE));
    let (outer, inner) = tokio::try_join!(owner.acquire_within(LONG), owner.acquire_within(LONG)).unwrap();
    redis.ask::<()>(&["DEL", "job"]).await.unwrap();
    timeout(LONG, async { tokio::join!(outer.lost(), inner.lost()) }).await.unwrap();
    assert!(matches!(owner.try_acquire().await, Err(Error::Lost)));
    assert!(matches!((inner.release().await, outer.release().await), (Err(Error::Lost), Err(Error::Lost))));
    assert!(!is_taken(&owner).await);
}
