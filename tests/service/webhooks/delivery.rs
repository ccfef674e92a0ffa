//! What is posted, when, and how many at once.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use futures_util::{StreamExt, stream};
use seckill::sandbox::Signal;
use serde_json::{Value, json};

use super::{LAG, known_sinks, metric, posting, refused, sink, taken, types_for};
use crate::harness::{BINARY, Endpoint, Program, Sale, Service, single_redis, until};

#[tokio::test]
async fn of_two_sinks_one_posts_from_now_and_the_other_takes_over_at_its_place() {
    let (redis, endpoint) = (single_redis().await, Endpoint::start(|_| taken()).await);
    let service = Service::start(&redis.url(), &[]).await;
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 9, "hold_seconds": 600})).await;
    let earlier = sale.buy("ann", 1).await;
    let mut first = posting(sink(&redis, &endpoint, &["--webhook-from", "now"])).await;
    let second = sink(&redis, &endpoint, &[]);
    second.says("standing by").await;
    assert_eq!(metric(&second, LAG).await, None);

    let amended = sale.amend(&earlier, json!({"metadata": {"a": "b"}})).await.body;
    let lined = Sale::create(slice::from_ref(&service), json!({"stock": 1, "limit_per_user": 1, "line": {}})).await;
    lined.buy("bob", 1).await.expect("entered");
    until("both events", || async { endpoint.requests().len() == 2 }).await;
    assert_eq!(
        endpoint.requests()[0].1,
        json!({"type": "order.amended", "timestamp": amended["updated_at"], "data": amended})
    );
    until("them to count", || async {
        metric(&first, r#"seckill_sink_events_total{sink="webhook"}"#).await == Some(2.0)
    })
    .await;
    first.signal(Signal::TERM);
    assert_eq!(first.exit_status().await, Some(0));
    second.says("posting events").await;

    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    sale.admin("PUT", "", json!({"stock": 1})).await.expect("created");
    sale.buy("ann", 1).await.expect("created");
    until("the new product's event", || async { endpoint.requests().len() == 3 }).await;
    assert_eq!(
        [types_for(&endpoint, "ann"), types_for(&endpoint, "bob")],
        [vec!["amended", "confirmed"], vec!["confirmed"]]
    );
}

#[tokio::test]
async fn a_failing_event_delays_only_its_own_order_and_outlives_the_sink_and_the_product() {
    let (redis, is_mended) = (single_redis().await, Arc::new(AtomicBool::new(false)));
    let mended = Arc::clone(&is_mended);
    let endless = || Body::from_stream(stream::repeat("x".repeat(1_000)).map(Ok::<_, std::io::Error>));
    let endpoint = Endpoint::start(move |event| match event["data"]["user_id"].as_str() {
        _ if mended.load(Ordering::Relaxed) => taken(),
        Some("refused") => Some((StatusCode::BAD_REQUEST, endless()).into_response()),
        Some("redirected") => Some(Redirect::temporary("/elsewhere").into_response()),
        Some("hanging") => None,
        _ => Some(endless().into_response()),
    });
    let (endpoint, service) = (endpoint.await, Service::start(&redis.url(), &[]).await);
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 999, "hold_seconds": 600})).await;
    let first = posting(sink(&redis, &endpoint, &[])).await;
    for user in ["hanging"; 70].into_iter().chain(["refused", "redirected", "ann"]) {
        sale.confirm(&sale.buy(user, 1).await, Value::Null).await.expect("ok");
    }
    until("the others", || async { types_for(&endpoint, "ann") == ["held", "confirmed"] }).await;
    until("a retry", || async { types_for(&endpoint, "refused").len() > 1 }).await;
    until("the lag", || async { metric(&first, LAG).await == Some(144.0) }).await;
    assert!(metric(&first, "seckill_webhook_failing_orders").await >= Some(2.0));
    assert!(metric(&first, r#"seckill_sink_failures_total{sink="webhook"}"#).await >= Some(2.0));
    let log = first.log();
    assert!(log.contains("answered 400") && log.contains("answered 307") && !log.contains("hunter"), "{log}");
    let is_refused = |(_, body): &(_, Value)| body["data"]["user_id"] == "refused";
    let attempts: Vec<_> = endpoint.requests().into_iter().filter(is_refused).collect();
    assert!(
        attempts
            .iter()
            .all(|(headers, body)| (&headers["webhook-id"], body) == (&attempts[0].0["webhook-id"], &attempts[0].1))
    );

    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    drop(first);
    is_mended.store(true, Ordering::Relaxed);
    let _second = sink(&redis, &endpoint, &[]);
    let confirms = |user| types_for(&endpoint, user).iter().filter(|name| *name == "confirmed").count();
    until("the rest", || async { ["hanging", "refused", "redirected", "ann"].map(confirms) == [70, 1, 1, 1] }).await;
}

#[tokio::test]
async fn with_a_thousand_orders_failing_it_reads_no_further_and_counts_the_rest_as_lag() {
    let (redis, endpoint) = (single_redis().await, Endpoint::start(|_| refused()).await);
    let service = Service::start(&redis.url(), &["--request-timeout", "20s"]).await;
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 9_999})).await;
    stream::iter(0..3_000).for_each_concurrent(64, async |user| drop(sale.buy(user, 1).await.expect("created"))).await;
    let sink =
        posting(sink(&redis, &endpoint, &["--webhook-from", "start", "--webhook-types", "Order.Confirmed, held"]))
            .await;
    let failing = || metric(&sink, "seckill_webhook_failing_orders");
    until("the failures", || async { failing().await >= Some(1_000.0) && endpoint.requests().len() > 2_500 }).await;
    until("the lag", || async { metric(&sink, LAG).await == Some(3_000.0) }).await;
    assert!(failing().await <= Some(2_500.0));
}

