//! JWTs, other sites' pages, and the rate limit.

use futures_util::future::join_all;
use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use serde_json::{Value, json};

use crate::harness::{Reply, Sale, Service, single_redis};

const SECRET: &str = "a secret of thirty-two characters";

fn token(secret: &[u8], claims: &Value) -> String {
    jsonwebtoken::encode(&Header::default(), claims, &EncodingKey::from_secret(secret).unwrap()).unwrap()
}

async fn call_as(service: &Service, token: &str, route: &str, body: Value) -> Reply {
    Reply::to(service.request(route).bearer_auth(token).json(&body)).await
}

#[tokio::test]
async fn a_token_that_was_verified_before_still_expires() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &["--jwt-secret", SECRET]).await];
    let route = format!("GET /products/{}/users/ann/orders", Sale::create(&services, json!({"stock": 1})).await.id);
    let end = get_current_timestamp() + 3;
    let ann = token(SECRET.as_bytes(), &json!({"sub": "ann", "exp": end}));
    call_as(&services[0], &ann, &route, json!({})).await.expect("ok");
    crate::harness::until("its end", || async { get_current_timestamp() > end }).await;
    assert!(call_as(&services[0], &ann, &route, json!({})).await.expect("unauthorized").text.contains("expired"));
}

#[tokio::test]
async fn with_a_jwt_a_buyer_acts_only_as_themselves() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &["--jwt-secret", SECRET]).await];
    let (sale, service) = (Sale::create(&services, json!({"stock": 5, "hold_seconds": 600})).await, &services[0]);
    let (now, secret) = (get_current_timestamp(), SECRET.as_bytes());
    let [ann, bob] = [json!("ann"), json!(42)].map(|user| token(secret, &json!({"sub": user, "exp": now + 600})));

    sale.buy("ann", 1).await.expect("unauthorized");
    let refused = [
        (token(b"another secret of thirty-two bytes", &json!({"sub": "ann", "exp": now + 600})), "signature"),
        (token(secret, &json!({"sub": "ann", "exp": now - 2})), "expired"),
        (token(secret, &json!({"sub": "ann"})), "exp"),
        (token(secret, &json!({"exp": now + 600})), "sub"),
    ];
    for (token, cause) in refused {
        let reply = call_as(service, &token, "POST /purchase", json!({"product_id": sale.id})).await;
        assert!(reply.expect("unauthorized").text.contains(cause), "{cause}");
    }

    let order = call_as(service, &ann, "POST /purchase", json!({"product_id": sale.id})).await.expect("created");
    let path = format!("/orders/{}", order.order_id());
    let forbidden = [
        (&bob, "POST /purchase".into(), json!({"product_id": sale.id, "user_id": "ann"})),
        (&bob, format!("GET {path}"), json!({})),
        (&bob, format!("GET /products/{}/users/ann/orders", sale.id), json!({})),
        (&bob, format!("POST {path}/cancel"), json!({})),
        (&ann, format!("POST {path}/cancel"), json!({"refund": true})),
        (&ann, format!("POST {path}/confirm"), json!({})),
    ];
    for (token, route, body) in forbidden {
        call_as(service, token, &route, body).await.expect("forbidden");
    }
    call_as(service, &bob, "POST /purchase", json!({"product_id": sale.id, "user_id": "42"})).await.expect("created");
    call_as(service, &ann, &format!("POST {path}/cancel"), json!({})).await.expect("ok");
    sale.check_stock(json!({"held": 1, "sold": 0})).await;
}

