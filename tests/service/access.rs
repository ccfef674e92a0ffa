//! Scoped admin tokens, the admin address, request ids, the log, and where keys come from. Tokens and
//! key sets of an independent library are in `tests/ecosystem/test_sign_in.py`.

use std::slice;
use std::sync::Arc;

use axum::response::IntoResponse;
use data_encoding::BASE64URL_NOPAD;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use rcgen::{KeyPair, PublicKeyData};
use serde_json::{Value, json};

use crate::harness::{BINARY, Endpoint, Program, Reply, Sale, Service, http_client, single_redis, until};

async fn call_as(service: &Service, token: &str, route: &str, body: Value) -> Reply {
    Reply::to(
        service.request(route).bearer_auth(token).header("x-request-id", format!("by-{}", &token[..3])).json(&body),
    )
    .await
}

fn signed_by(key: &KeyPair, algorithm: Algorithm, kid: &str) -> String {
    let (header, key) = (Header { kid: Some(kid.into()), ..Header::new(algorithm) }, key.serialize_pem());
    let claims = json!({"sub": "ann", "exp": 4_000_000_000_u64});
    jsonwebtoken::encode(&header, &claims, &EncodingKey::from_ec_pem(key.as_bytes()).unwrap()).unwrap()
}

fn key_set(key: &KeyPair, kid: &str) -> Option<String> {
    let [x, y] = [1..33, 33..65].map(|part| BASE64URL_NOPAD.encode(&key.der_bytes()[part]));
    Some(json!({"keys": [{"kty": "EC", "crv": "P-256", "kid": kid, "x": x, "y": y}]}).to_string())
}

#[tokio::test]
async fn a_token_does_what_its_scopes_allow_is_named_in_the_log_and_can_be_revoked() {
    let (redis, file) = (single_redis().await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(
        &file,
        "ann read ann-hunter-0123456789\nbob orders bob-hunter-0123456789\ncat products cat-hunter-0123456789\n",
    )
    .unwrap();
    let flags = ["--admin-tokens", file.path().to_str().unwrap(), "--log-format", "json", "--user-rate", "2"];
    let service = Service::start(&redis.url(), &flags).await;
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 5, "hold_seconds": 600})).await;
    let (product, order) =
        (format!("/products/{}", sale.id), format!("/orders/{}", sale.buy("dan", 1).await.order_id()));
    for (route, body, allowed) in [
        (format!("GET {product}/audit"), json!({}), "ann"),
        (format!("GET {order}"), json!({}), "ann bob"),
        ("POST /purchase".into(), json!({"product_id": sale.id, "user_id": "eve"}), "bob"),
        (format!("PATCH {order}"), json!({"metadata": {"a": "b"}}), "bob"),
        (format!("PATCH {order}"), json!({"quantity": 2}), "bob"),
        (format!("POST {order}/confirm"), json!({}), "bob"),
        (format!("POST {order}/cancel"), json!({"refund": true}), "bob"),
        (format!("PATCH {product}"), json!({"paused": true}), "cat"),
        (format!("DELETE {product}?force=true"), json!({}), "cat"),
    ] {
        for name in ["ann", "bob", "cat"] {
            let status = call_as(&service, &format!("{name}-hunter-0123456789"), &route, body.clone()).await.status;
            assert!(if allowed.contains(name) { status < 300 } else { status == 403 }, "{name}, {route}: {status}");
        }
    }
    let log = service.instance.process.log();
    let lines = log.lines().filter(|line| !line.starts_with("Listening")).map(|it| serde_json::from_str(it).unwrap());
    let writes: Vec<Value> = lines.filter(|line: &Value| line["message"] == "admin write").collect();
    let last = ["admin", "request_id", "request", "status"].map(|name| writes[writes.len() - 1][name].clone());
    assert_eq!(json!(last), json!(["cat", "by-cat", format!("DELETE {product}?force=true"), 204]));
    assert!(writes.len() == 1 + 6 * 3 && writes[0]["admin"] == "admin", "{log}");

    // The mistake on one line keeps neither the other from working, nor the removed one alive.
    std::fs::write(&file, "bob read bob-hunter-0123456789\ncat cat-hunter-0123456789\n").unwrap();
    let lists = async |token| call_as(&service, token, "GET /products", json!({})).await.status;
    until("the change", || async { lists("bob-hunter-0123456789").await == 200 }).await;
    assert_eq!([lists("ann-hunter-0123456789").await, lists("cat-hunter-0123456789").await], [401; 2]);
    let refusal = Service::refusal(&redis.url(), &flags).await;
    assert!(refusal.contains("line 2") && !(refusal + &service.instance.process.log()).contains("hunter"));
}

#[tokio::test]
async fn with_an_admin_address_the_public_one_knows_no_admins() {
    let redis = single_redis().await;
    let service = Service::start(&redis.url(), &["--admin-listen", "127.0.0.1:0"]).await;
    let log = service.instance.process.log();
    let inside = log.split_once("Admins at ").unwrap().1.lines().next().unwrap();
    let ask_inside = |method, path: &str, body: Value| {
        let request = http_client().request(method, format!("{inside}{path}"));
        Reply::to(request.bearer_auth(&service.instance.admin_token).json(&body))
    };
    ask_inside(reqwest::Method::PUT, "/products/p", json!({"stock": 5})).await.expect("created");
    let order = format!("/orders/{}", Sale::named("p", slice::from_ref(&service)).buy("ann", 1).await.order_id());
    ask_inside(reqwest::Method::PATCH, &order, json!({"metadata": {"note": "private"}})).await.expect("ok");
    ask_inside(reqwest::Method::GET, "/metrics", json!({})).await.expect("ok");

    for route in ["GET /metrics", "GET /products", "DELETE /products/p", &format!("POST {order}/confirm")] {
        service.admin(route, json!({})).await.expect("not_found");
    }
    service.admin(&format!("POST {order}/cancel"), json!({"refund": true})).await.expect("forbidden");
    service.admin(&format!("PATCH {order}"), json!({"quantity": 2})).await.expect("forbidden");
    assert!(!service.admin(&format!("GET {order}"), Value::Null).await.expect("ok").text.contains("private"));
}

