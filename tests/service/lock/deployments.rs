use seckill::lock::{Durability, Error};

use super::*;
use crate::harness::{Certificate, shared_cluster};
use seckill::sandbox::{SENTINEL_MASTER, Signal, primary_and_replica, sentinels_of};

async fn use_every_primitive(urls: &str, client: &Client) {
    for lock in [client.fenced_lock("a*b").unwrap(), client.fair_lock("fair:{tag}").unwrap()] {
        hand_over(urls, &lock, &lock).await;
    }
    let rw_lock = client.rw_lock("rw lock").unwrap();
    hand_over(urls, rw_lock.read(), rw_lock.write()).await;
    for semaphore in [client.semaphore("lasting").unwrap(), client.expiring_semaphore("expiring").unwrap()] {
        semaphore.try_set_permits(3).await.unwrap();
        hand_over(urls, &semaphore.permits(2).unwrap(), &semaphore.permits(3).unwrap()).await;
    }
    let latch = client.latch("latch").unwrap();
    latch.try_set_count(1).await.unwrap();
    let waiter = still_waiting(urls, "latch", latch.wait_within(LONG)).await;
    latch.count_down().await.unwrap();
    waiter.await.unwrap();
}

#[tokio::test]
async fn every_primitive_works_on_a_cluster() {
    let cluster = shared_cluster().await;
    use_every_primitive(&cluster.urls(), &Client::connect(&cluster.servers[3].url()).await.unwrap()).await;
}

#[tokio::test]
async fn every_primitive_works_through_sentinels() {
    let pair = primary_and_replica(&[]).await.unwrap();
    let sentinels = sentinels_of(&pair[0]).await.unwrap();
    let builder = Client::builder(&RedisServer::urls(&sentinels)).sentinel_master(SENTINEL_MASTER);
    use_every_primitive(&pair[0].url(), &builder.min_replicas(1).connect().await.unwrap()).await;
}

#[tokio::test]
async fn every_primitive_works_over_tls_with_a_password() {
    let redis = RedisServer::start(&["--requirepass", "hunter2"]).await.unwrap();
    let certificate = Certificate::of("127.0.0.1");
    let url = format!("rediss://:hunter2@127.0.0.1:{}", certificate.serve_in_front_of(redis.port).await);
    let builder = Client::builder(&url).trust_pem(std::fs::read(certificate.path()).unwrap());
    assert!(!format!("{builder:?}").contains("hunter2"));
    use_every_primitive(&format!("redis://:hunter2@{}", redis.address()), &builder.connect().await.unwrap()).await;
}

#[tokio::test]
async fn the_settings_say_which_replicas_a_grant_needs() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let builder = Client::builder(&primary.url());
    let strict = builder.clone().min_replicas(2).connect().await.unwrap().fenced_lock("job").unwrap();
    assert!(matches!(strict.try_acquire().await, Err(Error::Unavailable(_))));

    replica.process.signal(Signal::STOP).unwrap();
    let hasty = builder.durability(Durability::Primary).connect().await.unwrap().fenced_lock("job").unwrap();
    assert!(!is_taken(&hasty).await);
}
