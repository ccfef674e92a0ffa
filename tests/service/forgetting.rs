//! Redis comes back with less than was acknowledged. The drills and the simulator do that under load.

use std::slice;

use serde_json::{Value, json};

use crate::harness::{Sale, Service, Terminal, in_seconds, key_of, single_redis, until, variants};
use seckill::sandbox::{RedisServer, Signal};

const HEALINGS: &str = "seckill_healings_total";

async fn pair_on(redis: &RedisServer) -> [Service; 2] {
    [Service::start(&redis.url(), &[]).await, Service::start(&redis.url(), &[]).await]
}

/// `serve` takes it, as it would a primary whose replica is away.
async fn redis_without_a_log() -> RedisServer {
    let redis = RedisServer::start(&["--appendonly", "no"]).await.unwrap();
    redis.ask::<()>(&["SET", "seckill:{catalog}:had_a_replica", ""]).await.unwrap();
    redis
}

async fn calls_of_scripts(redis: &RedisServer) -> u64 {
    let stats: String = redis.ask(&["INFO", "commandstats"]).await.unwrap();
    stats.split("cmdstat_evalsha:calls=").nth(1).unwrap().split(',').next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn orders_restocks_rules_and_deletions_of_two_instances_are_all_put_back() {
    let mut redis = single_redis().await;
    let services = pair_on(&redis).await;
    let doomed = Sale::create(&services, json!({"stock": 1})).await;
    let sale = Sale::create(&services, json!({"stock": 6, "hold_seconds": 600})).await;
    let early = sale.buy("ann", 1).await.expect("created");
    let snapshot = redis.snapshot().unwrap();

    sale.confirm(&early, Value::Null).await.expect("ok");
    sale.buy_with_key("bob", 5, "k").await.expect("created");
    sale.restock(1, "truck").await.expect("ok");
    sale.admin("PATCH", "", json!({"limit_per_user": 5})).await.expect("ok");
    doomed.admin("DELETE", "", Value::Null).await.expect("ok");
    let later = Sale::create(&services, json!({"stock": 2})).await;
    later.buy("cat", 2).await.expect("created");
    let (orders, cursor) = (sale.orders().await, sale.read("/events").await["next"].take());
    redis.restart_from(&snapshot).await.unwrap();

    for sale in [&sale, &sale, &later, &later] {
        until("the healing", || async { sale.admin("GET", "", Value::Null).await.status == 200 }).await;
    }
    assert_eq!(sale.orders().await, orders);
    sale.buy_with_key("bob", 5, "k").await.expect("ok");
    sale.buy("bob", 1).await.expect("limit_reached");
    sale.restock(1, "truck").await.expect("ok");
    sale.buy("dan", 1).await.expect("created");
    assert_eq!(
        sale.read(&format!("/events?after={}", cursor.as_str().unwrap())).await["events"][0]["order"]["user_id"],
        "dan"
    );
    sale.check_stock(json!({"total": 7, "available": 0, "sold": 1})).await;
    later.check_stock(json!({"sold": 2})).await;
    doomed.admin("GET", "", Value::Null).await.expect("product_not_found");
    assert!(services[0].metric(HEALINGS).await >= Some(1.0));
}

#[tokio::test]
async fn a_journal_that_is_too_small_leaves_the_product_halted_and_others_selling() {
    let mut redis = single_redis().await;
    let services = [Service::start(&redis.url(), &["--journal-size", "1 KiB"]).await];
    let [sale, other] = [
        Sale::create(&services, json!({"stock": 20, "segments": 1})).await,
        Sale::create(&services, json!({"stock": 1})).await,
    ];
    let (kept, snapshot) = (sale.buy("ann", 1).await, redis.snapshot().unwrap());
    for user in 0..10 {
        sale.buy(user, 1).await.expect("created");
    }
    redis.restart_from(&snapshot).await.unwrap();
    sale.until_halted().await;

    assert!(sale.buy("bob", 1).await.expect("unavailable").text.contains("no instance could put back"));
    sale.cancel(&kept, json!({"refund": true})).await.expect("unavailable");
    sale.restock(1, "truck").await.expect("unavailable");
    assert_eq!(sale.admin("PATCH", "", json!({"paused": false})).await.expect("ok").body["state"], "halted");
    assert_eq!(sale.orders().await, [sale.look_up(&kept).await.body]);
    assert!(
        sale.read("/audit").await["violations"][0]["detail"].as_str().unwrap().ends_with("a witness saw 11 events")
    );
    other.buy("bob", 1).await.expect("created");
    assert_eq!(services[0].metric("seckill_halted_products").await, Some(1.0));
    assert!(Service::refusal(&redis.url(), &["--journal-size", "16"]).await.contains("with a unit"));
}

#[tokio::test]
async fn an_instance_that_took_no_request_halts_what_a_dead_one_had_sold() {
    let mut redis = single_redis().await;
    let [mut seller, bystander] = pair_on(&redis).await;
    let id = Sale::create(slice::from_ref(&seller), json!({"stock": 3, "segments": 1})).await.id;
    let snapshot = redis.snapshot().unwrap();
    Sale::named(&id, slice::from_ref(&seller)).buy("ann", 3).await.expect("created");
    seller.instance.process.kill();
    // On an idle Redis, only a look at a segment asks whether keys exist.
    redis.ask::<()>(&["CONFIG", "RESETSTAT"]).await.unwrap();
    let has_compared =
        || async { redis.ask::<String>(&["INFO", "commandstats"]).await.unwrap().contains("cmdstat_exists") };
    until("the bystander to look", has_compared).await;
    let calls = calls_of_scripts(&redis).await;
    until("its next call", || async { calls_of_scripts(&redis).await > calls }).await;

    redis.restart_from(&snapshot).await.unwrap();
    Sale::named(&id, slice::from_ref(&bystander)).until_halted().await;
}

#[tokio::test]
async fn with_no_witness_a_snapshot_halts_all_but_closed_products_and_needs_accept_loss() {
    let mut redis = redis_without_a_log().await;
    let first = [Service::start(&redis.url(), &[]).await];
    let open = Sale::create(&first, json!({"stock": 3})).await.id;
    let closed = Sale::create(&first, json!({"stock": 3, "closes_at": in_seconds(-5)})).await.id;
    redis.ask::<()>(&["SAVE"]).await.unwrap();
    drop(first);
    redis.restart().await.unwrap();

    let services = [Service::start(&redis.url(), &[]).await];
    let (sale, terminal) = (Sale::named(&open, &services), Terminal::at(&services[0]));
    sale.until_halted().await;
    assert!(sale.buy("ann", 1).await.expect("unavailable").text.contains("snapshot"));
    assert_eq!(Sale::named(&closed, &services).read("").await["state"], "closed");
    terminal.run("restore --all-halted").await.failed(1, "no witness");
    assert!(terminal.run("restore --all-halted --accept-loss").await.printed().contains("may be missing"));
    sale.buy("ann", 1).await.expect("paused");
}

#[tokio::test]
async fn a_restart_without_a_log_halts_nothing_under_a_witness_or_with_primary_durability() {
    let mut redis = redis_without_a_log().await;
    let witness = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&witness, json!({"stock": 3})).await;
    sale.buy("ann", 1).await.expect("created");
    // An instance is a witness only once it has read every product, which is long before its third heartbeat.
    let roll = redis.ask::<Vec<String>>(&["KEYS", "*:roll"]).await.unwrap().remove(0);
    let is_late = |beat: &String| beat.split(' ').nth(1).and_then(|number| number.parse().ok()) >= Some(3_u64);
    until("a third beat", || async { redis.ask::<Vec<String>>(&["HVALS", &roll]).await.unwrap().iter().any(is_late) })
        .await;
    redis.ask::<()>(&["SAVE"]).await.unwrap();
    redis.restart().await.unwrap();
    until("a sale", || async { sale.buy_with_key("bob", 1, "k").await.status < 300 }).await;
    assert_eq!(witness[0].metric(HEALINGS).await, Some(0.0));

    redis.ask::<()>(&["SAVE"]).await.unwrap();
    let id = sale.id;
    drop(witness);
    redis.restart().await.unwrap();
    let careless = [Service::start(&redis.url(), &["--durability", "primary"]).await];
    Sale::named(&id, &careless).buy("cat", 1).await.expect("created");
}

