//! Where a URL begins, and what is kept of its place.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use seckill::sandbox::Proxy;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{LAG, known_sinks, metric, posting, refused, sink, sink_through, taken, types_for};
use crate::harness::{Endpoint, Sale, Service, single_redis, until};

fn users(endpoint: &Endpoint) -> Vec<String> {
    let mut users: Vec<_> =
        endpoint.requests().iter().map(|(_, it)| it["data"]["user_id"].as_str().unwrap().into()).collect();
    users.sort();
    users.dedup();
    users
}

#[tokio::test]
async fn a_corrected_url_gets_what_was_undelivered_and_the_mistyped_one_retires() {
    let takes_only_ann = |event: &Value| if event["data"]["user_id"] == "ann" { taken() } else { refused() };
    let (redis, wrong, right) =
        (single_redis().await, Endpoint::start(takes_only_ann).await, Endpoint::start(|_| taken()).await);
    let service = Service::start(&redis.url(), &[]).await;
    let create = || Sale::create(slice::from_ref(&service), json!({"stock": 9}));
    let (sale, deleted) = (create().await, create().await);
    sale.buy("ann", 1).await.expect("created");
    let first = posting(sink(&redis, &wrong, &[])).await;
    until("ann's event", || async { users(&wrong) == ["ann"] && metric(&first, LAG).await == Some(0.0) }).await;
    sale.buy("bob", 1).await.expect("created");
    deleted.buy("cat", 1).await.expect("created");
    until("both to be saved", || async { known_sinks(&service).await[0]["lag"] == 2 }).await;
    deleted.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    drop(first);
    sale.buy("dan", 1).await.expect("created");

    let second = sink(&redis, &right, &[]);
    second.says("this URL is new").await;
    until("the rest", || async { users(&right) == ["bob", "cat", "dan"] }).await;
    until("the first to retire", || async { known_sinks(&service).await.len() == 1 }).await;
    assert!(right.url.starts_with(known_sinks(&service).await[0]["target"].as_str().unwrap()));
    assert!(!json!(known_sinks(&service).await).to_string().contains("hunter"));
}

#[tokio::test]
async fn a_save_that_arrives_late_erases_no_undelivered_event() {
    let (redis, endpoint) = (single_redis().await, Endpoint::start(|_| refused()).await);
    let (service, proxy) = (Service::start(&redis.url(), &[]).await, Proxy::start(redis.port).await.unwrap());
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 9})).await;
    let first = posting(sink_through(&proxy.url(), &endpoint, &[])).await;
    until("a save", || async { known_sinks(&service).await[0]["lag"] == 0 }).await;
    let mut stops = proxy.stop_where(|request| String::from_utf8_lossy(request).contains("user_id").then_some(0));
    sale.buy("ann", 1).await.expect("created");
    let late_save = stops.recv().await.unwrap();
    drop((stops, first));

    sale.buy("bob", 1).await.expect("created");
    let second = posting(sink(&redis, &endpoint, &[])).await;
    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    drop(second);
    late_save.deliver().await;
    let right = Endpoint::start(|_| taken()).await;
    let _third = sink(&redis, &right, &[]);
    until("both events", || async { users(&right) == ["ann", "bob"] }).await;
}

