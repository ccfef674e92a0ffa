use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{SUMMARY_CALL, Sale, Service, interrupt, key_of, server_of, until};
use seckill::sandbox::{Cluster, Proxy, RedisServer, Signal, primary_and_replica};

#[tokio::test]
async fn nothing_is_acknowledged_or_reported_until_the_replica_has_it() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let services = [Service::start(&primary.url(), &[]).await, Service::start(&primary.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 2, "segments": 1})).await;
    let earlier = sale.buy("ann", 1).await.expect("created");
    replica.process.signal(Signal::STOP).unwrap();

    let unknown = sale.buy("bob", 1).await.expect("outcome_unknown");
    let key = unknown.body["idempotency_key"].as_str().unwrap();
    // The primary alone has the last unit's order: no ground for a replay, nor for "sold out".
    let look_up = format!("GET /orders/{}", earlier.order_id());
    let replies =
        tokio::join!(sale.buy_with_key("bob", 1, key), sale.buy("cat", 1), sale.service().call(&look_up, Value::Null));
    assert_eq!([replies.0.status, replies.1.status, replies.2.status], [503; 3]);
    sale.admin("GET", "", Value::Null).await.expect("unavailable");

    replica.process.signal(Signal::CONT).unwrap();
    sale.buy_with_key("bob", 1, key).await.expect("ok");
    sale.check_stock(json!({"sold": 2})).await;
}

#[tokio::test]
async fn a_primary_that_may_have_been_replaced_is_not_believed_that_a_product_is_unknown() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let services = [Service::start(&primary.url(), &[]).await];
    let unknown = Sale::named("made-elsewhere", &services);
    until("the replica to keep up", || async { unknown.buy("ann", 1).await.outcome() == "product_not_found" }).await;
    replica.process.signal(Signal::STOP).unwrap();
    unknown.buy("ann", 1).await.expect("unavailable");
}

#[tokio::test]
async fn a_product_is_not_sold_on_a_record_that_a_failover_may_take_back() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let creator = [Service::start(&primary.url(), &[]).await];
    let sale = Sale::create(&creator, json!({"stock": 2})).await;
    replica.process.signal(Signal::STOP).unwrap();
    let newcomer = [Service::start(&primary.url(), &[]).await];
    Sale::named(&sale.id, &newcomer).buy("ann", 1).await.expect("unavailable");
    replica.process.signal(Signal::CONT).unwrap();
    sale.check_stock(json!({"sold": 0})).await;
}

#[tokio::test]
async fn primary_durability_does_not_wait_for_a_replica() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let services =
        [Service::start(&format!("{},{}", replica.url(), primary.url()), &["--durability", "primary"]).await];
    let sale = Sale::create(&services, json!({"stock": 2})).await;
    replica.process.signal(Signal::STOP).unwrap();
    sale.buy("ann", 2).await.expect("created");
}

#[tokio::test]
async fn every_acknowledged_order_survives_the_death_of_a_primary() {
    let cluster = Cluster::start(3, &[]).await.unwrap();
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
        victim.process.signal(Signal::KILL).unwrap();
    };
    let sale_ends = tokio::time::timeout(Duration::from_secs(60), join_all((0..24).map(buyer)));
    let told: BTreeSet<String> = tokio::join!(sale_ends, killer).0.unwrap().into_iter().flatten().collect();

    let stored = sale.orders().await.iter().map(|order| order["order_id"].as_str().unwrap().to_owned()).collect();
    assert_eq!(told, stored);
    sale.check_stock(json!({"sold": 1200})).await;
}

#[tokio::test]
async fn with_min_replicas_a_bare_primary_takes_no_orders_until_a_replica_has_synced() {
    let [primary, mut replica] = primary_and_replica(&[]).await.unwrap();
    replica.process.kill();
    until("the link to drop", || async { !primary.has_replica_online().await.unwrap() }).await;
    let services = [Service::start(&primary.url(), &["--min-replicas", "1"]).await];
    let careless = [Service::start(&primary.url(), &[]).await];
    let made = Sale::create(&careless, json!({"stock": 2})).await;
    let sale = Sale::named(&made.id, &services);
    assert!(sale.buy("ann", 1).await.expect("unavailable").text.contains("--min-replicas"));
    Sale::named("new", &services).admin("PUT", "", json!({"stock": 1})).await.expect("unavailable");
    sale.admin("DELETE", "", Value::Null).await.expect("unavailable");
    sale.restock(1, "truck").await.expect("unavailable");
    sale.admin("PATCH", "", json!({"paused": true})).await.expect("ok");
    sale.admin("PATCH", "", json!({"paused": false})).await.expect("unavailable");
    made.admin("PATCH", "", json!({"paused": false})).await.expect("ok");
    sale.check_stock(json!({"sold": 0})).await;
    replica.restart().await.unwrap();
    until("a purchase", || async { sale.buy_with_key("ann", 1, "k").await.status < 300 }).await;
}