#[tokio::test]
async fn a_receiver_that_hangs_has_eighty_requests_at_most() {
    let (redis, endpoint) = (single_redis().await, Endpoint::start(|_| None).await);
    let service = Service::start(&redis.url(), &[]).await;
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 400})).await;
    stream::iter(0..400).for_each_concurrent(16, async |user| drop(sale.buy(user, 1).await.expect("created"))).await;
    let sink = posting(sink(&redis, &endpoint, &[])).await;
    until("the places to fill", || async { endpoint.requests().len() >= 80 }).await;
    // Its clock is the sink's own: four more saves are two seconds.
    for _ in 0..4 {
        let seen = known_sinks(&service).await[0]["checked_at"].clone();
        until("a save", || async { known_sinks(&service).await[0]["checked_at"] != seen }).await;
    }
    assert_eq!((endpoint.requests().len(), metric(&sink, LAG).await), (80, Some(400.0)));
}

#[tokio::test]
async fn a_receiver_that_asks_for_a_pause_gets_no_other_event_meanwhile() {
    let in_an_hour = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    let date = jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&in_an_hour).unwrap();
    for (status, retry_after, pause) in [(429, "90".into(), 90), (503, date, 600), (410, "7200".into(), 600)] {
        let status = StatusCode::from_u16(status).unwrap();
        let answer = move |_: &Value| Some((status, [("retry-after", retry_after.clone())]).into_response());
        let (redis, endpoint) = (single_redis().await, Endpoint::start(answer).await);
        let service = Service::start(&redis.url(), &[]).await;
        let sale = Sale::create(slice::from_ref(&service), json!({"stock": 9})).await;
        sale.buy("ann", 1).await.expect("created");
        let sink = posting(sink(&redis, &endpoint, &[])).await;
        sink.says(&format!("answered {status}, so all deliveries pause for {pause} s")).await;
        sale.buy("bob", 1).await.expect("created");
        until("both to be saved", || async { known_sinks(&service).await[0]["lag"] == 2 }).await;
        assert_eq!(endpoint.requests().len(), 1);
    }
}

#[tokio::test]
async fn products_with_no_news_are_not_read() {
    let (redis, endpoint) = (single_redis().await, Endpoint::start(|_| taken()).await);
    let service = Service::start(&redis.url(), &[]).await;
    let one_order =
        async |_| drop(Sale::create(slice::from_ref(&service), json!({"stock": 1})).await.buy("ann", 1).await);
    stream::iter(0..50).for_each_concurrent(8, one_order).await;
    let sink = posting(sink(&redis, &endpoint, &[])).await;
    until("every event", || async { endpoint.requests().len() == 50 && metric(&sink, LAG).await == Some(0.0) }).await;
    drop(service);

    let calls = async |command: &str| {
        let stats: String = redis.ask(&["INFO", "commandstats"]).await.unwrap();
        let count = stats.split(&format!("cmdstat_{command}:calls=")).nth(1).and_then(|rest| rest.split(',').next());
        count.map_or(0, |count| count.parse::<u64>().unwrap())
    };
    redis.ask::<()>(&["CONFIG", "RESETSTAT"]).await.unwrap();
    until("three looks at each segment", || async { calls("hget").await >= 300 }).await;
    assert!(calls("evalsha").await < 100 && calls("xrange").await == 0);
}

#[tokio::test]
async fn a_wrong_flag_is_named_and_no_secret_is_repeated() {
    for (flags, cause) in [
        ("", "--postgres"),
        ("--webhook http://127.0.0.1:1/hunter2", "--webhook-secret"),
        ("--webhook hunter2 --webhook-secret whsec_aaaa", "--webhook: write it as"),
        ("--webhook http://127.0.0.1:1/hunter2 --webhook-secret hunter2!", "whsec_ and base64"),
        ("--webhook http://127.0.0.1:1 --webhook-secret whsec_hunter2hunter2hunter2hun", "18 bytes, and needs 24"),
        ("--webhook http://127.0.0.1:1 --webhook-secret whsec_aaaa --webhook-types paid", "order.held"),
    ] {
        let words = format!("sink --redis redis://127.0.0.1:1 {flags}");
        let mut sink = Program::start(BINARY, &words.split_whitespace().collect::<Vec<_>>(), &[]);
        let (status, log) = (sink.exit_status().await, sink.log());
        assert!(status == Some(2) && log.contains(cause) && !log.contains("hunter"), "{log}");
    }
}
