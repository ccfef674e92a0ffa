use futures_util::future::join_all;
use parking_lot::Mutex;
use seckill::lock::{Error, Redlock};

use super::*;
use crate::harness::until;
use seckill::sandbox::Signal;

async fn three_servers() -> (Vec<RedisServer>, Redlock) {
    let (servers, clients): (Vec<_>, Vec<_>) = join_all([(); 3].map(|()| redis_and_client())).await.into_iter().unzip();
    (servers, Redlock::new(&clients, "job").unwrap())
}

#[tokio::test]
async fn holders_never_overlap_with_a_server_down_and_none_gets_in_with_two() {
    let (mut servers, lock) = three_servers().await;
    hands_over_by_message(&RedisServer::urls(&servers), &lock, &lock).await;
    servers[0].process.kill();
    let holder = Mutex::new(None);
    let contend = async |name: u32| {
        for _ in 0..5 {
            let guard = lock.acquire_within(LONG).await.unwrap();
            assert_eq!(holder.lock().replace(name), None);
            servers[2].ask::<()>(&["PING"]).await.unwrap();
            assert_eq!(holder.lock().take(), Some(name));
            guard.release().await.unwrap();
        }
    };
    join_all((0..4).map(contend)).await;

    servers[1].process.kill();
    assert!(matches!(lock.try_acquire().await, Err(Error::Unavailable(_))));
    assert!(is_free(&servers[2]).await);
}

#[tokio::test]
async fn a_minority_is_given_back() {
    let (servers, lock) = three_servers().await;
    let mut rivals = Vec::new();
    for server in &servers[..2] {
        rivals.push(lock_on(&server.url()).await.acquire_within(LONG).await.unwrap());
    }
    assert!(is_taken(&lock).await && is_free(&servers[2]).await);
    rivals.remove(0).release().await.unwrap();
    assert!(!is_taken(&lock).await);
}

#[tokio::test]
async fn the_majority_decides_a_renewal() {
    let (servers, lock) = three_servers().await;
    let lease = Duration::from_secs(2);
    let guard = lock.with_lease(lease).acquire_within(LONG).await.unwrap();
    servers[0].ask::<()>(&["CONFIG", "SET", "min-replicas-to-write", "1"]).await.unwrap();
    until("one server's lease to end", || is_free(&servers[0])).await;
    assert!(timeout(lease, guard.lost()).await.is_err());

    servers[1].ask::<()>(&["DEL", "job"]).await.unwrap();
    timeout(LONG, guard.lost()).await.unwrap();
}

#[tokio::test]
async fn the_guard_allows_for_the_time_that_asking_took_and_for_drift() {
    let (servers, lock) = three_servers().await;
    let lease = Duration::from_secs(5);
    // Asking this one takes half a second.
    servers[0].process.signal(Signal::STOP).unwrap();
    let one_percent_early = tokio::time::sleep(lease * 99 / 100 + Duration::from_millis(25));
    let guard = lock.with_fixed_lease(lease).acquire_within(LONG).await.unwrap();
    one_percent_early.await;
    tokio::task::yield_now().await;
    assert!(guard.is_lost());
}

#[tokio::test]
async fn one_client_cannot_vote_twice() {
    let (_redis, client) = redis_and_client().await;
    assert!(matches!(Redlock::new(&[client.clone(), client], "job"), Err(Error::InvalidInput(_))));
    assert!(matches!(Redlock::new(&[], "job"), Err(Error::InvalidInput(_))));
}
