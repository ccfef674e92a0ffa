//! A shop neither refunds a good payment nor keeps a second one.

use std::slice;

use seckill::sandbox::Proxy;
use serde_json::{Value, json};

use crate::harness::{Reply, Sale, Service, Shop, in_seconds, interrupt, single_redis};

async fn pay(sale: &Sale<'_>, order: &Reply, version: u32, payment: &str) -> Reply {
    sale.confirm(order, json!({"revive": true, "version": version, "metadata": {"payment": payment}})).await
}

#[tokio::test]
async fn only_a_change_of_items_since_the_paid_version_voids_a_payment() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 9, "hold_seconds": 600})).await;
    let order = sale.buy("ann", 1).await.expect("created");
    for change in
        [json!({"quantity": 2}), json!({"metadata": {"note": "called"}}), json!({"expires_at": in_seconds(1)})]
    {
        sale.amend(&order, change).await.expect("ok");
    }
    sale.until_status(&order, "expired").await;
    for version in [0, 1, 6] {
        pay(&sale, &order, version, "pay-1").await.expect("version_conflict");
    }
    let paid = pay(&sale, &order, 2, "pay-1").await.expect("ok");
    assert_eq!(paid.body["metadata"], json!({"note": "called", "payment": "pay-1"}));
    sale.amend(&order, json!({"metadata": {"note": "gift"}, "version": 2})).await.expect("version_conflict");

    let changed_and_back = sale.buy("bob", 1).await.expect("created");
    for quantity in [2, 1] {
        sale.amend(&changed_and_back, json!({"quantity": quantity})).await.expect("ok");
    }
    pay(&sale, &changed_and_back, 2, "pay-2").await.expect("version_conflict");
    sale.check_stock(json!({"sold": 2, "held": 1})).await;
}

#[tokio::test]
async fn a_second_payment_is_told_from_a_repeat_whatever_staff_have_noted() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 9, "hold_seconds": 600})).await;
    let order = sale.buy("ann", 1).await.expect("created");
    let first = json!({"metadata": {"payment": "pay-1", "note": null}});
    sale.confirm(&order, first.clone()).await.expect("ok");
    let noted = sale.amend(&order, json!({"metadata": {"note": "gift"}})).await.expect("ok");
    assert_eq!(noted.body["metadata"], json!({"note": "gift", "payment": "pay-1"}));

    let second = json!({"metadata": {"payment": "pay-2", "card": "visa"}});
    sale.confirm(&order, second).await.expect("order_confirmed");
    for repeat in [first, json!({"metadata": null}), json!({"metadata": []})] {
        assert_eq!(sale.confirm(&order, repeat).await.expect("ok").body, noted.body);
    }
    let metadata = async |change: Value| sale.amend(&order, json!({"metadata": change})).await.body["metadata"].take();
    assert_eq!(metadata(json!({"note": null})).await, json!({"payment": "pay-1"}));
    assert_eq!(metadata(Value::Null).await, Value::Null);
}

#[tokio::test]
async fn notes_are_bounded_and_never_crowd_out_a_payment() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 9, "hold_seconds": 600})).await;
    let order = sale.buy("ann", 1).await.expect("created");
    sale.amend(&order, json!({"metadata": {"a": "x".repeat(1_023)}})).await.expect("ok");
    sale.amend(&order, json!({"metadata": {"b": ""}})).await.expect_invalid("1025");
    pay(&sale, &order, 1, "pay-1").await.expect("ok");
    sale.confirm(&order, json!({"metadata": {"more": "x"}})).await.expect_invalid("1024");
    sale.amend(&order, json!({"metadata": {"a": "x".repeat(1_020)}})).await.expect("ok");
}

#[tokio::test]
async fn a_revive_whose_twin_has_confirmed_is_not_told_to_wait() {
    let redis = single_redis().await;
    let proxy = Proxy::start(redis.port).await.unwrap();
    let (far, near) = (Service::start(&proxy.url(), &[]).await, Service::start(&redis.url(), &[]).await);
    let settings = json!({"stock": 1, "segments": 1, "limit_per_user": 1, "hold_seconds": 1, "line": {}});
    let near = Sale::create(slice::from_ref(&near), settings).await;
    let far = Sale::named(&near.id, slice::from_ref(&far));
    let order = near.buy("ann", 1).await.expect("entered");
    far.until_status(&order, "expired").await;

    let twin_and_rival = async {
        pay(&near, &order, 2, "pay-1").await.expect("ok");
        near.buy("bob", 1).await.expect("entered");
    };
    interrupt(&proxy, pay(&far, &order, 2, "pay-1"), "line_turn", twin_and_rival).await.expect("ok");
}
