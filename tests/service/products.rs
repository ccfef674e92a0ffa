use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Sale, Service, Shop, key_of, keys_but_notes, single_redis, tally, until};
use seckill::sandbox::RedisServer;

const CATALOG: &str = "seckill:{catalog}:products";

/// Puts a product's catalog entry back to a phase, as a crash half-way would have left it.
pub async fn rewind(redis: &RedisServer, id: &str, change: impl FnOnce(&mut Value)) {
    let mut entry: Value = serde_json::from_str(&redis.ask::<String>(&["HGET", CATALOG, id]).await.unwrap()).unwrap();
    change(&mut entry);
    redis.ask::<()>(&["HSET", CATALOG, id, &entry.to_string()]).await.unwrap();
    redis.ask::<()>(&["INCR", "seckill:{catalog}:revision"]).await.unwrap();
}

#[tokio::test]
async fn segments_lie_evenly_on_the_primaries() {
    let shop = Shop::open().await;
    let mut shares: BTreeMap<String, usize> = BTreeMap::new();
    for (index, segment) in shop.sale(json!({"stock": 64, "segments": 30})).await.segments().await.iter().enumerate() {
        *shares.entry(segment["node"].to_string()).or_default() += 1;
        assert_eq!(segment["available"], if index < 4 { 3 } else { 2 });
        assert!(shop.ask::<bool>(segment, &["EXISTS", &key_of(segment, "stock")]).await);
        let lock_slot: u64 = shop.ask(segment, &["CLUSTER", "KEYSLOT", segment["lock_key"].as_str().unwrap()]).await;
        assert_eq!(segment["slot"], lock_slot);
    }
    assert_eq!(shares.into_values().collect::<Vec<_>>(), [10, 10, 10]);
}

#[tokio::test]
async fn racing_creators_make_one_product_and_never_reset_its_stock() {
    let shop = Shop::open().await;
    let sale = Sale::named("raced", &shop.services);
    let replies = join_all((0..8).map(|_| sale.admin("PUT", "", json!({"stock": 10})))).await;
    assert_eq!(tally(&replies), [("created", 1), ("ok", 7)]);
    sale.buy("ann", 1).await.expect("created");
    sale.admin("PUT", "", json!({"stock": 10, "segments": 3, "batch": 256})).await.expect("ok");
    for other in [json!({"stock": 99}), json!({"stock": 10, "segments": 5}), json!({"stock": 10, "limit_per_user": 1})]
    {
        sale.admin("PUT", "", other).await.expect("product_exists");
    }
    sale.check_stock(json!({"total": 10, "sold": 1})).await;
}

#[tokio::test]
async fn a_half_made_product_sells_nothing_until_some_instance_finishes_it() {
    let redis = single_redis().await;
    let creator = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&creator, json!({"stock": 10, "segments": 2})).await;
    let (id, unmade) = (sale.id.clone(), key_of(&sale.segments().await[1], "stock"));
    drop(creator);
    rewind(&redis, &id, |entry| entry["phase"] = "creating".into()).await;
    redis.ask::<()>(&["DEL", &unmade]).await.unwrap();
    // Keeps it half-made for now.
    redis.ask::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await.unwrap();

    let successor = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::named(&id, &successor);
    sale.buy("ann", 1).await.expect("product_not_found");
    redis.ask::<()>(&["CONFIG", "SET", "maxmemory", "0"]).await.unwrap();
    until("the product to be finished", || async { sale.buy("ann", 10).await.status == 201 }).await;
    sale.check_stock(json!({"sold": 10})).await;
}

