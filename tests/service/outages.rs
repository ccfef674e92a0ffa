use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Sale, Service, Shop, in_seconds, key_of, single_redis, tally, until};
use seckill::sandbox::{Proxy, Signal};

#[tokio::test]
async fn the_service_outlasts_redis_and_recovers_by_itself() {
    let mut redis = single_redis().await;
    redis.process.kill();
    let services = [Service::start(&redis.url(), &[]).await];
    let status = |route: &'static str| async { services[0].call(route, Value::Null).await.status };
    assert_eq!((status("GET /healthz").await, status("GET /readyz").await), (200, 503));
    Sale::named("any", &services).buy("ann", 1).await.expect("unavailable");
    Sale::named("any", &services).admin("PUT", "", json!({"stock": 1})).await.expect("unavailable");

    redis.restart().await.unwrap();
    until("readiness", || async { status("GET /readyz").await == 200 }).await;
    let sale = Sale::create(&services, json!({"stock": 5})).await;
    sale.buy("ann", 1).await.expect("created");
    redis.process.kill();
    until("the loss to be noticed", || async { status("GET /readyz").await == 503 }).await;
    assert_eq!(sale.buy("bob", 1).await.expect("unavailable").headers["retry-after"], "1");

    redis.restart().await.unwrap();
    until("a purchase", || async { sale.buy("bob", 1).await.status == 201 }).await;
    sale.check_stock(json!({"sold": 2})).await;
}

#[tokio::test]
async fn a_frozen_redis_is_unavailable_and_the_refused_purchase_never_happens() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 5, "segments": 1})).await;
    redis.process.signal(Signal::STOP).unwrap();
    sale.buy("ann", 1).await.expect("unavailable");
    redis.process.signal(Signal::CONT).unwrap();
    until("a purchase", || async { sale.buy("bob", 1).await.status == 201 }).await;
    sale.check_stock(json!({"sold": 1})).await;
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_makes_one_order_and_is_answered_created() {
    let redis = single_redis().await;
    let proxy = Proxy::start(redis.port).await.unwrap();
    let services = [Service::start(&proxy.url(), &[]).await];
    // Under the lock, and by a guess.
    for batch in [1, 256] {
        let sale = Sale::create(&services, json!({"stock": 5, "segments": 1, "batch": batch})).await;
        sale.buy("loads-the-scripts", 1).await.expect("created");
        proxy.lose_reply_to("XADD");
        sale.buy("ann", 1).await.expect("created");
        assert!(proxy.has_lost_it());
        sale.check_stock(json!({"sold": 2})).await;
    }
}

#[tokio::test]
async fn a_paused_holder_cannot_commit() {
    let redis = single_redis().await;
    let slow = [Service::start(&redis.url(), &["--simulate-work", "1s", "--request-timeout", "30s"]).await];
    let quick = [Service::start(&redis.url(), &["--request-timeout", "30s"]).await];
    let sale = Sale::create(&slow, json!({"stock": 1, "segments": 1})).await;
    let lock = key_of(&sale.segments().await[0], "lock");
    let overtake = async {
        until("the slow instance to hold the lock", || async { redis.ask(&["EXISTS", &lock]).await.unwrap() }).await;
        slow[0].instance.process.signal(Signal::STOP).unwrap();
        // A rival order would also stop it by taking its event's number. A withdrawal has no event.
        Sale::named(&sale.id, &quick).restock(-1, "recall").await.expect("ok");
        slow[0].instance.process.signal(Signal::CONT).unwrap();
    };
    // It may also wake to find Redis's answers overdue, but it must not sell.
    let late = tokio::join!(sale.buy("ann", 1), overtake).0;
    assert!(matches!(late.outcome(), "sold_out" | "unavailable"), "{}", late.text);
    Sale::named(&sale.id, &quick).check_stock(json!({"total": 0, "sold": 0})).await;
}

#[tokio::test]
async fn a_hold_longer_than_its_lease_is_renewed() {
    let shop = Shop::with_flags(&["--simulate-work", "1500ms", "--request-timeout", "10s"]).await;
    let sale = shop.sale(json!({"stock": 1, "segments": 1})).await;
    sale.buy("ann", 1).await.expect("created");
}

#[tokio::test]
async fn flushed_scripts_and_a_full_redis_lose_nothing() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 5})).await;
    sale.buy("ann", 1).await.expect("created");
    redis.ask::<()>(&["SCRIPT", "FLUSH"]).await.unwrap();
    sale.buy("bob", 1).await.expect("created");
    redis.ask::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await.unwrap();
    assert!(sale.buy("cat", 1).await.expect("unavailable").text.contains("OOM"));
    sale.check_stock(json!({"sold": 2})).await;
    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
}