#[tokio::test]
async fn a_public_key_takes_only_its_own_algorithm_and_audience() {
    let redis = single_redis().await;
    for algorithm in ["rs256", "es256"] {
        // Each token is ann's, for the audience `shop`, until the year 2200.
        let file = |kind: &str| format!("{}/tests/service/data/{algorithm}.{kind}", env!("CARGO_MANIFEST_DIR"));
        let (key, signed) = (file("pem"), std::fs::read_to_string(file("jwt")).unwrap());
        let claims = json!({"sub": "ann", "aud": "shop", "exp": get_current_timestamp() + 600});
        let keyed_with_the_public_key = token(&std::fs::read(&key).unwrap(), &claims);
        for (audience, outcome) in [("shop", "created"), ("bank", "unauthorized")] {
            let services =
                [Service::start(&redis.url(), &["--jwt-public-key", &key, "--jwt-audience", audience]).await];
            let body = json!({"product_id": Sale::create(&services, json!({"stock": 5})).await.id});
            call_as(&services[0], signed.trim(), "POST /purchase", body.clone()).await.expect(outcome);
            call_as(&services[0], &keyed_with_the_public_key, "POST /purchase", body).await.expect("unauthorized");
        }
    }
}

#[tokio::test]
async fn only_our_own_page_and_the_named_origins_may_write() {
    let redis = single_redis().await;
    let origins = "https://Shop.example/, https://m.example,capacitor://localhost";
    let services = [Service::start(&redis.url(), &["--cors-origin", origins]).await];
    let (sale, service) = (Sale::create(&services, json!({"stock": 5})).await, &services[0]);
    let buy_from = |origin: &str| {
        Reply::to(
            service
                .request("POST /purchase")
                .header("origin", origin)
                .json(&json!({"product_id": sale.id, "user_id": "ann"})),
        )
    };
    assert_eq!(
        buy_from("https://shop.example").await.expect("created").headers["access-control-allow-origin"],
        "https://shop.example"
    );
    buy_from("capacitor://localhost").await.expect("created");
    buy_from(&service.url()).await.expect("created");
    for origin in ["https://other.example", "ionic://localhost", "null"] {
        assert!(!buy_from(origin).await.expect("forbidden").headers.contains_key("access-control-allow-origin"));
    }

    let preflight = service.request("OPTIONS /purchase").header("origin", "https://m.example");
    let preflight = preflight.header("access-control-request-headers", "idempotency-key,traceparent");
    let allowed = Reply::to(preflight.header("access-control-request-method", "POST")).await.expect("ok").headers;
    assert_eq!(allowed["access-control-allow-headers"], "idempotency-key,traceparent");
    let delete = service.admin_request(&format!("DELETE /products/{}?force=true", sale.id));
    Reply::to(delete.header("origin", "https://shop.example")).await.expect("forbidden");
    sale.check_stock(json!({"sold": 3})).await;
}

#[tokio::test]
async fn one_noisy_user_is_slowed_and_others_are_not() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &["--user-rate", "2"]).await];
    let sale = Sale::create(&services, json!({"stock": 500})).await;
    let noisy = join_all((0..40).map(|_| sale.buy("bot", 1))).await;
    let (slowed, served): (Vec<_>, Vec<_>) = noisy.iter().partition(|reply| reply.outcome() == "rate_limited");
    assert!(served.len() >= 2 && slowed[0].status == 429 && slowed[0].headers.contains_key("retry-after"));
    join_all((0..20).map(async |user| sale.buy(user, 1).await.expect("created"))).await;
    sale.check_stock(json!({"sold": served.len() + 20})).await;
}

#[tokio::test]
async fn the_spec_names_only_routes_that_exist_and_every_error() {
    let redis = single_redis().await;
    let service = Service::start(&redis.url(), &[]).await;
    let spec = service.call("GET /openapi.json", Value::Null).await.expect("ok").body;
    for (path, operations) in spec["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let route = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            let reply = service.admin(&route, Value::Null).await;
            assert!(!matches!(reply.outcome(), "not_found" | "method_not_allowed"), "{route}");
        }
    }
    for code in spec["components"]["schemas"]["Code"]["enum"].as_array().unwrap() {
        assert!(spec["paths"].to_string().contains(code.as_str().unwrap()), "{code}");
    }
}
