//! A deletion waits for the sinks.

use std::cell::RefCell;
use std::collections::HashSet;
use std::slice;

use futures_util::future::join_all;
use seckill::sandbox::Signal;
use serde_json::{Value, json};

use super::{known_sinks, posting, sink, taken};
use crate::harness::{BINARY, Endpoint, Program, Sale, Service, single_redis, until};

#[tokio::test]
async fn a_deletion_amid_a_sale_loses_no_event_and_logs_no_loss() {
    let (redis, endpoint) = (single_redis().await, Endpoint::start(|_| taken()).await);
    let service = Service::start(&redis.url(), &["--request-timeout", "20s"]).await;
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 1_000_000, "hold_seconds": 600})).await;
    let (sink, acknowledged) = (posting(sink(&redis, &endpoint, &[])).await, RefCell::new(HashSet::new()));
    let shopper = async |name: usize| {
        loop {
            let order = sale.buy(name, 1).await;
            match order.outcome() {
                "product_not_found" => return,
                "created" => {
                    let confirmed = sale.confirm(&order, Value::Null).await;
                    acknowledged.borrow_mut().extend([order.body, confirmed.body]);
                }
                _ => {}
            }
        }
    };
    let delete = async {
        until("a sale", || async { endpoint.requests().len() > 20 }).await;
        sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    };
    tokio::join!(join_all((0..2).map(shopper)), delete);

    let mut acknowledged = acknowledged.into_inner();
    acknowledged.retain(|order| order["order_id"].is_string());
    let delivered = || endpoint.requests().into_iter().map(|(_, mut event)| event["data"].take()).collect();
    until("every event", || async { acknowledged.is_subset(&delivered()) }).await;
    assert!(!sink.log().contains("WARN"), "{}", sink.log());
}

#[tokio::test]
async fn a_stopped_sink_holds_a_deletion_up_until_it_is_forgotten_or_its_events_are_discarded() {
    let (redis, endpoint) = (single_redis().await, Endpoint::start(|_| taken()).await);
    let service = Service::start(&redis.url(), &[]).await;
    drop(posting(sink(&redis, &endpoint, &[])).await);
    let id = known_sinks(&service).await[0]["id"].as_str().unwrap().to_owned();
    let [one, other, unsold] = [(); 3].map(|()| Sale::create(slice::from_ref(&service), json!({"stock": 9})));
    let (one, other) = (one.await, other.await);
    unsold.await.admin("DELETE", "", Value::Null).await.expect("ok");
    for sale in [&one, &other] {
        sale.buy("ann", 1).await.expect("created");
        let refusal = sale.admin("DELETE", "?force=true", Value::Null).await.expect("sink_behind");
        assert!(refusal.text.contains(&id) && !refusal.text.contains("hunter"), "{}", refusal.text);
        sale.buy("bob", 1).await.expect("created");
        sale.check_stock(json!({"sold": 2})).await;
    }

    let run = async |words: &str| {
        let environment = [("SECKILL_SERVER", &*service.url()), ("SECKILL_ADMIN_TOKEN", &service.instance.admin_token)];
        let mut command = Program::start(BINARY, &words.split(' ').collect::<Vec<_>>(), &environment);
        (command.exit_status().await == Some(0), command.log())
    };
    assert!(run(&format!("product delete {} --force --discard-events", one.id)).await.0);
    assert!(matches!(run("sinks list").await, (true, list) if list.contains(&id) && list.contains("webhook")));
    assert!(run(&format!("sinks forget {id}")).await.0);
    service.admin(&format!("DELETE /sinks/{id}"), Value::Null).await.expect("sink_not_found");
    other.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
}

#[tokio::test]
async fn a_deletion_waits_for_a_sink_that_redis_has_lost() {
    let (redis, endpoint) = (single_redis().await, Endpoint::start(|_| taken()).await);
    let service = Service::start(&redis.url(), &[]).await;
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 9})).await;
    drop(posting(sink(&redis, &endpoint, &[])).await);
    let id = known_sinks(&service).await[0]["id"].take();
    sale.buy("ann", 1).await.expect("created");

    redis.ask::<()>(&["FLUSHALL"]).await.unwrap();
    until("the sink's id", || async { known_sinks(&service).await.iter().any(|sink| sink["id"] == id) }).await;
    until("the healing", || async { sale.admin("GET", "", Value::Null).await.status == 200 }).await;
    sale.admin("DELETE", "?force=true", Value::Null).await.expect("sink_behind");
    let _sink = posting(sink(&redis, &endpoint, &[])).await;
    until("the deletion", || async { sale.admin("DELETE", "?force=true", Value::Null).await.status == 204 }).await;
    until("the event", || async { !endpoint.requests().is_empty() }).await;
}

#[tokio::test]
async fn an_instance_that_missed_the_forgetting_of_a_sink_does_not_put_it_back() {
    let (mut redis, endpoint) = (single_redis().await, Endpoint::start(|_| taken()).await);
    let [awake, frozen] = [Service::start(&redis.url(), &[]).await, Service::start(&redis.url(), &[]).await];
    drop(posting(sink(&redis, &endpoint, &[])).await);
    let id = known_sinks(&frozen).await[0]["id"].take();
    frozen.instance.process.signal(Signal::STOP).unwrap();
    awake.admin(&format!("DELETE /sinks/{}", id.as_str().unwrap()), Value::Null).await;
    redis.restart().await.unwrap();
    frozen.instance.process.signal(Signal::CONT).unwrap();
    until("Redis", || async { frozen.admin("GET /sinks", Value::Null).await.status == 200 }).await;
    assert_eq!(known_sinks(&frozen).await, [] as [Value; 0]);
}
