//! Redis as it is really run: slow to load, behind an address that moves, and being resharded.

use seckill::sandbox::{Cluster, Proxy, RedisServer, SENTINEL_MASTER, primary_and_replica};
use serde_json::{Value, json};

use crate::harness::{BINARY, Postgres, Program, Sale, Service, begin_migration, key_of, single_redis, until};

async fn until_it_sells(sale: &Sale<'_>) {
    until("a sale", || async { sale.buy_with_key("bob", 1, "k").await.status < 300 }).await;
}

async fn says(server: &RedisServer, question: &[&str], text: &str) {
    until(text, || async { server.ask::<String>(question).await.is_ok_and(|answer| answer.contains(text)) }).await;
}

#[tokio::test]
async fn serve_and_sink_wait_for_a_redis_that_is_loading() {
    let slow = ["--key-load-delay", "4000", "--loading-process-events-interval-bytes", "1024"];
    let (mut redis, postgres) = (RedisServer::start(&slow).await.unwrap(), Postgres::start().await.unwrap());
    let url = redis.url();
    redis.ask::<()>(&["EVAL", "for n = 1, 2000 do redis.call('SET', n, 'text' .. n) end", "0"]).await.unwrap();
    redis.ask::<()>(&["BGREWRITEAOF"]).await.unwrap();
    says(&redis, &["INFO", "persistence"], "aof_rewrite_in_progress:0").await;
    let (port, start_both) = (redis.port, async || {
        let sink = Program::start(BINARY, &["sink", "--redis", &url, "--postgres", &postgres.url()], &[]);
        ([Service::start(&url, &[]).await], sink)
    });
    let start_while_it_loads = async {
        until("Redis to listen", || async { tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok() }).await;
        let (services, sink) = start_both().await;
        // Its first look may find Redis not yet listening, or too slow to answer.
        let readiness = async || services[0].call("GET /readyz", Value::Null).await.expect("unavailable");
        until("the reason", || async { readiness().await.text.contains("LOADING") }).await;
        (services, sink)
    };
    let (restarted, (services, sink)) = tokio::join!(biased; redis.restart(), start_while_it_loads);
    restarted.unwrap();
    sink.says("copying orders").await;
    until("readiness", || async { services[0].call("GET /readyz", Value::Null).await.status == 200 }).await;
}

#[tokio::test]
async fn a_demoted_primary_is_left_once_its_address_has_moved() {
    let [old, new] = primary_and_replica(&[]).await.unwrap();
    let address = Proxy::start(old.port).await.unwrap();
    let services = [Service::start(&address.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 5})).await;
    sale.buy("ann", 1).await.expect("created");
    new.ask::<()>(&["REPLICAOF", "NO", "ONE"]).await.unwrap();
    old.ask::<()>(&["REPLICAOF", "127.0.0.1", &new.port.to_string()]).await.unwrap();
    until("the demotion to be seen", || async { services[0].call("GET /readyz", Value::Null).await.status == 503 })
        .await;
    address.move_to(new.port);
    until_it_sells(&sale).await;
    sale.check_stock(json!({"sold": 2})).await;
}

#[tokio::test]
async fn a_purchase_rides_out_the_move_of_its_slot_and_a_stuck_move_is_named() {
    let cluster = Cluster::start(2, &[]).await.unwrap();
    let services = [Service::start(&cluster.urls(), &["--request-timeout", "30s"]).await];
    let sale = Sale::create(&services, json!({"stock": 5, "segments": 1})).await;
    let stock = key_of(&sale.segments().await[0], "stock");
    sale.buy("ann", 1).await.expect("created");

    let migration = begin_migration(&cluster, &stock).await;
    let finish = async {
        migration.until_refusals(20).await;
        migration.finish().await;
    };
    tokio::join!(sale.buy("bob", 1), finish).0.expect("created");

    let other = Sale::create(&services, json!({"stock": 5, "segments": 1})).await;
    other.buy("ann", 1).await.expect("created");
    begin_migration(&cluster, &key_of(&other.segments().await[0], "stock")).await;
    other.buy("bob", 1).await.expect("unavailable");
    until("the warning", || async { services[0].instance.process.log().contains("redis-cli --cluster fix") }).await;
}

