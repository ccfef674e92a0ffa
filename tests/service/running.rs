//! The window, the pause, limits and restocking.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Sale, Service, Shop, key_of, single_redis, tally, until};
use crate::products::rewind;

#[tokio::test]
async fn a_sale_opens_and_closes_by_the_clock() {
    let shop = Shop::open().await;
    let in_seconds = |seconds| jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds);
    let opens_at = in_seconds(2).display_with_offset(jiff::tz::offset(8)).to_string();
    let sale = shop.sale(json!({"stock": 5, "opens_at": opens_at})).await;
    until("the opening", || async { sale.buy_with_key("ann", 1, "k").await.outcome() != "not_open" }).await;
    let (order, product) = (sale.buy_with_key("ann", 1, "k").await.expect("ok").body, sale.read("").await);
    assert!(order["created_at"].as_str() >= product["opens_at"].as_str());

    sale.admin("PATCH", "", json!({"closes_at": in_seconds(1).to_string()})).await.expect("ok");
    until("the close", || async { sale.read("").await["state"] == "closed" }).await;
    sale.buy("bob", 1).await.expect("closed");
}

#[tokio::test]
async fn the_first_answer_that_fits_wins_on_every_instance_with_stock_or_without() {
    let shop = Shop::open().await;
    for (stock, last_answer, last_state) in [(100, "limit_reached", "open"), (1, "sold_out", "sold_out")] {
        let sale = shop.sale(json!({"stock": stock, "segments": 4, "limit_per_user": 1})).await;
        sale.buy_with_key("ann", 1, "k").await.expect("created");
        let steps = [
            (json!({"paused": true}), "paused", "paused"),
            (json!({"opens_at": "2200-01-01T00:00:00Z"}), "not_open", "scheduled"),
            (json!({"opens_at": null, "closes_at": "2020-01-01T00:00:00Z"}), "closed", "closed"),
            (json!({"paused": null, "opens_at": null, "closes_at": null}), last_answer, last_state),
        ];
        for (change, answer, state) in steps {
            assert_eq!(sale.admin("PATCH", "", change).await.expect("ok").body["state"], state);
            let quantity = if stock == 1 { 1 } else { 2 };
            assert_eq!(tally(&join_all((0..12).map(|user| sale.buy(user, quantity))).await), [(answer, 12)]);
            sale.buy_with_key("ann", 1, "k").await.expect("ok");
        }
    }
}

#[tokio::test]
async fn a_change_of_rules_outlasts_another_instances_verdict_of_sold_out() {
    let shop = Shop::open().await;
    let admin = Sale::create(&shop.services[..1], json!({"stock": 0})).await;
    let elsewhere = Sale::named(&admin.id, &shop.services[1..]);
    elsewhere.buy("ann", 1).await.expect("sold_out");
    admin.admin("PATCH", "", json!({"paused": true})).await.expect("ok");
    elsewhere.buy("ann", 1).await.expect("paused");
}

#[tokio::test]
async fn a_limit_set_later_counts_what_a_user_already_has() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 20})).await;
    sale.buy("ann", 3).await.expect("created");
    sale.admin("PATCH", "", json!({"limit_per_user": 4})).await.expect("ok");
    sale.buy("ann", 2).await.expect("limit_reached");
    sale.admin("PATCH", "", json!({"limit_per_user": null})).await.expect("ok");
    sale.buy("ann", 2).await.expect("created");
    sale.admin("PUT", "", json!({"stock": 20})).await.expect("ok");
}

#[tokio::test]
async fn a_pause_stops_a_batch_that_was_decided_before_it() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &["--simulate-work", "3s", "--request-timeout", "30s"]).await];
    let sale = Sale::create(&services, json!({"stock": 1, "segments": 1})).await;
    let lock = key_of(&sale.segments().await[0], "lock");
    let pause = async {
        until("the hold", || async { redis.ask(&["EXISTS", &lock]).await.unwrap() }).await;
        sale.admin("PATCH", "", json!({"paused": true})).await.expect("ok");
    };
    tokio::join!(sale.buy("ann", 1), pause).0.expect("paused");
}

