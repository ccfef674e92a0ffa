//! Products that nobody is buying.

use futures_util::{StreamExt, stream};
use seckill::sandbox::{Cluster, RedisServer};
use serde_json::{Value, json};

use crate::harness::{Sale, Service, key_of, single_redis, until};

/// Returns once the second has read the catalog, so its first sweep takes in no later product.
async fn two_instances(redis: &RedisServer) -> [[Service; 1]; 2] {
    let [seller, other] = [[Service::start(&redis.url(), &[]).await], [Service::start(&redis.url(), &[]).await]];
    let id = Sale::create(&seller, json!({"stock": 1})).await.id;
    until("the catalog", || async { other[0].admin("GET /metrics", Value::Null).await.text.contains(&id) }).await;
    [seller, other]
}

async fn create_many(services: &[Service], count: usize) -> Vec<String> {
    let ids: Vec<String> = (0..count).map(|number| format!("idle-{number:03}")).collect();
    let create = async |id: &String| {
        Sale::named(id, services).admin("PUT", "", json!({"stock": 2, "hold_seconds": 1})).await.expect("created");
    };
    stream::iter(&ids).for_each_concurrent(8, create).await;
    ids
}

#[tokio::test]
async fn another_instance_ends_the_hold_of_an_idle_product_and_watches_no_other() {
    let redis = single_redis().await;
    let [seller, other] = two_instances(&redis).await;
    let ids = create_many(&seller, 60).await;
    redis.ask::<()>(&["CONFIG", "SET", "slowlog-log-slower-than", "0", "slowlog-max-len", "9999"]).await.unwrap();
    let order = Sale::named(&ids[7], &seller).buy("ann", 1).await.expect("created");
    drop(seller);
    let holds = || async { redis.ask::<Vec<String>>(&["KEYS", "*:holds"]).await.unwrap() };
    until("the hold to end", || async { holds().await.is_empty() }).await;

    let log = format!("{:?}", redis.ask::<redis::Value>(&["SLOWLOG", "GET", "9999"]).await.unwrap());
    // An instance reads each new product once, to be its witness.
    let keys: Vec<&str> = log.split('"').filter(|word| word.contains("}:") && word.ends_with(":holds")).collect();
    let is_read_often = |key: &&&str| keys.iter().filter(|other| other == key).count() > 2;
    let watched: std::collections::BTreeSet<_> = keys.iter().filter(is_read_often).collect();
    assert!(watched.len() <= 2, "{watched:?}");
    assert_eq!(
        other[0].call(&format!("GET /orders/{}", order.order_id()), Value::Null).await.body["status"],
        "expired"
    );
}

#[tokio::test]
async fn a_hold_that_nobody_announced_ends_once_someone_looks_at_its_product() {
    let redis = single_redis().await;
    let [seller, other] = two_instances(&redis).await;
    // Announcing fails on a key of another type.
    redis.ask::<()>(&["SET", "seckill:{catalog}:active", "text"]).await.unwrap();
    let ids = create_many(&seller, 1).await;
    Sale::named(&ids[0], &seller).buy("ann", 1).await.expect("created");
    drop(seller);
    Sale::named(&ids[0], &other).until_count("available", 2).await;
}

#[tokio::test]
async fn only_a_few_idle_products_have_metrics_and_one_that_sells_always_has() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let ids = create_many(&services, 60).await;
    Sale::named(&ids[0], &services).buy("ann", 1).await.expect("created");
    let text = services[0].admin("GET /metrics", Value::Null).await.text;
    assert_eq!(text.lines().filter(|line| line.starts_with("seckill_product_info")).count(), 32);
    assert!(text.contains(r#"seckill_purchases_total{product="idle-000",outcome="created"} 1"#));
}

#[tokio::test]
async fn the_list_of_products_comes_whole_or_in_pages() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let ids = create_many(&services, 40).await;
    let list = async |query: &str| services[0].admin(&format!("GET /products{query}"), Value::Null).await;
    let ids_in = |page: &Value| -> Vec<String> {
        page["products"].as_array().unwrap().iter().map(|product| product["id"].as_str().unwrap().into()).collect()
    };
    let whole = list("").await.body;
    assert_eq!((ids_in(&whole), whole.get("next")), (ids.clone(), None));
    let first = list("?limit=20&after=").await.body;
    let last = list(&format!("?limit=20&after={}", first["next"].as_str().unwrap())).await.body;
    assert_eq!(([ids_in(&first), ids_in(&last)].concat(), last.get("next")), (ids, None));
    list("?limit=0").await.expect_invalid("limit");
}

#[tokio::test]
async fn a_deleted_product_leaves_no_subscription() {
    let redis = Cluster::start(1, &[]).await.unwrap();
    let services = [Service::start(&redis.urls(), &["--request-timeout", "20s"]).await];
    let sale = Sale::create(&services, json!({"stock": 1, "segments": 1})).await;
    let (primary, lock) = (&redis.servers[0], key_of(&sale.segments().await[0], "lock"));
    let channels = || async { primary.ask::<Vec<String>>(&["PUBSUB", "SHARDCHANNELS"]).await.unwrap().len() };
    primary.ask::<()>(&["HSET", &lock, "someone:1", "1"]).await.unwrap();
    let release = async {
        until("the waiter to subscribe", || async { channels().await == 1 }).await;
        primary.ask::<()>(&["DEL", &lock]).await.unwrap();
    };
    tokio::join!(sale.buy("ann", 1), release).0.expect("created");
    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    until("the subscription to end", || async { channels().await == 0 }).await;
}
