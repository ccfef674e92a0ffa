use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Sale, Service, single_redis, until};

async fn scrape(service: &Service) -> String {
    service.admin("GET /metrics", Value::Null).await.text
}

#[tokio::test]
async fn metrics_count_what_buyers_were_told() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 30, "segments": 3})).await;
    join_all((0..100).map(|user| sale.buy(user, 1))).await;
    let expected = [
        ("seckill_purchases_total", r#",outcome="created""#, 30.0),
        ("seckill_purchases_total", r#",outcome="sold_out""#, 70.0),
        ("seckill_purchase_duration_seconds_bucket", r#",le="+Inf""#, 100.0),
        ("seckill_product_units", r#",state="sold""#, 30.0),
    ];
    for (name, labels, value) in expected {
        assert_eq!(
            services[0].metric(&format!(r#"{name}{{product="{}"{labels}}}"#, sale.id)).await,
            Some(value),
            "{name}"
        );
    }
}

#[tokio::test]
async fn every_family_is_described_from_the_start_and_has_series_during_a_sale() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let at_start = scrape(&services[0]).await;
    Sale::create(&services, json!({"stock": 2, "segments": 2})).await.buy("ann", 2).await.expect("created");
    Sale::create(&services, json!({"stock": 2, "limit_per_user": 1, "hold_seconds": 600, "line": {}})).await;
    let hall = json!({"pools": [{"id": "hall", "stock": 2}], "variants": [{"id": "adult", "uses": {"hall": 1}}]});
    Sale::create(&services, hall).await;
    let during = scrape(&services[0]).await;

    let families: Vec<&str> =
        at_start.lines().filter_map(|line| line.strip_prefix("# HELP ")?.split(' ').next()).collect();
    assert!(families.contains(&"seckill_lock_wait_seconds"));
    let is_of_a_sink = |family: &&str| family.starts_with("seckill_sink_") || family.starts_with("seckill_webhook_");
    for family in families.into_iter().filter(|family| !is_of_a_sink(family)) {
        assert!(during.lines().any(|line| line.starts_with(family)), "{family} has no series");
        assert_eq!(during.matches(&format!("# TYPE {family} ")).count(), 1);
    }
}

#[tokio::test]
async fn unknown_products_add_no_series_and_a_deleted_one_leaves_none() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await, Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 5})).await;
    join_all(["ann", "bob"].map(|user| sale.buy(user, 1))).await;
    Sale::named("ghost", &services[..1]).buy("ann", 1).await.expect("product_not_found");
    assert!(!scrape(&services[0]).await.contains("ghost"));
    assert_eq!(
        services[0].metric(r#"seckill_purchases_total{product="",outcome="product_not_found"}"#).await,
        Some(1.0)
    );

    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    for service in &services {
        until("the series to go", || async { !scrape(service).await.contains(&sale.id) }).await;
    }
}
