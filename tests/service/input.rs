use serde_json::{Value, json};

use crate::harness::{Reply, Sale, Service, Shop, single_redis};

#[tokio::test]
async fn input_as_people_send_it_is_understood() {
    let shop = Shop::open().await;
    let (sale, service) = (Sale::named("7001", &shop.services), &shop.services[0]);
    sale.admin("PUT", "", json!({"stock": 10.0})).await.expect("created");
    let post = |body: &'static str| service.request("POST /purchase").body(body);

    let as_curl_sends = post(r#"{"product_id":7001,"user_id":7,"idempotency_key":1}"#);
    let order =
        Reply::to(as_curl_sends.header("content-type", "application/x-www-form-urlencoded")).await.expect("created");
    let as_notepad_saves =
        post("\u{feff}{\r\n \"product_id\": \"7001\",\r\n \"user_id\": \"7\", \"quantity\": null}\r\n");
    assert_eq!(Reply::to(as_notepad_saves.header("idempotency-key", "\"1\"")).await.expect("ok").body, order.body);
    service.call(&format!("GET /orders/{}", order.order_id().to_lowercase()), Value::Null).await.expect("ok");
}

#[tokio::test]
async fn phps_empty_array_is_an_empty_object() {
    let shop = Shop::open().await;
    let lined = shop.sale(json!({"stock": 0, "limit_per_user": 1, "line": []})).await;
    let entry = lined.buy("ann", 1).await.expect("entered");
    lined.admin("PATCH", "", json!({"line": []})).await.expect("ok");
    lined.admin("PATCH", "", json!([])).await.expect("ok");
    assert_eq!(lined.cancel(&entry, json!([])).await.body["status"], "cancelled");

    let sale = shop.sale(json!({"stock": 1, "hold_seconds": 600})).await;
    assert_eq!(sale.confirm(&sale.buy("ann", 1).await, json!([])).await.body["status"], "confirmed");
    sale.service().call("POST /purchase", json!([])).await.expect_invalid("missing field `product_id`");
}

#[tokio::test]
async fn ids_stay_text() {
    let shop = Shop::open().await;
    let (service, id) = (&shop.services[0], r#"手机 {x}/"1\"\\"#);
    let path = "/products/%E6%89%8B%E6%9C%BA%20%7Bx%7D%2F%221%5C%22%5C%5C";
    assert_eq!(service.admin(&format!("PUT {path}"), json!({"stock": 2})).await.expect("created").body["id"], id);
    let order =
        service.call("POST /purchase", json!({"product_id": id, "user_id": "张三 {y}"})).await.expect("created").body;
    assert_eq!((&order["product_id"], &order["user_id"]), (&json!(id), &json!("张三 {y}")));
    assert_eq!(
        service.metric(r#"seckill_purchases_total{product="手机 {x}/\"1\\\"\\\\",outcome="created"}"#).await,
        Some(1.0)
    );
}

#[tokio::test]
async fn a_bad_purchase_names_its_field_and_changes_nothing() {
    let shop = Shop::open().await;
    let (sale, service) = (shop.sale(json!({"stock": 10})).await, &shop.services[0]);
    let bad_fields = [
        ("quantity", json!([-5, 0, 1.5, 1_000_001, "2", true])),
        ("user_id", json!(["", "x".repeat(129), "a\nb", "..", null, 1.5, {}])),
        ("product_id", json!([null, []])),
        ("idempotency_key", json!([""])),
        ("reference", json!(["\t"])),
        ("qty", json!([2])),
    ];
    for (field, values) in bad_fields {
        for value in values.as_array().unwrap() {
            let mut body = json!({"product_id": sale.id, "user_id": "ann"});
            body[field] = value.clone();
            service.call("POST /purchase", body).await.expect_invalid(field);
        }
    }
    service.call("POST /purchase", json!({"product_id": sale.id})).await.expect_invalid("user_id");
    service.call("POST /purchase", json!([sale.id, "ann", 1, null, null])).await.expect_invalid("JSON object");
    Reply::to(service.request("POST /purchase").body("{")).await.expect_invalid("not valid JSON");
    let keyed = json!({"product_id": sale.id, "user_id": "ann", "idempotency_key": "a"});
    Reply::to(service.request("POST /purchase").json(&keyed).header("idempotency-key", "b"))
        .await
        .expect_invalid("disagrees");
    sale.check_stock(json!({"available": 10})).await;
}

#[tokio::test]
async fn bad_settings_name_their_field_and_create_nothing() {
    let shop = Shop::open().await;
    let sale = Sale::named("never-made", &shop.services);
    let too_much = 1_000_000_000_001_u64;
    let cases = [
        ("stock", -1),
        ("stock", too_much as i64),
        ("segments", 0),
        ("segments", 257),
        ("batch", 1001),
        ("limit_per_user", 0),
        ("stok", 1),
    ];
    for (field, value) in cases {
        let mut settings = json!({"stock": 1});
        settings[field] = value.into();
        sale.admin("PUT", "", settings).await.expect_invalid(field);
    }
    sale.admin("PUT", "", json!({})).await.expect_invalid("stock");
    sale.admin("GET", "", Value::Null).await.expect("product_not_found");
}

#[tokio::test]
async fn every_error_is_a_problem_document() {
    let shop = Shop::open().await;
    let service = &shop.services[0];
    let cases = [
        (service.request("GET /nonsense"), 404, "not_found"),
        (service.request("GET /purchase"), 405, "method_not_allowed"),
        (service.request("GET /orders/nonsense"), 404, "order_not_found"),
        (service.request(&format!("GET /orders/{}", "A".repeat(32))), 404, "order_not_found"),
        (service.request("GET /products/%FF"), 400, "invalid_request"),
        (service.request("GET /products"), 401, "unauthorized"),
        (service.admin_request("DELETE /products/x?force=maybe"), 400, "invalid_request"),
        (service.request("POST /purchase").body(" ".repeat(16 * 1024 + 1)), 413, "body_too_large"),
    ];
    for (request, status, code) in cases {
        let reply = Reply::to(request).await.expect(code);
        assert_eq!((reply.status, &reply.body["status"]), (status, &json!(status)));
        assert_eq!(reply.headers["content-type"], "application/problem+json");
    }
}

#[tokio::test]
async fn admin_routes_need_the_token_and_so_do_buyers_unless_trusted() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &["--trust-user-id=false"]).await];
    let (sale, service) = (Sale::create(&services, json!({"stock": 5})).await, &services[0]);
    let order =
        service.admin("POST /purchase", json!({"product_id": sale.id, "user_id": "ann"})).await.expect("created");

    let product = |method: &str, part: &str| format!("{method} /products/{}{part}", sale.id);
    let guarded = [
        "POST /purchase".into(),
        format!("GET /orders/{}", order.order_id()),
        "GET /products".into(),
        product("PUT", ""),
        product("DELETE", "?force=true"),
        product("GET", "/segments"),
        product("GET", "/orders"),
        product("GET", "/audit"),
    ];
    for route in guarded {
        let body = json!({"product_id": sale.id, "user_id": "ann"});
        Reply::to(service.request(&route).json(&body)).await.expect("unauthorized");
        Reply::to(service.request(&route).json(&body).bearer_auth("wrong")).await.expect("unauthorized");
    }
    assert_eq!(service.call(&product("GET", ""), Value::Null).await.expect("ok").body["total"], 5);
}