#[tokio::test]
async fn every_path_that_reports_an_order_waits_for_the_replica() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let services = [Service::start(&primary.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 1, "segments": 1, "hold_seconds": 600})).await;
    let order = sale.buy_with_key("ann", 1, "k").await.expect("created");
    sale.confirm(&order, Value::Null).await.expect("ok");
    sale.restock(1, "truck").await.expect("ok");
    replica.process.signal(Signal::STOP).unwrap();

    let reads = ["/users/ann/orders", "/events", "/orders", "/audit", "/segments"];
    let mut replies = join_all(reads.map(|part| sale.admin("GET", part, Value::Null))).await;
    replies.extend([sale.confirm(&order, Value::Null).await, sale.restock(1, "truck").await]);
    replies.push(sale.admin("PUT", "", json!({"stock": 1, "segments": 1, "hold_seconds": 600})).await);
    assert_eq!(replies.iter().map(|reply| reply.status).collect::<Vec<_>>(), [503; 8]);
}

#[tokio::test]
async fn a_debit_is_not_credited_until_the_donors_replica_has_it() {
    let cluster = Cluster::start(3, &["--cluster-node-timeout", "60000"]).await.unwrap();
    let services = [Service::start(&cluster.urls(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 200, "segments": 2})).await;
    let (users, segments) = (sale.a_user_of_each_segment().await, sale.segments().await);
    let servers = |index: usize| (server_of(&cluster, &segments[index]), key_of(&segments[index], "transfers"));
    let ((home, received), (donor, sent)) = (servers(0), servers(1));
    // A debit that only the donor's primary has, left for anyone to settle.
    cluster.servers[donor + 3].process.signal(Signal::STOP).unwrap();
    let available = segments[1]["available"].as_u64().unwrap();
    cluster.servers[donor].ask::<()>(&["HSET", &key_of(&segments[1], "stock"), "available", "1"]).await.unwrap();
    cluster.servers[donor].ask::<()>(&["HSET", &sent, "sent:0", &(available - 1).to_string()]).await.unwrap();

    let one_more_than_home_has = segments[0]["available"].as_u64().unwrap() + 1;
    assert_eq!(sale.buy(&users[0], one_more_than_home_has).await.status, 503);
    assert!(!cluster.servers[home].ask::<bool>(&["EXISTS", &received]).await.unwrap());
    cluster.servers[donor + 3].process.signal(Signal::CONT).unwrap();
    until("the purchase", || async { sale.buy(&users[0], one_more_than_home_has).await.status == 201 }).await;
}

#[tokio::test]
async fn an_abandoned_debit_is_credited_only_after_the_barrier() {
    let [primary, replica] = primary_and_replica(&[]).await.unwrap();
    let proxy = Proxy::start(primary.port).await.unwrap();
    let services = [Service::start(&proxy.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 2, "segments": 2})).await;
    let segments = sale.segments().await;
    sale.read("/audit").await;
    for (donor, receiver) in [(&segments[0], "sent:1"), (&segments[1], "sent:0")] {
        primary.ask::<()>(&["HSET", &key_of(donor, "stock"), "available", "0"]).await.unwrap();
        primary.ask::<()>(&["HSET", &key_of(donor, "transfers"), receiver, "1"]).await.unwrap();
    }

    // The proof has passed, and the replica stops just as the instance looks for what is in escrow.
    let stop_replica = async { replica.process.signal(Signal::STOP).unwrap() };
    assert_eq!(interrupt(&proxy, sale.buy("ann", 1), SUMMARY_CALL, stop_replica).await.status, 503);
    for segment in &segments {
        assert_eq!(primary.ask::<u32>(&["HLEN", &key_of(segment, "transfers")]).await.unwrap(), 1);
    }
    replica.process.signal(Signal::CONT).unwrap();
    until("the purchase", || async { sale.buy("ann", 2).await.status == 201 }).await;
}

#[tokio::test]
async fn with_the_catalogs_primary_dead_the_other_shards_sell_and_nothing_is_called_sold_out() {
    let mut cluster = Cluster::start(3, &["--cluster-replica-no-failover", "yes"]).await.unwrap();
    let services = [Service::start(&cluster.urls(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 300, "segments": 3})).await;
    let (users, segments) = (sale.a_user_of_each_segment().await, sale.segments().await);
    let slot: usize = cluster.servers[0].ask(&["CLUSTER", "KEYSLOT", "seckill:{catalog}:products"]).await.unwrap();
    let victim = slot * 3 / 16_384;
    cluster.servers[victim].process.kill();

    for (user, segment) in users.iter().zip(&segments) {
        let (few, many) = (sale.buy(user, 1).await, sale.buy(user, 250).await);
        if server_of(&cluster, segment) == victim {
            // Unavailable, or unknown if the commit went out before the connection was seen to have closed.
            assert_eq!((few.status, many.status), (503, 503));
        } else {
            few.expect("created");
            many.expect("unavailable");
        }
    }
    sale.admin("GET", "/audit", Value::Null).await.expect("unavailable");
    services[0].call("GET /readyz", Value::Null).await.expect("ok");
}

#[tokio::test]
async fn one_replica_of_two_is_not_enough() {
    let [primary, _replica] = primary_and_replica(&[]).await.unwrap();
    let second = RedisServer::start(&["--replicaof", "127.0.0.1", &primary.port.to_string()]).await.unwrap();
    let replicas =
        || async { primary.ask::<String>(&["INFO", "replication"]).await.unwrap().matches("state=online").count() };
    until("both replicas", || async { replicas().await == 2 }).await;
    let services = [Service::start(&primary.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 2})).await;
    second.process.signal(Signal::STOP).unwrap();
    sale.buy("ann", 1).await.expect("outcome_unknown");
}
