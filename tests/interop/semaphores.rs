use std::time::Duration;

use seckill::lock::{Client, Error, Lock, Semaphore};

use crate::hand_over::soon;
use crate::stage::{LONG, stages};

type Open = fn(&Client, &str) -> Result<Semaphore, Error>;

#[tokio::test]
async fn permits_pass_from_java_to_rust_and_back() {
    permits_pass("semaphore", Client::semaphore).await;
}

#[tokio::test]
async fn expiring_permits_pass_from_java_to_rust_and_back() {
    permits_pass("expirable", Client::expiring_semaphore).await;
}

#[tokio::test]
async fn java_wakes_for_permits_that_rust_sets_or_adds() {
    for (kind, open) in [("semaphore", Client::semaphore as Open), ("expirable", Client::expiring_semaphore)] {
        for stage in stages().await {
            let (java, semaphore) = (stage.java(kind).await, open(&stage.client().await, &stage.name).unwrap());
            let set = async { semaphore.try_set_permits(1).await.map(|was_set| assert!(was_set)) };
            stage.rust_wakes_java(&java, "acquire 1", set).await;
            assert_eq!(java.ask("set 5").await, "false");

            stage.rust_wakes_java(&java, "acquire 2", semaphore.add_permits(2)).await;
            java.ask("release 3").await;
            assert_eq!(semaphore.available_permits().await.unwrap(), 3);
        }
    }
}

#[tokio::test]
async fn each_side_takes_back_the_others_expired_permits_and_no_more() {
    for stage in stages().await {
        let java = stage.java("expirable").await;
        let semaphore = stage.client().await.expiring_semaphore(&stage.name).unwrap();
        for verb in ["set 3", "acquire-for-good 1", "acquire-for 2 1"] {
            java.ask(verb).await;
        }
        let two = semaphore.permits(2).unwrap().with_fixed_lease(Duration::from_secs(1));
        let guard = soon(two.acquire_within(LONG)).await.unwrap();

        soon(java.ask("acquire 2")).await;
        assert!(matches!(guard.release().await, Err(Error::Lost)));
        assert_eq!(semaphore.available_permits().await.unwrap(), 0);
        java.ask("release 1").await;
        assert_eq!(semaphore.available_permits().await.unwrap(), 1);
    }
}

async fn permits_pass(kind: &str, open: Open) {
    for stage in stages().await {
        let (java, semaphore) = (stage.java(kind).await, open(&stage.client().await, &stage.name).unwrap());
        assert_eq!(java.ask("set 3").await, "true");
        assert!(!semaphore.try_set_permits(5).await.unwrap());

        let wait = async |client| open(&client, &stage.name)?.permits(3)?.acquire_within(LONG).await;
        let guard = stage.java_wakes_rust(&java, (&["acquire 2"], &["release 1", "release 1"]), wait).await;
        assert_eq!(java.ask("available").await, "0");

        stage.rust_wakes_java(&java, "acquire 2", guard.release()).await;
        assert_eq!(semaphore.available_permits().await.unwrap(), 1);
        java.ask("release 2").await;
        assert_eq!(semaphore.available_permits().await.unwrap(), 3);
    }
}
