use futures_util::StreamExt;
use serde_json::json;

use crate::harness::{Shop, key_of};

#[tokio::test]
async fn the_audit_names_each_kind_of_damage() {
    let shop = Shop::open().await;
    let damages = [
        ("counter_mismatch", "stock", "redis.call('HINCRBY', KEYS[1], 'available', 1)"),
        ("counter_mismatch", "stock", "redis.call('HINCRBY', KEYS[1], 'ordered', -1)"),
        ("counter_mismatch", "events", "redis.call('XTRIM', KEYS[1], 'MAXLEN', 0)"),
        ("order_mismatch", "orders", "redis.call('HDEL', KEYS[1], redis.call('HKEYS', KEYS[1])[1])"),
        ("allowance_mismatch", "users", "redis.call('DEL', KEYS[1])"),
        ("hold_mismatch", "holds", "redis.call('ZADD', KEYS[1], 9e15, 'no order')"),
        ("transfer_mismatch", "transfers", "redis.call('HSET', KEYS[1], 'received:0', 5)"),
        ("segment_unreadable", "stock", "redis.call('HSET', KEYS[1], 'sold', 'many')"),
        ("segment_missing", "stock", "redis.call('DEL', KEYS[1])"),
    ];
    for (code, key, damage) in damages {
        let sale = shop.sale(json!({"stock": 200, "segments": 2})).await;
        sale.a_user_of_each_segment().await;
        let segment = &sale.segments().await[1];
        shop.ask::<()>(segment, &["EVAL", damage, "1", &key_of(segment, key)]).await;
        let audit = sale.read("/audit").await;
        let first = audit["violations"].as_array().unwrap().iter().find(|it| it["code"] != "writes_lost").unwrap();
        assert_eq!(
            (&audit["ok"], &first["code"], &first["segment"]),
            (&json!(false), &json!(code), &json!(1)),
            "{damage}"
        );
    }
}

#[tokio::test]
async fn the_audit_and_the_export_are_sound_during_a_sale_of_many_pages() {
    let shop = Shop::with_flags(&["--request-timeout", "20s"]).await;
    let sale = shop.sale(json!({"stock": 3000, "segments": 2})).await;
    // One user buys most, so that stock also moves between the segments.
    let crowd = futures_util::stream::iter(0..3000).for_each_concurrent(64, |number| {
        let sale = &sale;
        async move { drop(sale.buy(if number % 4 == 0 { number } else { 1 }, 1).await.expect("created")) }
    });
    let auditor = async {
        while sale.orders().await.len() < 3000 {
            assert_eq!(sale.read("/audit").await["violations"], json!([]));
        }
    };
    tokio::join!(crowd, auditor);
    sale.check_stock(json!({"sold": 3000})).await;
}

#[tokio::test]
async fn an_export_that_meets_damage_is_aborted_rather_than_cut_short() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 200, "segments": 2})).await;
    sale.a_user_of_each_segment().await;
    let segment = &sale.segments().await[1];
    shop.ask::<()>(segment, &["DEL", &key_of(segment, "orders")]).await;
    sale.until_halted().await;
    let export = sale.service().admin_request(&format!("GET /products/{}/orders", sale.id));
    assert!(async { export.send().await?.text().await }.await.is_err());
}