#[tokio::test]
async fn the_move_of_a_roll_is_not_taken_for_a_flush() {
    let cluster = Cluster::start(2, &[]).await.unwrap();
    let services = [Service::start(&cluster.urls(), &[]).await];
    let (unknown, of_the_catalog) = (Sale::named("unknown", &services), &cluster.servers[1]);
    let rolls = || async { of_the_catalog.ask::<Vec<String>>(&["KEYS", "*:roll"]).await.unwrap() };
    for _ in 0..2 {
        until("a roll", || async {
            unknown.admin("GET", "", Value::Null).await.expect("product_not_found");
            !rolls().await.is_empty()
        })
        .await;
        begin_migration(&cluster, &rolls().await[0]).await.finish().await;
    }
}

#[tokio::test]
async fn a_replica_that_sentinel_knows_by_another_name_counts_once() {
    let primary = single_redis().await;
    let follow = ["--replicaof", "127.0.0.1", &primary.port.to_string(), "--replica-announce-ip", "localhost"];
    let _replica = RedisServer::start(&follow).await.unwrap();
    until("the sync", || async { primary.has_replica_online().await.unwrap() }).await;
    let config =
        format!("sentinel resolve-hostnames yes\nsentinel monitor {SENTINEL_MASTER} 127.0.0.1 {} 1\n", primary.port);
    let sentinel = RedisServer::start_sentinel(&config).await.unwrap();
    let knows_the_replica = || async {
        let replicas: Vec<std::collections::HashMap<String, String>> =
            sentinel.ask(&["SENTINEL", "REPLICAS", SENTINEL_MASTER]).await.unwrap();
        replicas.first().is_some_and(|replica| !replica["runid"].is_empty())
    };
    until("the Sentinel to meet the replica", knows_the_replica).await;

    let services = [Service::start(&sentinel.url(), &["--sentinel-master", SENTINEL_MASTER]).await];
    let series = format!("seckill_redis_healthy_replicas{{node=\"{}\"}}", primary.address());
    assert_eq!(services[0].metric(&series).await, Some(1.0));
    Sale::create(&services, json!({"stock": 1})).await.buy("ann", 1).await.expect("created");
}

#[tokio::test]
async fn a_replica_whose_address_went_to_another_server_is_not_waited_for() {
    let cluster = Cluster::start(2, &["--cluster-node-timeout", "60000"]).await.unwrap();
    let services = [Service::start(&cluster.urls(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 5})).await;
    for replica in &cluster.servers[2..] {
        replica.ask::<()>(&["CLUSTER", "RESET", "HARD"]).await.unwrap();
    }
    until_it_sells(&sale).await;
}

#[tokio::test]
async fn the_dead_replica_of_a_one_shard_cluster_is_not_waited_for() {
    let mut cluster = Cluster::start(1, &[]).await.unwrap();
    let services = [Service::start(&cluster.urls(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 5})).await;
    cluster.servers[1].process.kill();
    until_it_sells(&sale).await;
}

#[tokio::test]
async fn a_replica_that_nobody_can_mark_failed_is_named_with_the_remedy() {
    let mut cluster = Cluster::start(2, &[]).await.unwrap();
    let services = [Service::start(&cluster.urls(), &[]).await];
    cluster.servers[1..].iter_mut().for_each(|server| server.process.kill());
    let warning = format!("its replica {} has had no link", cluster.servers[2].address());
    until("the warning", || async { services[0].instance.process.log().contains(&warning) }).await;
    assert!(services[0].instance.process.log().contains("CLUSTER FORGET"));
}
