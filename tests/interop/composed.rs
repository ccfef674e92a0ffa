//! Java waits with a limit here. Without one, these two would ask again every few seconds.

use futures_util::future::try_join_all;
use seckill::lock::{Client, Lock, MultiLock, Redlock};

use crate::peer::Actor;
use crate::stage::{LONG, Stage, stages};

#[tokio::test]
async fn multi_locks_that_share_one_name_take_turns() {
    for stage in stages().await {
        let (shared, ours, theirs) = (&stage.name, format!("a-{}", stage.name), format!("z-{}", stage.name));
        let java = stage.java_on("multi", &format!("{theirs} {shared}")).await;
        let wait = async |client: Client| {
            MultiLock::new([client.fenced_lock(&ours)?, client.fenced_lock(shared)?])?.acquire_within(LONG).await
        };
        let guard = stage.java_wakes_rust(&java, (&["lock"], &["unlock"]), wait).await;
        assert_eq!(stage.java_on("lock", &ours).await.ask("try").await, "false");

        assert_eq!(stage.rust_wakes_java(&java, "lock-within 60", guard.release()).await, "true");
        assert!(stage.client().await.fenced_lock(&theirs).unwrap().try_acquire().await.unwrap().is_none());
        java.ask("unlock").await;
    }
}

#[tokio::test]
async fn a_redlock_passes_from_java_to_rust_and_back() {
    let stage = stages().await.next().unwrap();
    let (java, others) = (javas_redlock(&stage).await, clients(&stage).await.split_off(1));
    let wait = async |first| Redlock::new(&[&[first], &others[..]].concat(), &stage.name)?.acquire_within(LONG).await;
    let guard = stage.java_wakes_rust(&java, (&["lock"], &["unlock"]), wait).await;

    assert_eq!(stage.rust_wakes_java(&java, "lock-within 90", guard.release()).await, "true");
    java.ask("unlock").await;
}

#[tokio::test]
async fn two_servers_of_three_keep_the_other_sides_redlock_out() {
    let stage = stages().await.next().unwrap();
    let (java, clients) = (javas_redlock(&stage).await, clients(&stage).await);
    let lock = Redlock::new(&clients, &stage.name).unwrap();
    let first_server = clients[0].fenced_lock(&stage.name).unwrap();

    let minority = first_server.acquire_within(LONG).await.unwrap();
    let guard = lock.acquire_within(LONG).await.unwrap();
    minority.release().await.unwrap();
    assert_eq!(java.ask("try").await, "false");
    guard.release().await.unwrap();

    let minority = first_server.acquire_within(LONG).await.unwrap();
    assert_eq!(java.ask("try").await, "true");
    minority.release().await.unwrap();
    assert!(lock.try_acquire().await.unwrap().is_none());
    java.ask("unlock").await;
}

async fn javas_redlock(stage: &Stage) -> Actor {
    let servers = stage.world.singles.each_ref().map(|server| format!("single={}", server.url()));
    stage.world.java.actor("redlock", &servers.join(";"), &stage.name).await
}

async fn clients(stage: &Stage) -> Vec<Client> {
    try_join_all(stage.world.singles.iter().map(async |server| Client::connect(&server.url()).await)).await.unwrap()
}