#[tokio::test]
async fn every_answer_has_a_request_id_which_is_the_callers_if_that_is_usable() {
    let redis = single_redis().await;
    let service = Service::start(&redis.url(), &[]).await;
    for (route, sent, is_kept) in [
        ("GET /healthz", "a".repeat(128), true),
        ("GET /nowhere", "{\"x\"}".into(), true),
        ("PUT /purchase", "a".repeat(129), false),
        ("GET /", "two words".into(), false),
    ] {
        let id = Reply::to(service.request(route).header("x-request-id", &sent)).await.headers["x-request-id"].clone();
        assert!((id == sent) == is_kept && !id.is_empty(), "{route}: {id:?}");
    }
}

#[tokio::test]
async fn every_key_of_a_pem_file_is_used_and_one_that_cannot_be_is_refused() {
    let (redis, file) = (single_redis().await, tempfile::NamedTempFile::new().unwrap());
    let kinds = [
        &rcgen::PKCS_ECDSA_P256_SHA256,
        &rcgen::PKCS_ECDSA_P256_SHA256,
        &rcgen::PKCS_ECDSA_P384_SHA384,
        &rcgen::PKCS_ED25519,
    ];
    let keys = kinds.map(|kind| KeyPair::generate_for(kind).unwrap());
    let flags = ["--jwt-public-key", file.path().to_str().unwrap()];
    std::fs::write(&file, keys.iter().map(KeyPair::public_key_pem).collect::<String>()).unwrap();
    assert!(Service::refusal(&redis.url(), &flags).await.contains("key number 4"));

    std::fs::write(&file, keys[..3].iter().map(KeyPair::public_key_pem).collect::<String>()).unwrap();
    let service = Service::start(&redis.url(), &flags).await;
    let body = json!({"product_id": Sale::create(slice::from_ref(&service), json!({"stock": 5})).await.id});
    for (key, algorithm) in keys.iter().zip([Algorithm::ES256, Algorithm::ES256, Algorithm::ES384]) {
        call_as(&service, &signed_by(key, algorithm, "any"), "POST /purchase", body.clone()).await.expect("created");
    }
}

#[tokio::test]
async fn known_keys_outlast_a_provider_that_hangs_and_a_withdrawn_one_stops_working() {
    let redis = single_redis().await;
    let [old, new] = [(); 2].map(|()| KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap());
    let document = Arc::new(Mutex::new(Some("x".repeat(300_000))));
    let served = Arc::clone(&document);
    let provider = Endpoint::start(move |_| served.lock().clone().map(IntoResponse::into_response)).await;
    let service = Service::start(&redis.url(), &["--jwt-jwks", &provider.url]).await;
    let body = json!({"product_id": Sale::create(slice::from_ref(&service), json!({"stock": 9_999})).await.id});
    let buy = async |token: &str| call_as(&service, token, "POST /purchase", body.clone()).await;
    let (of_old, of_new) = (signed_by(&old, Algorithm::ES256, "old"), signed_by(&new, Algorithm::ES256, "new"));
    buy(&of_old).await.expect("unavailable");
    *document.lock() = key_set(&old, "old");
    until("the first keys", || async { buy(&of_old).await.status == 201 }).await;

    *document.lock() = None;
    until("a third read", || async { buy(&of_new).await.status == 401 && provider.requests().len() == 3 }).await;
    buy(&signed_by(&old, Algorithm::ES256, "old")).await.expect("created");
    *document.lock() = key_set(&new, "new");
    until("the new key", || async { buy(&of_new).await.status == 201 }).await;
    buy(&of_old).await.expect("unauthorized");
    let log = service.instance.process.log();
    assert!(log.contains("over 262144 bytes") && log.contains("no answer") && !log.contains("hunter"), "{log}");
    assert!(provider.requests().len() <= 5);
}

#[tokio::test]
async fn secrets_can_come_from_files_and_no_help_shows_them() {
    let (redis, file) = (single_redis().await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, redis.url() + "\n").unwrap();
    let environment =
        [("SECKILL_REDIS_FILE", file.path().to_str().unwrap()), ("SECKILL_ADMIN_TOKEN", "0123456789abcdef")];
    Program::start(BINARY, &["serve", "--listen", "127.0.0.1:0"], &environment).says("Listening").await;

    let names = ["REDIS", "ADMIN_TOKEN", "JWT_SECRET", "JWT_JWKS", "POSTGRES", "WEBHOOK", "WEBHOOK_SECRET", "SERVER"];
    let names = names.map(|name| format!("SECKILL_{name}"));
    let secrets: Vec<_> = names.iter().map(|name| (name.as_str(), "hunter2")).collect();
    for words in ["serve --help", "sink --help", "demo --help", "order --help", "serve", "sink", "product list"] {
        let mut program = Program::start(BINARY, &words.split(' ').collect::<Vec<_>>(), &secrets);
        assert!(program.exit_status().await.is_some() && !program.log().contains("hunter"), "{}", program.log());
    }
}