#[tokio::test]
async fn a_product_with_orders_is_deleted_only_by_force_and_leaves_only_tombstones() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let unsold = Sale::create(&services, json!({"stock": 1, "segments": 1})).await;
    let sale = Sale::create(&services, json!({"stock": 4, "segments": 2})).await;
    sale.buy("ann", 3).await.expect("created");

    assert_eq!(unsold.admin("DELETE", "", Value::Null).await.status, 204);
    sale.admin("DELETE", "", Value::Null).await.expect("product_has_orders");
    let listed = services[0].admin("GET /products", Value::Null).await.body;
    assert_eq!((listed["products"].as_array().unwrap().len(), &listed["products"][0]["sold"]), (1, &json!(3)));
    assert_eq!(sale.admin("DELETE", "?force=true", Value::Null).await.status, 204);
    sale.admin("DELETE", "?force=true", Value::Null).await.expect("product_not_found");

    // `DEL` would block Redis while it frees a million orders.
    assert!(redis.ask::<String>(&["INFO", "commandstats"]).await.unwrap().contains("cmdstat_unlink"));
    let mut keys = keys_but_notes(&redis).await;
    assert_eq!(redis.ask::<u32>(&["ZCARD", "seckill:{catalog}:deleted"]).await.unwrap(), 2);
    keys.retain(|key| !["revision", "deleted", "sinks:format"].contains(&key.trim_start_matches("seckill:{catalog}:")));
    keys.retain(|key| !key.ends_with(":roll"));
    assert_eq!(keys.len(), 3, "{keys:?}");
    for key in keys {
        assert_eq!(redis.ask::<Vec<String>>(&["HKEYS", &key]).await.unwrap(), ["deleted"]);
        assert!(redis.ask::<i64>(&["TTL", &key]).await.unwrap() > 0);
    }
}

#[tokio::test]
async fn a_deletion_that_finds_an_order_after_stopping_sales_is_undone() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 4, "segments": 2})).await;
    sale.buy("ann", 1).await.expect("created");
    rewind(&redis, &sale.id, |entry| {
        (entry["phase"], entry["rules"]["deleting"], entry["rules"]["version"]) =
            ("stopping".into(), true.into(), 2.into());
    })
    .await;
    let entry = || async { redis.ask::<String>(&["HGET", CATALOG, &sale.id]).await.unwrap() };
    until("the deletion to be undone", || async { entry().await.contains(r#""phase":"live""#) }).await;
    sale.buy("bob", 3).await.expect("created");
}

#[tokio::test]
async fn nothing_of_a_deleted_product_reaches_its_successor_on_any_instance() {
    let shop = Shop::open().await;
    let settings = json!({"stock": 1, "segments": 2, "limit_per_user": 1});
    let admin = Sale::create(&shop.services[..1], settings.clone()).await;
    let elsewhere = Sale::named(&admin.id, &shop.services[1..]);
    let old_order = elsewhere.buy_with_key("ann", 1, "k").await.expect("created");
    elsewhere.buy("bob", 1).await.expect("sold_out");

    admin.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    admin.admin("PUT", "", settings).await.expect("created");
    // Without the admin token, a proof of the old product could answer this.
    assert_eq!(
        elsewhere.service().call(&format!("GET /products/{}", admin.id), Value::Null).await.body["available"],
        1
    );
    assert_ne!(elsewhere.buy_with_key("ann", 1, "k").await.expect("created").order_id(), old_order.order_id());
    elsewhere
        .service()
        .call(&format!("GET /orders/{}", old_order.order_id()), Value::Null)
        .await
        .expect("order_not_found");
}

#[tokio::test]
async fn data_of_a_later_format_is_refused_and_left_alone() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 4, "segments": 1})).await;
    let segment = &sale.segments().await[0];
    shop.ask::<()>(segment, &["HSET", &key_of(segment, "stock"), "format", "99"]).await;
    assert!(sale.buy("ann", 1).await.expect("unavailable").text.contains("format 99"));
    assert_eq!(shop.ask::<u64>(segment, &["HGET", &key_of(segment, "stock"), "available"]).await, 4);
}

#[tokio::test]
async fn a_slow_creator_neither_resets_a_segment_nor_revives_a_deleted_one() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let settings = json!({"stock": 4, "segments": 1});
    let sale = Sale::create(&services, settings.clone()).await;
    let stock = key_of(&sale.segments().await[0], "stock");
    sale.buy("ann", 1).await.expect("created");
    // An instance that knows the product would put its record back, and make no segment.
    let id = sale.id;
    drop(services);
    rewind(&redis, &id, |entry| entry["phase"] = "creating".into()).await;
    let half_made: String = redis.ask(&["HGET", CATALOG, &id]).await.unwrap();
    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::named(&id, &services);
    assert_eq!(sale.admin("PUT", "", settings.clone()).await.expect("ok").body["available"], 3);

    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    redis.ask::<()>(&["HSET", CATALOG, &sale.id, &half_made.replace("\"live\"", "\"creating\"")]).await.unwrap();
    sale.admin("PUT", "", settings).await;
    assert_eq!(redis.ask::<Vec<String>>(&["HKEYS", &stock]).await.unwrap(), ["deleted"]);
}
