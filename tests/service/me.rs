//! What a buyer's page asks.

use serde_json::{Value, json};

use crate::harness::{Reply, Sale, Shop, in_seconds, until};

async fn me(sale: &Sale<'_>, user: impl std::fmt::Display) -> Reply {
    sale.service().call(&format!("GET /products/{}/me?user_id={user}", sale.id), Value::Null).await.expect("ok")
}

fn retry_after(reply: &Reply) -> u64 {
    reply.headers["retry-after"].to_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn before_the_draw_a_buyer_is_asked_to_come_back_for_it_and_each_refusal_has_its_reason() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 1, "limit_per_user": 1, "opens_at": in_seconds(3_600), "line": {}})).await;
    let entry = sale.buy("ann", 1).await.expect("entered");
    assert_eq!([retry_after(&entry), retry_after(&sale.look_up(&entry).await)], [300; 2]);
    let own = me(&sale, "ann").await;
    assert_eq!(
        json!([own.body["product"]["state"], own.body["orders"][0]["ahead"], retry_after(&own)]),
        json!(["scheduled", null, 300])
    );
    assert_eq!(me(&sale, "bob").await.body["orders"], json!([]));

    assert_eq!(sale.buy("ann", 1).await.expect("limit_reached").body["reason"], "already_entered");
    sale.admin("PATCH", "", json!({"line": {"entries_from": in_seconds(60)}})).await.expect("ok");
    assert_eq!(sale.buy("bob", 1).await.expect("not_open").body["reason"], "entries_not_open");
    sale.admin("PATCH", "", json!({"line": {"entries_from": null, "entries_until": in_seconds(-1)}}))
        .await
        .expect("ok");
    assert_eq!(sale.buy("bob", 1).await.expect("closed").body["reason"], "entries_ended");
}

#[tokio::test]
async fn a_wait_is_estimated_only_once_the_line_moves_and_while_the_stock_can_reach_the_entry() {
    let shop = Shop::open().await;
    let sale =
        Sale::create(&shop.services[..1], json!({"stock": 0, "limit_per_user": 1, "hold_seconds": 600, "line": {}}))
            .await;
    for user in 0..5 {
        sale.buy(user, 1).await.expect("entered");
    }
    let entry = || async { me(&sale, 4).await.body["orders"][0].take() };
    until("its place", || async { entry().await["ahead"] == 4 }).await;
    assert_eq!(entry().await["estimated_wait_seconds"], Value::Null);
    sale.restock(2, "k").await.expect("ok");
    until("the line to move", || async { entry().await["ahead"] == 2 }).await;
    assert_eq!(entry().await["estimated_wait_seconds"], Value::Null, "only two holds can come back");
    sale.restock(1, "l").await.expect("ok");
    until("the line to move again", || async { entry().await["ahead"] == 1 }).await;
    assert!(entry().await["estimated_wait_seconds"].as_u64() > Some(0));
}
