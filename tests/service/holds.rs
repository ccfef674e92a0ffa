use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::{Value, json};

use crate::harness::{Sale, Service, Shop, key_of, single_redis, until};

#[tokio::test]
async fn an_unpaid_hold_expires_with_no_traffic_and_a_paid_one_stays() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 2, "segments": 2, "hold_seconds": 2, "limit_per_user": 1})).await;
    let paid = sale.buy_with_key("ann", 1, "k").await.expect("created");
    assert_eq!(paid.body["status"], "held");
    for _repeat in 0..2 {
        let order = sale.confirm(&paid, Value::Null).await.expect("ok").body;
        assert_eq!((&order["status"], &order["version"]), (&json!("confirmed"), &json!(2)));
    }
    let unpaid = sale.buy("bob", 1).await.expect("created");
    sale.buy("cat", 1).await.expect("sold_out");

    sale.until_count("held", 0).await;
    sale.confirm(&unpaid, Value::Null).await.expect("order_expired");
    assert_eq!(sale.cancel(&unpaid, Value::Null).await.expect("ok").body["status"], "expired");
    assert_eq!(sale.buy_with_key("ann", 1, "k").await.expect("ok").body["status"], "confirmed");
    sale.check_stock(json!({"sold": 1, "available": 1})).await;
    until("bob to have his allowance back", || async { sale.buy("bob", 1).await.status == 201 }).await;
}

#[tokio::test]
async fn a_hold_resolves_once_when_payment_and_cancel_race() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 40, "segments": 2, "hold_seconds": 600})).await;
    let mut paid = 0;
    for user in 0..20 {
        let order = sale.buy(user, 2).await.expect("created");
        let replies = tokio::join!(
            sale.confirm(&order, Value::Null),
            sale.cancel(&order, Value::Null),
            sale.cancel(&order, json!({}))
        );
        match [replies.0.outcome(), replies.1.outcome(), replies.2.outcome()] {
            ["ok", "order_confirmed", "order_confirmed"] => paid += 2,
            ["order_cancelled", "ok", "ok"] => {}
            mixed => panic!("{mixed:?}"),
        }
    }
    sale.check_stock(json!({"sold": paid, "held": 0})).await;
}

#[tokio::test]
async fn only_the_admin_refunds_and_the_unit_sells_again_everywhere() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 1, "segments": 4})).await;
    let order = sale.buy("ann", 1).await.expect("created");
    join_all((0..2).map(|_| async { sale.buy("bob", 1).await.expect("sold_out") })).await;

    sale.cancel(&order, Value::Null).await.expect("order_confirmed");
    let route = format!("POST /orders/{}/cancel", order.order_id());
    sale.service().call(&route, json!({"refund": true})).await.expect("unauthorized");
    assert_eq!(sale.cancel(&order, json!({"refund": true})).await.expect("ok").body["status"], "cancelled");
    until("the unit to sell again", || async { sale.buy("bob", 1).await.status == 201 }).await;
    sale.check_stock(json!({"sold": 1})).await;
}

#[tokio::test]
async fn a_late_payment_revives_its_order_if_stock_and_limit_allow_even_once_closed() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 9, "segments": 9, "hold_seconds": 1, "limit_per_user": 4})).await;
    let mut late = Vec::new();
    for user in ["ann", "ann", "bob", "cat"] {
        late.push(sale.buy(user, 4).await.expect("created"));
        sale.until_count("held", 0).await;
    }
    sale.admin("PATCH", "", json!({"closes_at": "2020-01-01T00:00:00Z"})).await.expect("ok");

    let revive = |order| sale.confirm(order, json!({"revive": true}));
    assert_eq!(revive(&late[0]).await.expect("ok").body["version"], 3);
    assert!(revive(&late[1]).await.expect("order_expired").text.contains("limit"));
    for twin in join_all([revive(&late[2]), revive(&late[2])]).await {
        twin.expect("ok");
    }
    assert!(revive(&late[3]).await.expect("order_expired").text.contains("units"));
    sale.check_stock(json!({"sold": 8, "state": "closed"})).await;
}

#[tokio::test]
async fn many_holds_expire_after_every_instance_has_restarted() {
    let redis = single_redis().await;
    let before = [Service::start(&redis.url(), &["--request-timeout", "20s"]).await];
    let sale = Sale::create(&before, json!({"stock": 1500, "segments": 1, "batch": 1000, "hold_seconds": 3})).await;
    let holds = key_of(&sale.segments().await[0], "holds");
    stream::iter(0..1500).for_each_concurrent(100, |user| sale.buy(user, 1).map(drop)).await;
    let id = sale.id.clone();
    drop(before);
    assert!(redis.ask::<u64>(&["ZCARD", &holds]).await.unwrap() > 0);

    // It is sent no request until the holds are gone.
    let after = [Service::start(&redis.url(), &[]).await];
    until("the holds to expire", || async { redis.ask::<u64>(&["ZCARD", &holds]).await.unwrap() == 0 }).await;
    let sale = Sale::named(&id, &after);
    assert_eq!(sale.orders().await.iter().filter(|order| order["status"] == "expired").count(), 1500);
    sale.check_stock(json!({"available": 1500})).await;
}

#[tokio::test]
async fn an_overdue_hold_cannot_be_confirmed_even_before_it_is_swept() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 1, "segments": 1, "hold_seconds": 2})).await;
    let order = sale.buy("ann", 1).await.expect("created");
    let segment = &sale.segments().await[0];
    // The key stays, since the loss of a whole key halts the product.
    let unlist = "redis.call('ZADD', KEYS[1], 'XX', 9e15, redis.call('ZRANGE', KEYS[1], 0, 0)[1])";
    shop.ask::<()>(segment, &["EVAL", unlist, "1", &key_of(segment, "holds")]).await;

    until("its time", || async { sale.read("").await["server_time"].as_str() > order.body["expires_at"].as_str() })
        .await;
    sale.confirm(&order, Value::Null).await.expect("order_expired");
    sale.check_stock(json!({"available": 1})).await;
}

#[tokio::test]
async fn a_user_sees_their_hundred_newest_orders_as_they_now_stand() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 200, "segments": 1, "hold_seconds": 600})).await;
    let mut made = Vec::new();
    for _ in 0..103 {
        made.insert(0, sale.buy("ann", 1).await.expect("created"));
    }
    made[50] = sale.cancel(&made[50], Value::Null).await;
    let (ann, bob) = tokio::join!(sale.read("/users/ann/orders"), sale.read("/users/bob/orders"));
    assert_eq!(ann["orders"], json!(made[..100].iter().map(|order| &order.body).collect::<Vec<_>>()));
    assert_eq!(bob, json!({"orders": []}));
}