#[tokio::test]
async fn a_sink_that_is_cut_off_from_redis_shows_no_lag() {
    let (redis, endpoint) = (single_redis().await, Endpoint::start(|_| taken()).await);
    let (service, proxy) = (Service::start(&redis.url(), &[]).await, Proxy::start(redis.port).await.unwrap());
    let sink = posting(sink_through(&proxy.url(), &endpoint, &[])).await;
    until("a lag", || async { known_sinks(&service).await[0]["lag"] == 0 }).await;
    assert_eq!(metric(&sink, LAG).await, Some(0.0));
    proxy.cut();
    until("no lag", || async { known_sinks(&service).await[0]["lag"].is_null() }).await;
    assert_eq!(metric(&sink, LAG).await, None);
    assert!(metric(&sink, r#"seckill_sink_events_total{sink="webhook"}"#).await.is_some());
}

#[tokio::test]
async fn a_place_that_redis_loses_is_put_back_by_its_sink() {
    let is_up = Arc::new(AtomicBool::new(false));
    let was_up = Arc::clone(&is_up);
    let endpoint = Endpoint::start(move |_| if was_up.load(Ordering::Relaxed) { taken() } else { refused() }).await;
    let redis = single_redis().await;
    let service = Service::start(&redis.url(), &[]).await;
    let sink = posting(sink(&redis, &endpoint, &["--webhook-from", "now"])).await;
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 9})).await;
    sale.buy("ann", 1).await.expect("created");
    until("an attempt", || async { !endpoint.requests().is_empty() }).await;
    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");

    redis.ask::<()>(&["FLUSHALL"]).await.unwrap();
    until("it to open its place again", || async { sink.log().matches("posting events").count() == 2 }).await;
    let attempts = endpoint.requests().len();
    is_up.store(true, Ordering::Relaxed);
    until("the event", || async { endpoint.requests().len() > attempts && metric(&sink, LAG).await == Some(0.0) })
        .await;
}

#[tokio::test]
async fn an_event_that_takes_the_number_of_a_lost_one_has_another_id() {
    let (mut redis, endpoint) = (single_redis().await, Endpoint::start(|_| taken()).await);
    let snapshot = {
        let service = Service::start(&redis.url(), &[]).await;
        let sale = Sale::named("p", slice::from_ref(&service));
        sale.admin("PUT", "", json!({"stock": 9})).await.expect("created");
        redis.snapshot().unwrap()
    };
    for quantity in [1, 2] {
        redis.restart_from(&snapshot).await.unwrap();
        let service = Service::start(&redis.url(), &[]).await;
        Sale::named("p", slice::from_ref(&service)).buy_with_key("ann", quantity, "k").await.expect("created");
        let _sink = sink(&redis, &endpoint, &[]);
        until("the event", || async { endpoint.requests().len() as u64 == quantity }).await;
    }
    let [(first, lost), (second, new)] = &endpoint.requests()[..] else { panic!("there are two") };
    assert!(lost["data"]["order_id"] == new["data"]["order_id"] && first["webhook-id"] != second["webhook-id"]);
}

#[tokio::test]
async fn a_place_of_format_1_opens_whole_and_deletions_wait_for_it() {
    let (redis, endpoint) = (single_redis().await, Endpoint::start(|_| taken()).await);
    let service = Service::start(&redis.url(), &[]).await;
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 9})).await;
    let undelivered = sale.buy("ann", 1).await;
    sale.buy("delivered", 1).await.expect("created");
    let body = json!({"type": "order.confirmed", "data": undelivered.body}).to_string();
    let place = json!({
        "format": 1, "cursors": [[sale.id, sale.read("/events").await["next"]]],
        "undelivered": [{"order": undelivered.order_id(), "version": 1, "body": body}],
    });
    let hash = data_encoding::HEXLOWER.encode(&Sha256::digest(&endpoint.url)[..16]);
    redis.ask::<()>(&["SET", &format!("seckill:{{catalog}}:reader:{hash}"), &place.to_string()]).await.unwrap();
    sale.buy("bob", 1).await.expect("created");
    sale.admin("DELETE", "?force=true", Value::Null).await.expect("sink_behind");

    let sink = posting(sink(&redis, &endpoint, &[])).await;
    until("both events", || async { users(&endpoint).len() >= 2 && metric(&sink, LAG).await == Some(0.0) }).await;
    assert_eq!((users(&endpoint), types_for(&endpoint, "ann").len()), (vec!["ann".into(), "bob".into()], 1));
    assert_eq!(known_sinks(&service).await.len(), 1);
}
