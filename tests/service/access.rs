//! Admin tokens and their files, the admin address, what every answer has, and the log.

use std::slice;

use seckill::sandbox::RedisServer;
use serde_json::{Value, json};

use crate::harness::{BINARY, Program, Reply, Sale, Service, http_client, single_redis, until};

const TOKEN: &str = "hunter-0123456789";

async fn call_as(service: &Service, token: &str, route: &str, body: Value) -> Reply {
    Reply::to(
        service.request(route).bearer_auth(token).header("x-request-id", format!("by-{}", &token[..3])).json(&body),
    )
    .await
}

/// `seckill serve` with no setting but these, and its URL.
async fn plain_service(redis: &RedisServer, settings: &[(&str, &str)]) -> (Program, String) {
    let program = Program::start(BINARY, &["serve", "--redis", &redis.url(), "--listen", "127.0.0.1:0"], settings);
    program.says("Listening").await;
    let url = program.log().split_once("Listening on ").unwrap().1.lines().next().unwrap().to_owned();
    (program, url)
}

#[tokio::test]
async fn a_caller_on_loopback_is_a_stranger_and_is_told_the_ways_in() {
    let redis = single_redis().await;
    let (_service, url) = plain_service(&redis, &[("SECKILL_ADMIN_TOKEN", TOKEN)]).await;
    let purchase = http_client().post(url + "/purchase").json(&json!({"product_id": "p", "user_id": "ann"}));
    let told = Reply::to(purchase).await.expect("unauthorized").text;
    assert!(["JWT", "admin token", "--trust-user-id"].iter().all(|way| told.contains(way)), "{told}");
}

#[tokio::test]
async fn a_file_of_tokens_that_is_saved_badly_locks_nobody_out_and_an_emptied_one_revokes_all() {
    let (redis, file) = (single_redis().await, tempfile::NamedTempFile::new().unwrap());
    let (path, line) = (file.path().to_str().unwrap(), format!("ann read {TOKEN}\r\n"));
    let as_powershell_saves = format!("\u{feff}{line}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    std::fs::write(path, &as_powershell_saves).unwrap();
    let (service, url) = plain_service(&redis, &[("SECKILL_ADMIN_TOKENS", path)]).await;
    let lists = async || Reply::to(http_client().get(format!("{url}/products")).bearer_auth(TOKEN)).await.status;
    let latin_1 = [b"# B\xfcro\r\n", line.as_bytes()].concat();
    for (bytes, cause) in
        [(Some(&latin_1[..]), "not UTF-8"), (Some(&as_powershell_saves[2..]), "line 1"), (None, "No such")]
    {
        bytes.map_or_else(|| std::fs::remove_file(path), |bytes| std::fs::write(path, bytes)).unwrap();
        assert!(Service::refusal(&redis.url(), &["--admin-tokens", path]).await.contains(cause), "{cause}");
        service.says(cause).await;
        assert_eq!(lists().await, 200, "{cause}");
    }
    std::fs::write(path, "# nobody\n").unwrap();
    assert!(Service::refusal(&redis.url(), &["--admin-tokens", path]).await.contains("no token"));
    until("the revocation", || async { lists().await == 401 }).await;
}

#[tokio::test]
async fn an_admin_route_refuses_an_unknown_query_parameter_and_does_nothing() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let (sale, service) = (Sale::create(&services, json!({"stock": 5})).await, &services[0]);
    let spec = service.call("GET /openapi.json", Value::Null).await.body;
    let mut routes = Vec::new();
    for (path, operations) in spec["paths"].as_object().unwrap() {
        let for_admins =
            operations.as_object().unwrap().iter().filter(|(_, it)| it["security"] == json!([{"admin": []}]));
        let path = path.replace("{id}", &sale.id).replace(['{', '}'], "");
        routes.extend(for_admins.map(|(method, _)| format!("{} {path}?dry_run=true", method.to_uppercase())));
    }
    assert!(routes.len() >= 10);
    for route in routes {
        service.admin(&route, json!({"paused": true})).await.expect_invalid("unknown query parameter `dry_run`");
        service.call(&route, Value::Null).await.expect("unauthorized");
    }
    service.admin("GET /products?limit=1&status=open", Value::Null).await.expect_invalid("after, limit");
    // A page may add a parameter of its own, to get past a cache.
    let product = service.call(&format!("GET /products/{}?_=1", sale.id), Value::Null).await.expect("ok");
    assert_eq!(product.body["state"], "open");
}

#[tokio::test]
async fn no_answer_of_the_api_may_be_cached() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let product = format!("GET /products/{}", Sale::create(&services, json!({"stock": 5})).await.id);
    for route in
        [&product, &format!("{product}/orders"), "GET /orders/x", "GET /nowhere", "GET /products/p/me?user_id=ann"]
    {
        assert_eq!(services[0].admin(route, Value::Null).await.headers["cache-control"], "no-store", "{route}");
    }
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
        ("GET /metrics".into(), json!({}), "ann"),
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
    Reply::to(http_client().get(format!("{inside}/metrics"))).await.expect("ok");
    Reply::to(http_client().get(format!("{inside}/products"))).await.expect("unauthorized");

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
async fn secrets_can_come_from_files_and_no_help_shows_them() {
    let (redis, file) = (single_redis().await, tempfile::NamedTempFile::new().unwrap());
    let environment = [("SECKILL_ADMIN_TOKEN_FILE", file.path().to_str().unwrap())];
    let as_powershell_saves = format!("\u{feff}{TOKEN}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{TOKEN}\r\n").into_bytes(), as_powershell_saves] {
        std::fs::write(&file, bytes).unwrap();
        let (_service, url) = plain_service(&redis, &environment).await;
        Reply::to(http_client().get(url + "/products").bearer_auth(TOKEN)).await.expect("ok");
    }
    std::fs::write(&file, b"hunter\xfc").unwrap();
    let mut refusing = Program::start(BINARY, &["serve", "--redis", &redis.url()], &environment);
    assert!(refusing.exit_status().await == Some(2) && refusing.log().contains("TOKEN_FILE: it is not UTF-8"));

    std::fs::write(&file, format!("\u{feff}{}\n", redis.url())).unwrap();
    let environment = [("SECKILL_REDIS_FILE", file.path().to_str().unwrap()), ("SECKILL_ADMIN_TOKEN", TOKEN)];
    Program::start(BINARY, &["serve", "--listen", "127.0.0.1:0"], &environment).says("Listening").await;

    let names = ["REDIS", "ADMIN_TOKEN", "JWT_SECRET", "JWT_JWKS", "POSTGRES", "WEBHOOK", "WEBHOOK_SECRET", "SERVER"];
    let names = names.map(|name| format!("SECKILL_{name}"));
    let secrets: Vec<_> = names.iter().map(|name| (name.as_str(), "hunter2")).collect();
    for words in ["serve --help", "sink --help", "demo --help", "order --help", "serve", "sink", "product list"] {
        let mut program = Program::start(BINARY, &words.split(' ').collect::<Vec<_>>(), &secrets);
        assert!(program.exit_status().await.is_some() && !program.log().contains("hunter"), "{}", program.log());
    }
}
