use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Sale, Service, primary_and_replica, server_of, signal, until};
use crate::sandbox::Cluster;

#[tokio::test]
async fn nothing_is_acknowledged_or_reported_until_the_replica_has_it() {
    let (primary, replica) = primary_and_replica().await;
    let services = [Service::start(&primary.url(), &[]).await, Service::start(&primary.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 2, "segments": 1})).await;
    let earlier = sale.buy("ann", 1).await.expect("created");
    signal(&replica.process.child, "STOP");

    let unknown = sale.buy("bob", 1).await.expect("outcome_unknown");
    let key = unknown.body["idempotency_key"].as_str().unwrap();
    // The primary alone has the last unit's order: no ground for a replay, nor for "sold out".
    let look_up = format!("GET /orders/{}", earlier.order_id());
    let replies =
        tokio::join!(sale.buy_with_key("bob", 1, key), sale.buy("cat", 1), sale.service().call(&look_up, Value::Null));
    assert_eq!([replies.0.status, replies.1.status, replies.2.status], [503; 3]);
    sale.admin("GET", "", Value::Null).await.expect("unavailable");

    signal(&replica.process.child, "CONT");
    sale.buy_with_key("bob", 1, key).await.expect("ok");
    sale.check_books(json!({"sold": 2})).await;
}

#[tokio::test]
async fn primary_durability_does_not_wait_for_a_replica() {
    let (primary, replica) = primary_and_replica().await;
    let services =
        [Service::start(&format!("{},{}", replica.url(), primary.url()), &["--durability", "primary"]).await];
    let sale = Sale::create(&services, json!({"stock": 2})).await;
    signal(&replica.process.child, "STOP");
    sale.buy("ann", 2).await.expect("created");
}

#[tokio::test]
async fn every_acknowledged_order_survives_the_death_of_a_primary() {
    let cluster = Cluster::start(3).await.unwrap();
    let seed = cluster.servers[0].url();
    let services = [Service::start(&seed, &[]).await, Service::start(&seed, &[]).await];
    let sale = Sale::create(&services, json!({"stock": 1200})).await;
    let victim = &cluster.servers[server_of(&cluster, &sale.segments().await[0])];

    let buy_until_answered = async |user: String| loop {
        let reply = sale.buy_with_key(&user, 1, "k").await;
        if reply.status != 503 {
            break reply.order_id().to_owned();
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    };
    let buyer = async |buyer: usize| {
        let mut told = Vec::new();
        for number in 0..50 {
            told.push(buy_until_answered(format!("{buyer}-{number}")).await);
        }
        told
    };
    let killer = async {
        until("the sale to be under way", || async { sale.read("").await["sold"].as_u64() > Some(100) }).await;
        signal(&victim.process.child, "KILL");
    };
    let sale_ends = tokio::time::timeout(Duration::from_secs(60), join_all((0..24).map(buyer)));
    let told: BTreeSet<String> = tokio::join!(sale_ends, killer).0.unwrap().into_iter().flatten().collect();

    let stored = sale.orders().await.iter().map(|order| order["order_id"].as_str().unwrap().to_owned()).collect();
    assert_eq!(told, stored);
    sale.check_books(json!({"sold": 1200})).await;
}
