//! Products with a line: entries, the draw, serving, priority and the close.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::process::Command;

use crate::harness::{BINARY, Reply, Sale, Shop, cart, in_seconds, key_of, tally, until, variants};

pub const NEVER: &str = "2999-01-01T00:00:00Z";

/// A limit of 1 and long holds, unless the settings say otherwise.
pub fn with_line(settings: Value) -> Value {
    let mut all = json!({"limit_per_user": 1, "hold_seconds": 600, "line": {}, "segments": 4});
    all.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    all
}

/// One after the other. Each is a user and a quantity.
pub async fn enter<const N: usize>(sale: &Sale<'_>, entries: [(&str, u64); N]) -> [Reply; N] {
    let mut replies = Vec::new();
    for (user, quantity) in entries {
        replies.push(sale.buy(user, quantity).await.expect("entered"));
    }
    replies.try_into().unwrap()
}

pub async fn users_with(sale: &Sale<'_>, status: &str) -> BTreeSet<String> {
    let orders = sale.orders().await;
    orders.iter().filter(|it| it["status"] == status).map(|it| it["user_id"].as_str().unwrap().to_owned()).collect()
}

async fn verify_draw(sale: &Sale<'_>) -> (Option<i32>, String) {
    let (service, mut command) = (sale.service(), Command::new(BINARY));
    command.env("SECKILL_SERVER", service.url()).env("SECKILL_ADMIN_TOKEN", &service.instance.admin_token);
    let output = command.args(["product", "verify-draw", &sale.id]).output().await.unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn the_winners_and_every_place_follow_from_the_seed() {
    let shop = Shop::with_flags(&["--request-timeout", "20s"]).await;
    let sale = shop.sale(with_line(json!({"stock": 10, "opens_at": NEVER}))).await;
    let entries = join_all((0..300).map(|user| sale.buy_with_key(user, 1, "k"))).await;
    assert_eq!(tally(&entries), [("entered", 300)]);
    let (before, waiting) = (sale.read("").await, sale.look_up(&entries[0]).await);
    assert_eq!((&before["line"]["waiting"], &before["line"]["seed"]), (&json!(300), &Value::Null));
    assert!(waiting.body.get("ahead") == Some(&Value::Null) && waiting.headers.contains_key("retry-after"));
    assert!(verify_draw(&sale).await.1.contains("not been made yet"));

    sale.admin("PATCH", "", json!({"opens_at": in_seconds(0)})).await.expect("ok");
    sale.until_count("held", 10).await;
    let seed = sale.read("").await["line"]["seed"].as_str().unwrap().to_owned();
    assert_eq!(before["line"]["seed_hash"], data_encoding::HEXLOWER.encode(&Sha256::digest(&seed)));
    let mut drawn: Vec<usize> = (0..300).collect();
    drawn.sort_by_key(|user| Sha256::digest(format!("{seed}{user}")).to_vec());
    assert_eq!(users_with(&sale, "held").await, drawn[..10].iter().map(ToString::to_string).collect());
    assert_eq!(sale.buy_with_key(drawn[0], 1, "k").await.expect("ok").body["status"], "held");

    let late = sale.buy("late", 1).await.expect("entered");
    assert_eq!((&entries[0].body["drawn"], &late.body["drawn"]), (&json!(true), &json!(false)));
    for (place, &user) in drawn[10..].iter().enumerate().filter(|(place, _)| *place < 10 || place % 40 == 0) {
        let ahead = sale.look_up(&entries[user]).await.body["ahead"].as_u64().unwrap();
        assert!(ahead.abs_diff(place as u64) <= place as u64 / 10, "{ahead} for {place}");
    }
    sale.admin("PATCH", "", json!({"opens_at": NEVER})).await.expect("line_drawn");
    assert_eq!(verify_draw(&sale).await.0, Some(0));
    sale.check_stock(json!({"held": 10})).await;
}

#[tokio::test]
async fn verifying_finds_an_entry_that_was_taken_out_of_the_line() {
    let shop = Shop::open().await;
    let sale = shop.sale(with_line(json!({"stock": 1, "segments": 1, "opens_at": NEVER}))).await;
    enter(&sale, [("ann", 1), ("bob", 1)]).await;
    let segment = &sale.segments().await[0];
    shop.ask::<()>(segment, &["ZREMRANGEBYRANK", &key_of(segment, "line"), "0", "0"]).await;
    sale.admin("PATCH", "", json!({"opens_at": in_seconds(0)})).await.expect("ok");
    sale.until_count("held", 1).await;
    let (status, text) = verify_draw(&sale).await;
    assert!(status == Some(1) && text.contains("PASSED OVER"), "{text}");
    assert_eq!(sale.read("/audit").await["violations"][0]["code"], "line_mismatch");
}

#[tokio::test]
async fn an_entry_that_wants_too_much_keeps_its_place_and_gets_what_comes_back() {
    let shop = Shop::open().await;
    let sale = shop.sale(with_line(json!({"stock": 0, "limit_per_user": 3}))).await;
    let [ann, bob, cat, dan, eve] = enter(&sale, [("ann", 2), ("bob", 3), ("cat", 1), ("dan", 1), ("eve", 1)]).await;
    assert_eq!(sale.cancel(&cat, Value::Null).await.body["status"], "cancelled");
    sale.restock(3, "truck").await.expect("ok");
    sale.until_count("held", 3).await;
    assert_eq!(users_with(&sale, "held").await, ["ann", "dan"].map(Into::into).into());

    sale.admin("PATCH", "", json!({"paused": true})).await.expect("ok");
    join_all([&ann, &dan].map(|order| sale.cancel(order, Value::Null))).await;
    sale.buy("quick", 1).await.expect("paused");
    sale.admin("PATCH", "", json!({"paused": false})).await.expect("ok");
    sale.until_status(&bob, "held").await;
    until("the first place", || async { sale.look_up(&eve).await.body["ahead"] == 0 }).await;
    sale.check_stock(json!({"held": 3})).await;
}

#[tokio::test]
async fn two_entries_under_a_limit_of_one_mean_this_size_or_else_that() {
    let shop = Shop::open().await;
    let settings = json!({"variants": variants(&[("s", 1), ("m", 2)]), "line": {"entries_per_user": 2}});
    let sale = shop.sale(with_line(settings)).await;
    sale.admin("PATCH", "", json!({"opens_at": NEVER})).await.expect_invalid("not added or removed");
    sale.order("ann", cart(&[("s", 1), ("m", 1)])).await.expect_invalid("has one");
    let recall = |variant, units, key| json!({"variant": variant, "quantity": units, "idempotency_key": key});
    join_all([recall("s", -1, "a"), recall("m", -2, "b")].map(|it| sale.admin("POST", "/restock", it))).await;
    let mut entries = Vec::new();
    for (user, size) in [("ann", "s"), ("ann", "m"), ("bob", "s"), ("bob", "m")] {
        entries.push(sale.order(user, cart(&[(size, 1)])).await.expect("entered"));
    }
    sale.order("bob", cart(&[("m", 1)])).await.expect("limit_reached");
    sale.admin("POST", "/restock", recall("s", 1, "c")).await.expect("ok");
    sale.until_status(&entries[0], "held").await;
    sale.admin("POST", "/restock", recall("m", 2, "d")).await.expect("ok");
    sale.until_status(&entries[3], "held").await;
    assert_eq!(sale.counts("available").await, [0, 1]);

    for spare in [&entries[1], &entries[2]] {
        let spare = sale.look_up(spare).await.body;
        assert_eq!((&spare["status"], &spare["superseded"]), (&json!("cancelled"), &json!(true)));
    }

    // No spare entry stands in the way of a late payment.
    sale.amend(&entries[0], json!({"expires_at": in_seconds(0)})).await.expect("ok");
    sale.until_status(&entries[0], "expired").await;
    sale.confirm(&entries[0], json!({"revive": true})).await.expect("ok");
    sale.check_stock(json!({"held": 1, "sold": 1, "available": 1})).await;
}

#[tokio::test]
async fn units_that_entries_wait_for_are_taken_only_by_force() {
    let shop = Shop::open().await;
    let sale = shop.sale(with_line(json!({"stock": 3, "limit_per_user": 3, "amendable": true}))).await;
    let [ann] = enter(&sale, [("ann", 1)]).await;
    sale.until_status(&ann, "held").await;
    let [bob] = enter(&sale, [("bob", 3)]).await;
    sale.amend_as_buyer(&ann, json!({"quantity": 2})).await.expect("must_wait");
    sale.amend_as_buyer(&ann, json!({"quantity": 2, "force": true})).await.expect("forbidden");
    sale.amend(&ann, json!({"quantity": 2, "force": true})).await.expect("ok");
    sale.amend(&bob, json!({"quantity": 1})).await.expect("order_waiting");
    sale.confirm(&bob, Value::Null).await.expect("order_waiting");
    sale.amend(&bob, json!({"metadata": {"vip": "no"}})).await.expect("ok");

    sale.restock(-1, "recall").await.expect("ok");
    sale.amend(&ann, json!({"expires_at": in_seconds(0)})).await.expect("ok");
    sale.until_status(&ann, "expired").await;
    sale.confirm(&ann, json!({"revive": true})).await.expect("must_wait");
    sale.cancel(&bob, Value::Null).await.expect("ok");
    sale.confirm(&ann, json!({"revive": true})).await.expect("ok");
    sale.amend(&ann, json!({"quantity": 3})).await.expect("sold_out");
    sale.check_stock(json!({"total": 2, "sold": 2})).await;
}

#[tokio::test]
async fn an_entry_is_refused_for_the_first_reason_that_fits() {
    let shop = Shop::open().await;
    let sale = shop.sale(with_line(json!({"stock": 0, "segments": 8, "line": {"capacity": 6}}))).await;
    // Whichever segments they fall on, the line takes as many as it has room for.
    let [first, ..] = enter(&sale, ["a", "b", "c", "d", "e", "f"].map(|user| (user, 1))).await;
    let crowd = join_all((0..60).map(|user| sale.buy(user, 1))).await;
    let entered = crowd.iter().filter(|reply| reply.outcome() != "line_full").count();
    assert!(entered <= 8, "{:?}", tally(&crowd));
    sale.buy("a", 1).await.expect("limit_reached");
    for (change, code) in [
        (json!({"paused": true}), "paused"),
        (json!({"line": {"entries_from": NEVER}}), "not_open"),
        (json!({"line": {"entries_from": null, "entries_until": in_seconds(-1)}}), "closed"),
    ] {
        sale.admin("PATCH", "", change).await.expect("ok");
        sale.buy("a", 1).await.expect(code);
    }
    sale.admin("PATCH", "", json!({"paused": false, "line": {"entries_until": null, "capacity": null}}))
        .await
        .expect("ok");
    sale.cancel(&first, Value::Null).await.expect("ok");
    for _ in 1..50 {
        sale.cancel(&sale.buy("a", 1).await.expect("entered"), Value::Null).await.expect("ok");
    }
    assert!(sale.buy("a", 1).await.expect("limit_reached").text.contains("50 entries"));
    sale.admin("DELETE", "", Value::Null).await.expect("product_has_orders");
    sale.check_stock(json!({"total": 0})).await;
}

#[tokio::test]
async fn a_line_is_set_up_once_and_bad_settings_are_named() {
    let shop = Shop::open().await;
    for (settings, cause) in [
        (json!({"stock": 1, "line": {}}), "limit_per_user"),
        (with_line(json!({"stock": 1, "line": {"entries_per_user": 11}})), "line.entries_per_user"),
        (with_line(json!({"stock": 1, "line": {"entries_from": NEVER, "entries_until": NEVER}})), "after entries_from"),
        (with_line(json!({"stock": 1, "line": {"entries_from": NEVER}, "closes_at": NEVER})), "after entries_from"),
        (with_line(json!({"stock": 1, "opens_at": NEVER, "priority_opens_at": in_seconds(1)})), "in a line"),
        (json!({"stock": 1, "priority_opens_at": NEVER}), "needs an opens_at"),
    ] {
        Sale::named("bad", &shop.services).admin("PUT", "", settings).await.expect_invalid(cause);
    }
    let (lined, plain) = (shop.sale(with_line(json!({"stock": 1}))).await, shop.sale(json!({"stock": 1})).await);
    lined.admin("PUT", "", with_line(json!({"stock": 1, "line": {"capacity": 1_000_000}}))).await.expect("ok");
    assert_eq!(lined.read("").await["line"].get("seed_hash"), Some(&Value::Null));
    lined.buy("ann", 101).await.expect_invalid("at most 100");
    lined.admin("PATCH", "", json!({"closes_at": in_seconds(600)})).await.expect("ok");
    lined.admin("PATCH", "", json!({"line": {"entries_from": NEVER}})).await.expect_invalid("after entries_from");
    lined.admin("PATCH", "", json!({"line": null})).await.expect_invalid("added or removed");
    lined.admin("PATCH", "", json!({"limit_per_user": null})).await.expect_invalid("a line needs one");
    plain.admin("PATCH", "", json!({"line": {}})).await.expect_invalid("added or removed");
}

#[tokio::test]
async fn the_line_keeps_its_pace_over_two_instances() {
    let shop = Shop::open().await;
    let sale = shop.sale(with_line(json!({"stock": 25, "opens_at": NEVER, "line": {"per_second": 10}}))).await;
    join_all((0..30).map(|user| sale.buy(user, 1))).await;
    sale.admin("PATCH", "", json!({"opens_at": in_seconds(0)})).await.expect("ok");
    sale.until_count("held", 25).await;
    let time =
        |order: &Value| order["updated_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond();
    let mut times: Vec<i64> = sale.orders().await.iter().filter(|it| it["status"] == "held").map(time).collect();
    times.sort_unstable();
    assert!(times.windows(11).all(|some| some[10] - some[0] >= 1_000), "{times:?}");
}

#[tokio::test]
async fn those_who_wait_at_the_close_have_missed_it_for_good() {
    let shop = Shop::with_flags(&["--request-timeout", "20s"]).await;
    let sale = shop.sale(with_line(json!({"stock": 1, "segments": 1}))).await;
    let [ann, bob] = enter(&sale, [("ann", 1), ("bob", 1)]).await;
    sale.until_status(&ann, "held").await;
    join_all((0..600).map(|user| sale.buy(user, 1))).await;
    sale.admin("PATCH", "", json!({"closes_at": in_seconds(0)})).await.expect("ok");
    sale.until_status(&bob, "missed").await;
    let missed = sale.look_up(&bob).await.body;
    assert_eq!(sale.cancel(&bob, Value::Null).await.body, missed);
    sale.confirm(&bob, json!({"revive": true, "force": true})).await.expect("order_missed");
    sale.admin("PATCH", "", json!({"closes_at": null})).await.expect("line_closed");
    sale.cancel(&ann, Value::Null).await.expect("ok");

    // Each entry has two events, and Ann's has three.
    until("the events", || async { sale.read("/events?limit=1").await["remaining"] == 2 * 602 }).await;
    assert_eq!((users_with(&sale, "missed").await.len(), &sale.read("").await["line"]["waiting"]), (601, &json!(0)));
    sale.check_stock(json!({"available": 1, "state": "closed"})).await;
}

#[tokio::test]
async fn priority_comes_from_a_claim_or_an_admin() {
    const SECRET: &str = "0123456789abcdef0123456789abcdef";
    let shop = Shop::with_flags(&["--jwt-secret", SECRET, "--jwt-priority-claim", "realm.roles=gold"]).await;
    let buy = async |sale: &Sale<'_>, user: &str, roles: Value, priority: bool| {
        let claims = json!({"sub": user, "exp": 4_000_000_000_u64, "realm": {"roles": roles}});
        let key = jsonwebtoken::EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
        let token = jsonwebtoken::encode(&jsonwebtoken::Header::default(), &claims, &key).unwrap();
        let body = json!({"product_id": sale.id, "priority": priority});
        Reply::to(sale.service().request("POST /purchase").bearer_auth(token).json(&body)).await
    };
    let early = shop.sale(json!({"stock": 9, "opens_at": NEVER, "priority_opens_at": in_seconds(-1)})).await;
    for _ in 0..2 {
        buy(&early, "ann", json!(["golden"]), false).await.expect("not_open");
    }
    buy(&early, "ann", json!([]), true).await.expect("forbidden");
    buy(&early, "bob", json!("gold"), false).await.expect("created");

    let sale = shop.sale(with_line(json!({"stock": 0}))).await;
    assert_eq!(buy(&sale, "ann", json!([]), false).await.expect("entered").body.get("priority"), None);
    assert_eq!(buy(&sale, "bob", json!(["staff", "gold"]), false).await.body["priority"], true);
    sale.service().admin("POST /purchase", json!({"product_id": sale.id, "user_id": "cat", "priority": true})).await;
    sale.restock(2, "truck").await.expect("ok");
    sale.until_count("held", 2).await;
    assert_eq!(users_with(&sale, "held").await, ["bob", "cat"].map(Into::into).into());
}
