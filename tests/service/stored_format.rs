//! What a release stored must open in every later one. Each file in `data/` is a sale as its
//! format wrote it, with what the API then said of it. Add a file for a new format; change none.

use data_encoding::HEXLOWER;
use seckill::sandbox::RedisServer;
use serde_json::{Value, json};

use crate::harness::{Reply, Sale, Service, key_of, single_redis, until};

async fn restored(stored: &Value) -> RedisServer {
    let redis = single_redis().await;
    let mut connection = redis::Client::open(redis.url()).unwrap().get_multiplexed_async_connection().await.unwrap();
    for words in stored["commands"].as_array().unwrap() {
        let words = words.as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        let bytes =
            |word: &str| word.strip_prefix("hex:").map_or(word.into(), |hex| HEXLOWER.decode(hex.as_bytes()).unwrap());
        redis::Cmd::new().arg(words.map(bytes).collect::<Vec<Vec<u8>>>()).exec_async(&mut connection).await.unwrap();
    }
    redis
}

/// An earlier build refuses a record and a segment of a later format.
async fn until_migrated(redis: &RedisServer, sale: &Sale<'_>) {
    for segment in sale.segments().await {
        let stock = key_of(&segment, "stock");
        until("format 3", || async { redis.ask::<u32>(&["HGET", &stock, "format"]).await.unwrap() == 3 }).await;
    }
    let record: String = redis.ask(&["HGET", "seckill:{catalog}:products", &sale.id]).await.unwrap();
    assert!(record.starts_with(r#"{"format":3,"#));
}

#[tokio::test]
async fn a_sale_stored_in_format_1_opens_whole_and_goes_on() {
    let stored: Value = serde_json::from_str(include_str!("data/format-1.json")).unwrap();
    let redis = restored(&stored).await;
    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::named("stored", &services);
    // Its one open hold is long overdue.
    sale.until_count("held", 0).await;
    let settled: Vec<Value> = sale.orders().await.into_iter().filter(|order| order["user_id"] != "dan").collect();
    assert_eq!(json!(settled), stored["settled_orders"]);
    let since = sale.read(&format!("/events?after={}", stored["cursor"].as_str().unwrap())).await;
    assert_eq!((since["events"].as_array().unwrap().len(), &since["events"][0]["type"]), (1, &json!("expired")));

    assert_eq!(sale.buy_with_key("ann", 6, "first").await.expect("ok").body["reference"], "cart-1");
    assert_eq!(sale.read("/users/ann/orders").await["orders"].as_array().unwrap().len(), 2);
    sale.buy("ann", 2).await.expect("limit_reached");
    sale.restock(5, "truck").await.expect("ok");
    sale.check_stock(json!({"stock": 9, "total": 13, "sold": 6, "limit_per_user": 7, "hold_seconds": 1})).await;
    let last = sale.buy("eve", 7).await.expect("created");

    until_migrated(&redis, &sale).await;
    sale.confirm(&last, json!({"revive": true})).await.expect("ok");
    let anns = sale.buy_with_key("ann", 6, "first").await;
    sale.amend(&anns, json!({"quantity": 2, "refund": true})).await.expect("ok");
    assert_eq!(sale.buy_with_key("ann", 6, "first").await.expect("ok").body["quantity"], 2);
    assert_eq!(sale.read("/users/ann/orders").await["orders"].as_array().unwrap().len(), 2);
    sale.check_stock(json!({"total": 13, "sold": 9})).await;
}

#[tokio::test]
async fn carts_and_a_line_stored_in_format_2_open_whole_and_go_on() {
    let stored: Value = serde_json::from_str(include_str!("data/format-2.json")).unwrap();
    let redis = restored(&stored).await;
    let services = [Service::start(&redis.url(), &[]).await];
    let [carts, drop] = ["carts", "drop"].map(|id| Sale::named(id, &services));
    for sale in [&carts, &drop] {
        let then = &stored["products"][&sale.id];
        // That release showed no state of a variant.
        let (mut product, mut now) = (then["product"].clone(), sale.read("").await["variants"].take());
        now.as_array_mut().unwrap().iter_mut().for_each(|it| _ = it.as_object_mut().unwrap().remove("state"));
        assert_eq!(product.as_object_mut().unwrap().remove("variants"), Some(now));
        sale.check_stock(product).await;
        assert_eq!(json!(sale.orders().await), then["orders"]);
        let since = sale.read(&format!("/events?after={}", then["cursor"].as_str().unwrap())).await;
        assert_eq!(since["events"], json!([]));
        until_migrated(&redis, sale).await;
    }

    let first_cart = json!({"items": [{"variant": "s"}, {"variant": "m", "quantity": 2}], "idempotency_key": "first"});
    assert_eq!(carts.order("ann", first_cart).await.expect("ok").body["quantity"], 2);
    carts.order("ann", json!({"variant": "m", "quantity": 2})).await.expect("limit_reached");

    // Dan has priority, so he stands before the draw's loser, who stands before the latecomer.
    drop.admin("POST", "/restock", json!({"variant": "s", "quantity": 2, "idempotency_key": "k"})).await.expect("ok");
    drop.until_count("held", 2).await;
    let waiting: Vec<Value> = drop.orders().await.into_iter().filter(|order| order["status"] == "waiting").collect();
    assert_eq!((waiting.len(), &waiting[0]["user_id"]), (1, &json!("eve")));
    drop.check_stock(json!({"total": 4, "sold": 2})).await;
}

#[tokio::test]
async fn what_formats_1_and_2_stored_is_healed_and_can_be_moved() {
    let formats = [
        (include_str!("data/format-1.json"), "stored", json!({})),
        (include_str!("data/format-2.json"), "carts", json!({"variant": "s"})),
    ];
    for (text, id, purchase) in formats {
        let mut redis = restored(&serde_json::from_str(text).unwrap()).await;
        let as_released = redis.snapshot().unwrap();
        let services = [Service::start(&redis.url(), &[]).await];
        let sale = Sale::named(id, &services);
        until_migrated(&redis, &sale).await;
        let order = sale.order("newcomer", purchase).await.expect("created");
        sale.confirm(&order, json!({"revive": true})).await.expect("ok");
        sale.until_count("held", 0).await;
        let (orders, sold) = (sale.orders().await, sale.read("").await["sold"].take());

        redis.restart_from(&as_released).await.unwrap();
        until("the healing", || async { sale.admin("GET", "", Value::Null).await.status == 200 }).await;
        assert_eq!(sale.orders().await, orders);
        sale.check_stock(json!({"sold": sold})).await;

        let (backup, elsewhere) =
            (sale.admin("GET", "/backup", Value::Null).await.expect("ok").text, single_redis().await);
        let services = [Service::start(&elsewhere.url(), &[]).await];
        Reply::to(services[0].admin_request(&format!("POST /products/{id}/restore")).body(backup)).await.expect("ok");
        Sale::named(id, &services).check_stock(json!({"sold": sold, "total": sale.read("").await["total"]})).await;
    }
}
