//! The feed and the export.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Shop, key_of};

#[tokio::test]
async fn the_feed_tells_each_change_once_and_in_order_whatever_the_page_size() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 60, "segments": 4, "hold_seconds": 600})).await;
    let orders = join_all((0..60).map(|user| sale.buy(user, 1))).await;
    join_all(orders[..20].iter().map(|order| sale.confirm(order, Value::Null))).await;
    join_all(orders[..10].iter().map(|order| sale.cancel(order, json!({"refund": true})))).await;
    let life = |number: usize| ["held", "confirmed", "cancelled"][..3 - (number / 10).min(2)].join(" ") + " ";
    let expected: BTreeMap<String, String> =
        orders.iter().enumerate().map(|(number, order)| (order.order_id().into(), life(number))).collect();

    for limit in [1, 7, 1000] {
        let (mut told, mut after) = (BTreeMap::<String, String>::new(), String::new());
        for remaining in (0..90_usize).step_by(limit).map(|read| (90 - read).saturating_sub(limit)) {
            let page = sale.read(&format!("/events?limit={limit}&after={after}")).await;
            for event in page["events"].as_array().unwrap() {
                assert_eq!(event["type"], event["order"]["status"]);
                let life = told.entry(event["order"]["order_id"].as_str().unwrap().into()).or_default();
                *life += &format!("{} ", event["type"].as_str().unwrap());
            }
            assert_eq!(page["remaining"], remaining);
            after = page["next"].as_str().unwrap().into();
        }
        assert_eq!(told, expected);
        assert_eq!(
            sale.read(&format!("/events?after={after}")).await,
            json!({"events": [], "next": after, "remaining": 0})
        );
    }
}

#[tokio::test]
async fn a_cursor_is_good_only_for_its_own_creation_of_its_product() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 1})).await;
    let cursor = sale.read("/events").await["next"].as_str().unwrap().to_owned();
    sale.admin("DELETE", "", Value::Null).await.expect("ok");
    sale.admin("PUT", "", json!({"stock": 1})).await.expect("created");
    for after in [&cursor, &cursor, "nonsense"] {
        sale.admin("GET", &format!("/events?after={after}"), Value::Null).await.expect("cursor_invalid");
    }
    sale.admin("GET", "/events?limit=1001", Value::Null).await.expect_invalid("limit");
}

#[tokio::test]
async fn the_csv_export_keeps_text_as_text() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 9, "segments": 1})).await;
    let cells = [("a,\"b\"", "a,\"b\""), ("张三", "张三"), ("=1+1", "'=1+1"), (" @x", "' @x"), ("-2", "'-2")];
    for (user, _) in cells {
        sale.service().call("POST /purchase", json!({"product_id": sale.id, "user_id": user, "reference": user})).await;
    }
    let export = sale.admin("GET", "/orders?format=csv", Value::Null).await.expect("ok");
    let rows = csv::Reader::from_reader(export.text.as_bytes()).into_deserialize::<BTreeMap<String, String>>();
    let orders = sale.orders().await;
    assert_eq!(export.text.lines().count(), 6);
    for ((row, order), (_, cell)) in rows.map(Result::unwrap).zip(orders).zip(cells) {
        assert!(row.keys().eq(order.as_object().unwrap().keys()));
        assert_eq!((&*row["user_id"], &*row["reference"], &*row["expires_at"]), (cell, cell, ""));
        assert_eq!((&order["order_id"], &order["created_at"]), (&json!(row["order_id"]), &json!(row["created_at"])));
    }
}

#[tokio::test]
async fn with_a_segment_lost_the_rest_can_be_exported_and_followed_and_nothing_passes_for_whole() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 200, "segments": 2})).await;
    sale.a_user_of_each_segment().await;
    let segments = sale.segments().await;
    shop.ask::<()>(&segments[0], &["DEL", &key_of(&segments[0], "stock")]).await;

    sale.admin("GET", "/orders", Value::Null).await.expect("unavailable");
    let partial = sale.admin("GET", "/orders?partial=true", Value::Null).await.expect("ok");
    assert_eq!(partial.headers["seckill-skipped-segments"], "0");
    assert_eq!(segments[1]["sold"], partial.text.lines().count());
    let page = sale.read("/events").await;
    assert_eq!(segments[1]["sold"], page["events"].as_array().unwrap().len());
    sale.admin("GET", &format!("/events?after={}", page["next"].as_str().unwrap()), Value::Null)
        .await
        .expect("unavailable");
}
