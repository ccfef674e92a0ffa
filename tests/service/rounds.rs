//! Nothing that cuts a line's round short changes who is served, and no line is too large to read.

use std::collections::BTreeSet;
use std::slice;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use seckill::sandbox::Proxy;
use serde_json::{Value, json};

use crate::harness::{Sale, Service, Shop, cart, in_seconds, key_of, single_redis, stop_at, tally, until};
use crate::line::{NEVER, enter, users_with, with_line};

const PATIENT: [&str; 2] = ["--request-timeout", "20s"];

#[tokio::test]
async fn a_stored_round_is_served_before_a_pause_a_close_or_a_withdrawal_takes_effect() {
    let shop = Shop::with_flags(&PATIENT).await;
    for (method, path, change) in [
        ("PATCH", "", json!({"paused": true})),
        ("PATCH", "", json!({"closes_at": in_seconds(0)})),
        ("POST", "/restock", json!({"quantity": -1, "idempotency_key": "k"})),
    ] {
        // Until the opening, no instance serves by itself.
        let sale = shop.sale(with_line(json!({"stock": 2, "segments": 1, "opens_at": NEVER}))).await;
        let [ann, _] = enter(&sale, [("ann", 1), ("bob", 1)]).await;
        let id = data_encoding::BASE32_NOPAD.decode(ann.body["order_id"].as_str().unwrap().as_bytes()).unwrap();
        let winner = json!({"segment": 0, "key": id[7..], "user": "ann", "variant": 0, "quantity": 1});
        let (segment, round) = (&sale.segments().await[0], json!({"winners": [winner], "rest": 0}).to_string());
        shop.ask::<()>(segment, &["HSET", &key_of(segment, "stock"), "round", &round]).await;

        let mut change = change;
        if change.get("closes_at").is_some() {
            change["opens_at"] = json!(in_seconds(-9));
        }
        sale.admin(method, path, change).await.expect("ok");
        assert_eq!(users_with(&sale, "held").await, ["ann".into()].into());
    }
}

#[tokio::test]
async fn a_server_that_stalled_begins_no_round_once_another_turn_has_begun() {
    let redis = single_redis().await;
    let proxy = Proxy::start(redis.port).await.unwrap();
    let stalling = Service::start(&proxy.url(), &PATIENT).await;
    let settings = with_line(json!({"stock": 1, "segments": 1, "opens_at": NEVER}));
    let sale = Sale::create(slice::from_ref(&stalling), settings).await;
    let [ann] = enter(&sale, [("the-first-choice", 1)]).await;
    let member = json!({"product_id": sale.id, "user_id": "member", "priority": true});
    let member = stalling.admin("POST /purchase", member).await.expect("entered");
    let segment = &sale.segments().await[0];
    let (line, stock) = (key_of(segment, "line"), key_of(segment, "stock"));
    // The member's entry is set aside, to arrive later. A second instance could serve Ann before it took the entry.
    let set_aside = "redis.call('SET', 'aside', redis.call('ZPOPMIN', KEYS[1])[1])";
    redis.ask::<()>(&["EVAL", set_aside, "1", &line]).await.unwrap();

    // It has chosen Ann, and is about to store the round. No survey has her name in its request.
    let opening = async {
        sale.admin("PATCH", "", json!({"opens_at": in_seconds(0)})).await;
        std::future::pending::<()>().await
    };
    let serving = stop_at(&proxy, opening, "the-first-choice").await;
    let later_tries = proxy.stop_at("the-first-choice");
    // Another instance's turn would take over the segment's lock, and raise the epoch.
    let overtake = "redis.call('ZADD', KEYS[1], 0, redis.call('GET', 'aside'))
        redis.call('HINCRBY', KEYS[2], 'epoch', 1)
        redis.call('DEL', KEYS[3])";
    redis.ask::<()>(&["EVAL", overtake, "3", &line, &stock, &key_of(segment, "lock")]).await.unwrap();
    drop((serving, later_tries));
    sale.until_count("held", 1).await;
    assert_eq!(
        [sale.look_up(&member).await.body["status"].take(), sale.look_up(&ann).await.body["status"].take()],
        ["held", "waiting"]
    );
}