#[tokio::test]
async fn an_instance_that_began_after_the_last_order_is_its_witness() {
    let mut redis = redis_without_a_log().await;
    let first = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&first, json!({"stock": 3})).await;
    redis.ask::<()>(&["SAVE"]).await.unwrap();
    sale.buy("ann", 3).await.expect("created");
    let id = sale.id;
    drop(first);
    redis.ask::<()>(&["DEL", "seckill:{catalog}:active"]).await.unwrap();

    let second = [Service::start(&redis.url(), &[]).await];
    redis.restart().await.unwrap();
    Sale::named(&id, &second).until_halted().await;
}

#[tokio::test]
async fn a_witness_that_wakes_after_the_numbers_match_again_still_halts_the_product() {
    let mut redis = single_redis().await;
    let sleeper = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&sleeper, json!({"stock": 9, "segments": 1})).await;
    let snapshot = redis.snapshot().unwrap();
    sale.buy("ann", 1).await.expect("created");
    sleeper[0].instance.process.signal(Signal::STOP).unwrap();
    redis.restart_from(&snapshot).await.unwrap();

    let newcomer = [Service::start(&redis.url(), &[]).await];
    let unaware = Sale::named(&sale.id, &newcomer);
    for user in ["bob", "cat"] {
        unaware.buy(user, 1).await.expect("created");
    }
    sleeper[0].instance.process.signal(Signal::CONT).unwrap();
    unaware.until_halted().await;
}