#[tokio::test]
async fn a_full_redis_takes_all_but_new_orders_even_under_a_crowd() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    for batch in [1, 256] {
        redis.ask::<()>(&["CONFIG", "SET", "maxmemory", "0"]).await.unwrap();
        let sale =
            Sale::create(&services, json!({"stock": 99, "segments": 1, "batch": batch, "hold_seconds": 900})).await;
        let lined = json!({"stock": 2, "limit_per_user": 2, "hold_seconds": 900, "line": {}});
        let line = Sale::create(&services, lined).await;
        let orders = join_all((0..20).map(|user| sale.buy_with_key(user, 1, "k"))).await;
        let first = line.buy("ann", 2).await.expect("entered");
        line.until_status(&first, "held").await;
        let next = line.buy("bob", 2).await.expect("entered");
        redis.ask::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await.unwrap();

        let crowd = join_all((100..150).map(|user| sale.buy(user, 1)));
        let (refused, paid) = tokio::join!(crowd, join_all(orders[2..].iter().map(|it| sale.confirm(it, json!({})))));
        assert_eq!((tally(&refused), tally(&paid)), (vec![("unavailable", 50)], vec![("ok", 18)]));
        sale.buy_with_key(0, 1, "k").await.expect("ok");
        sale.cancel(&orders[0], json!({})).await.expect("ok");
        sale.amend(&orders[1], json!({"expires_at": in_seconds(1)})).await.expect("ok");
        sale.until_status(&orders[1], "expired").await;
        sale.confirm(&orders[1], json!({"revive": true})).await.expect("ok");
        sale.check_stock(json!({"sold": 19, "held": 0})).await;

        line.buy("cy", 1).await.expect("unavailable");
        line.cancel(&first, json!({})).await.expect("ok");
        line.until_status(&next, "held").await;
        line.admin("PATCH", "", json!({"paused": true})).await.expect("ok");
    }
}

#[tokio::test]
async fn a_missing_segment_is_never_read_as_empty_nor_made_again() {
    let shop = Shop::open().await;
    let settings = json!({"stock": 200, "segments": 2});
    let sale = shop.sale(settings.clone()).await;
    let (users, lost) = (sale.a_user_of_each_segment().await, &sale.segments().await[1]);
    shop.ask::<()>(lost, &["DEL", &key_of(lost, "stock")]).await;

    sale.admin("PUT", "", settings).await;
    sale.buy(&users[1], 1).await.expect("unavailable");
    sale.until_halted().await;
    assert!(sale.buy(&users[0], 1).await.expect("unavailable").text.contains("lost some of its keys"));
    assert_eq!(sale.admin("PATCH", "", json!({"paused": true})).await.expect("ok").body["lost_segments"], json!([1]));
    assert!(!shop.ask::<bool>(lost, &["HEXISTS", &key_of(lost, "stock"), "available"]).await);
}

#[tokio::test]
async fn a_product_with_a_missing_segment_is_still_listed() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 200, "segments": 2})).await;
    redis.ask::<()>(&["DEL", &key_of(&sale.segments().await[1], "stock")]).await.unwrap();
    let listed = services[0].admin("GET /products", json!(null)).await.expect("ok");
    assert_eq!(listed.body["products"][0]["lost_segments"], json!([1]));
}

#[tokio::test]
async fn a_write_beside_a_damaged_segment_is_never_said_to_have_done_nothing() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 200, "segments": 2})).await;
    let (users, segments) = (sale.a_user_of_each_segment().await, sale.segments().await);
    shop.ask::<()>(&segments[1], &["HSET", &key_of(&segments[1], "stock"), "sold", "many"]).await;

    assert_eq!(sale.admin("PATCH", "", json!({"paused": true})).await.expect("ok").body["lost_segments"], json!([1]));
    sale.buy(&users[0], 1).await.expect("paused");
    // A withdrawal whose key belongs to the sound segment goes through, and only its answer fails.
    let stock = key_of(&segments[0], "stock");
    let withdrawn = || async { shop.ask::<u64>(&segments[0], &["HGET", &stock, "withdrawn"]).await };
    let mut keys = (0..40).map(|number| number.to_string());
    while sale.restock(-1, &keys.next().unwrap()).await.outcome() == "unavailable" {
        assert_eq!(withdrawn().await, 0);
    }
    assert_eq!(withdrawn().await, 1);
}