#[tokio::test]
async fn changes_by_several_admins_at_once_all_take_effect() {
    let shop = Shop::with_flags(&["--request-timeout", "10s"]).await;
    let sale = shop.sale(json!({"stock": 5, "segments": 8})).await;
    let changes =
        [json!({"paused": true}), json!({"limit_per_user": 2}), json!({"closes_at": "2200-01-01T00:00:00.000Z"})];
    assert_eq!(tally(&join_all(changes.map(|change| sale.admin("PATCH", "", change))).await), [("ok", 3)]);
    sale.check_stock(json!({"paused": true, "limit_per_user": 2, "closes_at": "2200-01-01T00:00:00.000Z"})).await;
}

#[tokio::test]
async fn a_change_or_deletion_left_half_done_is_finished_and_older_rules_never_return() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 5, "segments": 3})).await;
    let is_live = || async {
        redis
            .ask::<String>(&["HGET", "seckill:{catalog}:products", &sale.id])
            .await
            .unwrap()
            .contains(r#""phase":"live""#)
    };
    for (version, paused) in [(5, true), (4, false)] {
        rewind(&redis, &sale.id, |entry| {
            (entry["phase"], entry["rules"]) = ("changing".into(), json!({"version": version, "paused": paused}));
        })
        .await;
        until("the change to be finished", is_live).await;
        assert_eq!(tally(&join_all((0..9).map(|user| sale.buy(user, 1))).await), [("paused", 9)]);
    }
    let stock = key_of(&sale.segments().await[0], "stock");
    rewind(&redis, &sale.id, |entry| entry["phase"] = "erasing".into()).await;
    until("the erasure", || async { redis.ask(&["HEXISTS", &stock, "deleted"]).await.unwrap() }).await;
    sale.buy("ann", 1).await.expect("product_not_found");
}

#[tokio::test]
async fn a_restock_counts_once_and_a_withdrawal_takes_only_unsold_units() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 10, "segments": 6})).await;
    sale.buy("ann", 4).await.expect("created");
    assert_eq!(tally(&join_all((0..6).map(|_| sale.restock(5, "truck"))).await), [("ok", 6)]);
    sale.restock(6, "truck").await.expect("idempotency_conflict");
    sale.check_stock(json!({"stock": 10, "total": 15, "available": 11})).await;

    sale.restock(-12, "out").await.expect("not_enough_stock");
    assert_eq!(tally(&join_all((0..4).map(|_| sale.restock(-11, "out"))).await), [("ok", 4)]);
    sale.check_stock(json!({"total": 4, "available": 0, "sold": 4})).await;
}

#[tokio::test]
async fn racing_restocks_cannot_pass_the_largest_total() {
    let shop = Shop::with_flags(&["--request-timeout", "20s"]).await;
    let sale = shop.sale(json!({"stock": 999_999_999_990_u64, "segments": 16})).await;
    let keys = ["a", "b", "c", "d"];
    for outcomes in [[("invalid_request", 3), ("ok", 1)]; 2] {
        assert_eq!(tally(&join_all(keys.map(|key| sale.restock(10, key))).await), outcomes);
    }
    sale.check_stock(json!({"total": 1_000_000_000_000_u64})).await;
}

#[tokio::test]
async fn bad_changes_name_their_field() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 1})).await;
    let reversed = json!({"stock": 1, "opens_at": "2030-01-02T00:00:00Z", "closes_at": "2030-01-01T00:00:00Z"});
    let cases: [(&str, &str, Value, &str); 8] = [
        ("PATCH", "", json!({"closes_at": "9999-12-31T23:59:59Z"}), "before 9999-12-30"),
        ("PATCH", "", json!({"opens_at": "2030-01-01T00:00:00"}), "opens_at: must be a time with an offset"),
        ("PATCH", "", json!({"stock": 5}), "stock"),
        ("PATCH", "", json!({"paused": "yes"}), "paused"),
        ("PUT", "", reversed, "closes_at"),
        ("PUT", "", json!({"stock": 1, "hold_seconds": 2_592_001}), "hold_seconds"),
        ("POST", "/restock", json!({"quantity": 5}), "idempotency_key"),
        ("POST", "/restock", json!({"quantity": 0, "idempotency_key": "k"}), "quantity"),
    ];
    for (method, part, body, cause) in cases {
        sale.admin(method, part, body).await.expect_invalid(cause);
    }
    sale.check_stock(json!({"total": 1, "state": "open"})).await;
}