#[tokio::test]
async fn a_halt_keeps_the_rules_of_segments_that_are_ahead_of_the_catalog() {
    let redis = single_redis().await;
    let first = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&first, json!({"variants": variants(&[("s", 4)]), "segments": 1})).await;
    let record: String = redis.ask(&["HGET", "seckill:{catalog}:products", &sale.id]).await.unwrap();
    sale.admin("PATCH", "", json!({"variants": [{"id": "m"}]})).await.expect("ok");
    sale.admin("POST", "/restock", json!({"variant": "m", "quantity": 2, "idempotency_key": "k"})).await.expect("ok");
    sale.order("ann", json!({"variant": "m"})).await.expect("created");
    let (users, id) = (key_of(&sale.segments().await[0], "users"), sale.id);
    drop(first);
    redis.ask::<()>(&["HSET", "seckill:{catalog}:products", &id, &record]).await.unwrap();
    redis.ask::<()>(&["DEL", &users]).await.unwrap();

    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::named(&id, &services);
    sale.until_halted().await;
    Terminal::at(&services[0]).run(&format!("restore {id}")).await.printed();
    sale.check_stock(json!({"total": 6, "sold": 1})).await;
    assert_eq!(sale.read("").await["variants"][1]["id"], "m");
}

#[tokio::test]
async fn just_after_a_flush_a_half_made_product_is_not_taken_for_the_one_to_delete() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::named("sneaker", &services);
    sale.admin("GET", "", Value::Null).await.expect("product_not_found");
    let roll = redis.ask::<Vec<String>>(&["KEYS", "*:roll"]).await.unwrap().remove(0);
    let mark_as_flushed = "redis.call('HSET', KEYS[1], 'flushed_at', (redis.call('TIME')[1] + 2) .. '000')";

    for (method, body) in [("PUT", json!({"stock": 3})), ("DELETE", Value::Null)] {
        redis.ask::<()>(&["EVAL", mark_as_flushed, "1", &roll]).await.unwrap();
        assert_eq!(sale.admin(method, "", body).await.status, 503, "{method}");
        assert!(redis.ask::<bool>(&["HEXISTS", "seckill:{catalog}:products", "sneaker"]).await.unwrap());
    }
}
