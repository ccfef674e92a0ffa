use futures_util::future::try_join_all;
use seckill::lock::Error;

use super::*;
use seckill::sandbox::Proxy;

#[tokio::test]
async fn all_who_wait_wake_at_zero_and_not_before() {
    let (redis, client) = redis_and_client().await;
    let latches = [client, Client::connect(&redis.url()).await.unwrap()].map(|client| client.latch("job").unwrap());
    needs_no_poll(async || {
        assert!(latches[0].try_set_count(2).await.unwrap() && !latches[1].try_set_count(5).await.unwrap());
        let waiters =
            still_waiting(&redis.url(), "job", try_join_all((0..20).map(|nth| latches[nth % 2].wait_within(LONG))))
                .await;
        assert_eq!(latches[0].count_down().await.unwrap(), 1);
        assert!(matches!(latches[1].wait_within(Duration::ZERO).await, Err(Error::TimedOut)));
        let waiters = still_waiting(&redis.url(), "job", waiters).await;
        assert_eq!(latches[1].count_down().await.unwrap(), 0);
        waiters.await.unwrap();
    })
    .await;
    assert_eq!(latches[0].count_down().await.unwrap(), 0);
    assert!(is_free(&redis).await);
}

#[tokio::test]
async fn a_count_down_that_is_sent_again_counts_once() {
    let redis = single_redis().await;
    let proxy = Proxy::start(redis.port).await.unwrap();
    let latch = Client::connect(&proxy.url()).await.unwrap().latch("job").unwrap();
    latch.try_set_count(5).await.unwrap();
    latch.count_down().await.unwrap();
    proxy.lose_reply_to("EVALSHA");
    assert_eq!((latch.count_down().await.unwrap(), latch.count().await.unwrap()), (3, 3));
    assert!(proxy.has_lost_it());
}

#[tokio::test]
async fn a_count_of_zero_and_a_name_with_braces_are_refused() {
    let (_redis, client) = redis_and_client().await;
    assert!(matches!(client.latch("job").unwrap().try_set_count(0).await, Err(Error::InvalidInput(_))));
    assert!(matches!(client.latch("a{b}"), Err(Error::InvalidInput(_))));
}