#[tokio::test]
async fn a_line_of_more_lanes_than_a_page_is_served_in_order_and_knows_each_place() {
    let shop = Shop::with_flags(&PATIENT).await;
    let sizes: Vec<Value> = (0..300).map(|size| json!({"id": size.to_string(), "stock": 2})).collect();
    let settings = json!({"variants": sizes, "segments": 1, "limit_per_user": 4, "opens_at": NEVER});
    let sale = shop.sale(with_line(settings)).await;
    let sale = &sale;
    let entry = |user: u64| async move { sale.order(user, cart(&[(&(user % 300).to_string(), 1 + user / 300)])).await };
    let entries: Vec<_> = stream::iter(300..1_200).map(entry).buffered(50).collect().await;
    assert_eq!(tally(&entries), [("entered", 900)]);
    sale.admin("PATCH", "", json!({"opens_at": in_seconds(0)})).await.expect("ok");
    sale.until_count("held", 600).await;
    assert_eq!(users_with(sale, "held").await, (300..600).map(|user| user.to_string()).collect::<BTreeSet<_>>());
    for size in [0, 150, 299] {
        let both = [&entries[300 + size], &entries[600 + size]];
        let mut places = join_all(both.map(|it| async { sale.look_up(it).await.body["ahead"].as_u64() })).await;
        places.sort_unstable();
        assert_eq!(places, [Some(0), Some(1)]);
    }
}

#[tokio::test]
async fn a_small_line_fills_to_its_capacity_and_no_further_than_a_tenth() {
    let shop = Shop::open().await;
    let sale = shop.sale(with_line(json!({"stock": 0, "segments": 4, "line": {"capacity": 40}}))).await;
    let mut entered = 0;
    for user in 0..90 {
        entered += u32::from(sale.buy(user, 1).await.outcome() == "entered");
    }
    assert!((40..=44).contains(&entered), "{entered}");
}

#[tokio::test]
async fn an_entry_that_a_lower_limit_passed_over_is_served_once_the_limit_rises() {
    let shop = Shop::open().await;
    let sale = shop.sale(with_line(json!({"stock": 0, "limit_per_user": 2}))).await;
    let [ann, bob, cat] = enter(&sale, [("ann", 2), ("bob", 1), ("cat", 2)]).await;
    sale.admin("PATCH", "", json!({"limit_per_user": 1})).await.expect("ok");
    until("a place without Ann", || async { sale.look_up(&bob).await.body["ahead"] == 0 }).await;
    sale.restock(3, "truck").await.expect("ok");
    sale.until_status(&bob, "held").await;
    sale.admin("PATCH", "", json!({"limit_per_user": 2})).await.expect("ok");
    sale.until_status(&ann, "held").await;
    assert_eq!(sale.look_up(&cat).await.body["status"], "waiting");
}

#[tokio::test]
async fn the_spare_entries_that_format_2_kept_are_ended_before_the_line_closes() {
    let redis = single_redis().await;
    let earlier = [Service::start(&redis.url(), &[]).await];
    let settings = json!({"stock": 1, "segments": 1, "limit_per_user": 2, "line": {"entries_per_user": 2}});
    let sale = Sale::create(&earlier, with_line(settings)).await;
    let [won, spare, other] = enter(&sale, [("ann", 1), ("ann", 1), ("bob", 1)]).await;
    sale.until_status(&won, "held").await;
    sale.admin("PATCH", "", json!({"limit_per_user": 1})).await.expect("ok");
    let (id, stock) = (sale.id.clone(), key_of(&sale.segments().await[0], "stock"));
    drop(earlier);

    // Format 2 stored just this for a winner with two entries under a limit of 1. The sale's end has passed meanwhile.
    for (key, field) in [(&*stock, "rules"), ("seckill:{catalog}:products", &*id)] {
        let text: String = redis.ask(&["HGET", key, field]).await.unwrap();
        let text = text.replace(r#","has_no_spares":true"#, "");
        let text = text.replace(r#""closes_at":null"#, r#""closes_at":"2020-01-01T00:00:00.000Z""#);
        redis.ask::<()>(&["HSET", key, field, &text]).await.unwrap();
    }
    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::named(&id, &services);
    sale.until_status(&other, "missed").await;
    assert_eq!(sale.look_up(&spare).await.body["superseded"], true);
    sale.check_stock(json!({"held": 1})).await;
}
