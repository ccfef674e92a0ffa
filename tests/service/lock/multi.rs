use seckill::lock::{Error, MultiLock};

use super::*;

fn multi(client: &Client, names: &[&str]) -> MultiLock<RedisLock> {
    MultiLock::new(names.iter().map(|name| client.fenced_lock(name).unwrap())).unwrap()
}

#[tokio::test]
async fn it_takes_all_or_none_and_gives_the_tokens_in_the_callers_order() {
    let (redis, client) = redis_and_client().await;
    let both = multi(&client, &["b", "a"]);
    let holder_of_b = client.fenced_lock("b").unwrap().acquire_within(LONG).await.unwrap();
    for _ in 0..2 {
        assert!(is_taken(&both).await);
    }
    assert!(!is_taken(&client.fenced_lock("a").unwrap()).await);

    holder_of_b.release().await.unwrap();
    let tokens = both.acquire_within(LONG).await.unwrap().token();
    let stored = async |name| redis.ask::<u64>(&["GET", &format!("redisson_lock_token:{{{name}}}")]).await.unwrap();
    assert_eq!((tokens[0].get(), tokens[1].get()), (stored("b").await, stored("a").await));
    assert!(matches!(MultiLock::<RedisLock>::new([]), Err(Error::InvalidInput(_))));
}

#[tokio::test]
async fn opposite_orders_do_not_deadlock() {
    let (redis, client) = redis_and_client().await;
    let (forwards, backwards) = (multi(&client, &["first", "second"]), multi(&client, &["second", "first"]));
    let holder = client.fenced_lock("second").unwrap().acquire_within(LONG).await.unwrap();
    // Taken in the callers' orders, the second lock would go to `backwards` while `forwards` has the first.
    let backwards =
        still_waiting(&redis.url(), "second", async { backwards.acquire_within(LONG).await?.release().await }).await;
    let forwards = async { forwards.acquire_within(LONG).await?.release().await };
    let forwards = still_waiting(&redis.url(), "first", forwards).await;
    holder.release().await.unwrap();
    tokio::try_join!(forwards, backwards).unwrap();
}

#[tokio::test]
async fn the_loss_of_one_lock_is_the_loss_of_all() {
    let (redis, client) = redis_and_client().await;
    let [other, job] = ["other", "job"].map(|name| client.fenced_lock(name).unwrap());
    let guard =
        MultiLock::new([other.clone(), job.with_lease(SHORT_LEASE)]).unwrap().acquire_within(LONG).await.unwrap();
    redis.ask::<()>(&["DEL", "job"]).await.unwrap();
    timeout(LONG, guard.lost()).await.unwrap();
    assert!(matches!(guard.release().await, Err(Error::Lost)));
    assert!(!is_taken(&other).await);
}

#[tokio::test]
async fn a_lock_that_ran_out_while_it_waited_for_another_is_not_reported_held() {
    let (_redis, client) = redis_and_client().await;
    let [a, b] = ["a", "b"].map(|name| client.fenced_lock(name).unwrap());
    let _holder = b.clone().with_fixed_lease(PAST_SHORT_LEASE).acquire_within(LONG).await.unwrap();
    let both = MultiLock::new([a.with_fixed_lease(Duration::from_millis(100)), b]).unwrap();
    assert!(matches!(both.acquire_within(LONG).await, Err(Error::Lost)));
}
