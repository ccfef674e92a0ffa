//! `PATCH /orders/{order_id}`.

use std::slice;

use futures_util::future::join_all;
use seckill::sandbox::Proxy;
use serde_json::{Value, json};

use crate::harness::{Sale, Service, Shop, cart, in_seconds, single_redis, stop_at, tally, until, variants};

#[tokio::test]
async fn of_many_swaps_for_the_last_size_one_wins_and_the_rest_keep_theirs() {
    let shop = Shop::with_flags(&["--request-timeout", "20s"]).await;
    let sizes = variants(&[("s", 12), ("m", 1)]);
    let sale = shop.sale(json!({"variants": sizes, "limit_per_user": 1, "hold_seconds": 600, "amendable": true})).await;
    let orders = join_all((0..12).map(|user| sale.order(user, json!({"variant": "s", "idempotency_key": "k"})))).await;
    let swaps = join_all(orders.iter().map(|order| sale.amend_as_buyer(order, cart(&[("m", 1)])))).await;
    assert_eq!(tally(&swaps), [("ok", 1), ("sold_out", 11)]);
    assert_eq!(sale.counts("held").await, [11, 1]);

    let winner = swaps.iter().position(|swap| swap.status == 200).unwrap();
    assert_eq!(swaps[winner].body["expires_at"], orders[winner].body["expires_at"]);
    let retry = |size| sale.order(winner, json!({"variant": size, "idempotency_key": "k"}));
    assert_eq!(retry("s").await.expect("ok").body, swaps[winner].body);
    retry("m").await.expect("idempotency_conflict");
    sale.cancel(&orders[winner], Value::Null).await.expect("ok");
    sale.check_stock(json!({"held": 11, "available": 2})).await;
}

#[tokio::test]
async fn a_buyer_may_change_only_the_items_of_a_hold_of_an_amendable_product() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 9, "hold_seconds": 600, "limit_per_user": 4})).await;
    let order = sale.buy("ann", 2).await.expect("created");
    let quantity = |units: u64| sale.amend_as_buyer(&order, json!({"quantity": units}));
    quantity(3).await.expect("forbidden");
    sale.admin("PATCH", "", json!({"amendable": true, "paused": true})).await.expect("ok");
    for body in [json!({"expires_at": in_seconds(60)}), json!({"metadata": {}}), json!({"quantity": 1, "refund": true})]
    {
        sale.amend_as_buyer(&order, body).await.expect("forbidden");
    }
    quantity(3).await.expect("paused");
    quantity(1).await.expect("ok");
    sale.amend(&order, json!({"quantity": 5})).await.expect("limit_reached");
    sale.amend(&order, json!({"quantity": 4})).await.expect("ok");
    sale.confirm(&order, Value::Null).await.expect("ok");
    quantity(1).await.expect("forbidden");
    sale.check_stock(json!({"sold": 4})).await;
}

#[tokio::test]
async fn a_version_guards_a_change_and_a_confirm_and_a_repeat_makes_no_event() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 9, "hold_seconds": 600})).await;
    let order = sale.buy("ann", 3).await.expect("created");
    for _ in 0..2 {
        assert_eq!(sale.amend(&order, json!({"quantity": 4, "version": 1})).await.expect("ok").body["version"], 2);
    }
    sale.amend(&order, json!({"quantity": 5, "version": 1})).await.expect("version_conflict");
    sale.confirm(&order, json!({"version": 1})).await.expect("version_conflict");
    for _ in 0..2 {
        sale.confirm(&order, json!({"version": 2, "metadata": {"payment": "pi_1"}})).await.expect("ok");
    }
    sale.amend(&order, json!({"expires_at": in_seconds(60)})).await.expect("order_confirmed");
    sale.amend(&order, json!({"quantity": 1})).await.expect("order_confirmed");
    sale.amend(&order, json!({"quantity": 1, "refund": true})).await.expect("ok");
    sale.check_stock(json!({"sold": 1})).await;
    sale.cancel(&order, json!({"refund": true})).await.expect("ok");
    sale.amend(&order, json!({"quantity": 1})).await.expect("order_cancelled");
    assert_eq!(sale.amend(&order, json!({"metadata": null})).await.expect("ok").body["refunded"], true);

    let events = sale.read("/events").await["events"].take();
    let kinds = events.as_array().unwrap().iter().map(|it| (it["type"].as_str().unwrap(), it["amended"] == true));
    let expected = ["held", "confirmed", "cancelled"].map(|status| [(status, false), (status, true)]);
    assert_eq!(kinds.collect::<Vec<_>>(), expected.concat());
    sale.check_stock(json!({"available": 9})).await;
}

