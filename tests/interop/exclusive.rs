use std::time::Duration;

use seckill::lock::{Client, Error, Lock, Reentrant};

use crate::hand_over::soon;
use crate::stage::{LONG, stages};

#[tokio::test]
async fn a_lock_passes_from_java_to_rust_and_back_with_or_without_a_hash_tag() {
    for mut stage in stages().await {
        for name in [stage.name.clone(), format!("shop:{{{}}}:lock", stage.name)] {
            stage.name = name;
            let java = stage.java("lock").await;
            let wait = async |client: Client| client.fenced_lock(&stage.name)?.acquire_within(LONG).await;
            let guard = stage.java_wakes_rust(&java, (&["lock"], &["unlock"]), wait).await;

            stage.rust_wakes_java(&java, "lock", guard.release()).await;
            java.ask("unlock").await;
        }
    }
}

#[tokio::test]
async fn java_that_has_re_entered_keeps_the_lock_until_its_last_unlock() {
    for stage in stages().await {
        let (java, lock) = (stage.java("lock").await, stage.client().await.fenced_lock(&stage.name).unwrap());
        for verb in ["lock", "lock", "unlock"] {
            java.ask(verb).await;
            assert!(lock.try_acquire().await.unwrap().is_none());
        }
        java.ask("unlock").await;
        lock.try_acquire().await.unwrap().expect("it is free").release().await.unwrap();
    }
}

#[tokio::test]
async fn rust_that_has_re_entered_keeps_the_lock_until_its_last_release() {
    for stage in stages().await {
        let java = stage.java("lock").await;
        let owner = Reentrant::new(stage.client().await.fenced_lock(&stage.name).unwrap());
        let outer = owner.acquire_within(LONG).await.unwrap();
        let inner = owner.acquire_within(Duration::ZERO).await.unwrap();

        outer.release().await.unwrap();
        stage.rust_wakes_java(&java, "lock", inner.release()).await;
        assert!(owner.try_acquire().await.unwrap().is_none());
        java.ask("unlock").await;
    }
}

#[tokio::test]
async fn tokens_rise_across_both_sides() {
    for stage in stages().await {
        let java = stage.java("fenced").await;
        let mut tokens: Vec<u64> = vec![java.ask("lock").await.parse().unwrap()];
        java.ask("unlock").await;
        for _ in 0..2 {
            let wait = async |client: Client| client.fenced_lock(&stage.name)?.acquire_within(LONG).await;
            let guard = stage.java_wakes_rust(&java, (&["lock"], &["unlock"]), wait).await;
            tokens.push(guard.token().get());
            assert_eq!(java.ask("token").await, guard.token().to_string());

            tokens.push(stage.rust_wakes_java(&java, "lock", guard.release()).await.parse().unwrap());
            java.ask("unlock").await;
        }
        assert!(tokens.is_sorted_by(|earlier, later| earlier < later), "{tokens:?}");
    }
}

#[tokio::test]
async fn a_lease_that_ends_lets_the_other_side_in_and_a_late_release_takes_nothing_from_it() {
    for stage in stages().await {
        let (java, lock) = (stage.java("lock").await, stage.client().await.fenced_lock(&stage.name).unwrap());
        java.ask("lock-for 1").await;
        let guard = soon(lock.clone().with_fixed_lease(Duration::from_secs(1)).acquire_within(LONG)).await.unwrap();

        soon(java.ask("lock")).await;
        assert!(matches!(guard.release().await, Err(Error::Lost)));
        assert!(lock.try_acquire().await.unwrap().is_none());
        java.ask("unlock").await;
    }
}