#[tokio::test]
async fn only_admins_see_metadata() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 9, "hold_seconds": 600, "amendable": true})).await;
    let order = sale.buy_with_key("ann", 1, "k").await.expect("created");
    for (metadata, cause) in
        [(json!({"a": "é".repeat(512)}), "1025"), (json!({"a": 1}), "string"), (json!({"\0": ""}), "U+0000")]
    {
        sale.amend(&order, json!({"metadata": metadata})).await.expect_invalid(cause);
    }
    sale.amend(&order, json!({"metadata": {"fraud": "suspected"}})).await.expect("ok");
    let path = format!("/orders/{}", order.order_id());
    let retry = json!({"product_id": sale.id, "user_id": "ann", "idempotency_key": "k"});
    for (route, body) in [
        (format!("GET {path}"), Value::Null),
        (format!("GET /products/{}/users/ann/orders", sale.id), Value::Null),
        ("POST /purchase".into(), retry),
        (format!("PATCH {path}"), json!({"quantity": 2})),
        (format!("POST {path}/cancel"), Value::Null),
    ] {
        assert!(!sale.service().call(&route, body.clone()).await.expect("ok").text.contains("suspected"), "{route}");
        assert!(sale.service().admin(&route, body).await.expect("ok").text.contains("suspected"), "{route}");
    }
}

#[tokio::test]
async fn a_hold_ends_when_it_was_moved_to() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 9, "hold_seconds": 3_600})).await;
    let [shortened, extended] = [sale.buy("ann", 1).await, sale.buy("bob", 2).await];
    sale.amend(&extended, json!({"expires_at": in_seconds(31 * 86_400)})).await.expect_invalid("30 days");
    sale.amend(&extended, json!({"expires_at": in_seconds(3)})).await.expect("ok");
    sale.amend(&shortened, json!({"expires_at": in_seconds(4)})).await.expect("ok");
    sale.amend(&extended, json!({"expires_at": in_seconds(600)})).await.expect("ok");
    // The watchers would otherwise look again only after a minute, which is longer than this waits.
    sale.until_count("held", 2).await;
    sale.amend(&shortened, json!({"expires_at": in_seconds(600)})).await.expect("order_expired");
    sale.check_stock(json!({"available": 7})).await;
}

#[tokio::test]
async fn a_product_is_given_holds_and_still_knows_which_cancels_were_refunds() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 9})).await;
    let refunded = sale.buy("ann", 1).await;
    assert_eq!(sale.cancel(&refunded, json!({"refund": true})).await.body["refunded"], true);
    sale.admin("PATCH", "", json!({"hold_seconds": 600})).await.expect("ok");
    sale.cancel(&sale.buy("ann", 1).await, Value::Null).await.expect("ok");
    sale.admin("PATCH", "", json!({"hold_seconds": 1})).await.expect("ok");
    assert_eq!(sale.buy("ann", 1).await.body["status"], "held");
    let states = async || {
        let orders = sale.read("/users/ann/orders").await["orders"].take();
        orders.as_array().unwrap().iter().map(|it| json!([it["status"], it["refunded"]])).collect::<Value>()
    };
    let expected = json!([["expired", null], ["cancelled", null], ["cancelled", true]]);
    until("the hold to expire", || async { states().await == expected }).await;
    sale.check_stock(json!({"available": 9})).await;
}

#[tokio::test]
async fn a_change_that_is_run_again_after_a_lost_answer_does_not_undo_a_later_one() {
    let redis = single_redis().await;
    let (proxy, flags) = (Proxy::start(redis.port).await.unwrap(), ["--request-timeout", "20s"]);
    let (gated, free) = (Service::start(&proxy.url(), &flags).await, Service::start(&redis.url(), &flags).await);
    let gated = Sale::create(slice::from_ref(&gated), json!({"stock": 9, "segments": 1, "amendable": true})).await;
    let (free, order) = (Sale::named(&gated.id, slice::from_ref(&free)), gated.buy("ann", 1).await);
    // So that Redis has the script, and the lost replies are of commits that took place.
    gated.cancel(&gated.buy("bob", 1).await, json!({"refund": true})).await.expect("ok");

    proxy.lose_reply_to("XADD");
    assert_eq!(gated.amend(&order, json!({"quantity": 2})).await.expect("ok").body["version"], 2);

    proxy.lose_reply_to("XADD");
    let mut earlier = Box::pin(gated.amend(&order, json!({"quantity": 3})));
    // Only a batch that is in doubt takes the lock.
    let rerun = stop_at(&proxy, &mut earlier, "redisson_lock_token").await;
    assert_eq!(free.amend(&order, json!({"quantity": 4})).await.expect("ok").body["version"], 4);
    drop(rerun);
    earlier.await.expect("outcome_unknown");
    free.check_stock(json!({"sold": 4})).await;
}
