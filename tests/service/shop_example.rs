use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{BINARY, Program, Reply, Sale, Shop, http_client, in_seconds, until};
use seckill::sandbox::Proxy;

/// `examples/shop`, which reaches the service through a proxy that can lose a reply.
struct Example {
    program: Program,
    url: String,
}

impl Example {
    async fn start(shop: &Shop, sale: &Sale<'_>, proxy: &Proxy, folder: &TempDir) -> Self {
        Self::with_webhook_secret("", shop, sale, proxy, folder).await
    }

    async fn with_webhook_secret(secret: &str, shop: &Shop, sale: &Sale<'_>, proxy: &Proxy, folder: &TempDir) -> Self {
        let binary = Path::new(BINARY).with_file_name("examples").join("shop");
        assert!(binary.exists(), "`cargo test --test` builds no example, so run `cargo build --example shop` first");
        let (server, cursor_file) = (format!("http://127.0.0.1:{}", proxy.port), folder.path().join("cursor"));
        let environment = [
            ("SECKILL_SERVER", server.as_str()),
            ("SECKILL_ADMIN_TOKEN", &shop.services[0].instance.admin_token),
            ("SHOP_PRODUCT", &sale.id),
            ("SHOP_PAYMENT_SECRET", "s3cret"),
            ("SHOP_WEBHOOK_SECRET", secret),
            ("SHOP_LISTEN", "127.0.0.1:0"),
            ("SHOP_CURSOR_FILE", cursor_file.to_str().unwrap()),
        ];
        let program = Program::start(binary, &[], &environment);
        program.says("\n").await;
        let url = program.log().lines().next().unwrap().strip_prefix("Listening on ").unwrap().to_owned();
        Self { program, url }
    }

    async fn checkout(&self, user: &str) -> Reply {
        self.post("checkout", json!({"user_id": user, "cart_id": format!("{user}'s cart")})).await
    }

    async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(http_client().post(format!("{}/{path}", self.url)).header("payment-secret", "s3cret").json(&body))
            .await
    }

    async fn pay(&self, order: &Reply, secret: &str) -> Reply {
        let request = http_client().post(format!("{}/payment", self.url)).header("payment-secret", secret);
        Reply::to(request.json(&paid(order, "pi_1"))).await
    }
}

fn paid(order: &Reply, payment: &str) -> Value {
    json!({"order_id": order.order_id(), "status": "paid", "version": order.body["version"], "payment_id": payment})
}

#[tokio::test]
async fn the_example_keeps_one_payment_of_two_and_follows_what_becomes_of_it() {
    let (shop, folder) = (Shop::open().await, tempfile::tempdir().unwrap());
    let sale = shop.sale(json!({"stock": 2, "hold_seconds": 900})).await;
    let proxy = Proxy::start(shop.services[0].instance.address.port()).await.unwrap();
    let example = Example::start(&shop, &sale, &proxy, &folder).await;
    let (anns, bobs) = (example.checkout("ann").await, example.checkout("bob").await);
    let tell = async |order: &Reply, mut news: Value| {
        news["order_id"] = json!(order.order_id());
        example.post("payment", news).await.expect("ok").body["payment"].take()
    };

    tell(&anns, json!({"status": "pending", "until": in_seconds(3_600)})).await;
    assert_eq!(sale.look_up(&anns).await.body["version"], 2);
    for (payment, advice) in [("pi_1", "keep"), ("pi_2", "refund"), ("pi_1", "keep")] {
        assert_eq!(tell(&anns, paid(&anns, payment)).await, advice);
    }
    tell(&anns, json!({"status": "refunded", "payment_id": "pi_2"})).await;
    for order in [&anns, &bobs] {
        tell(order, json!({"status": "abandoned"})).await;
    }
    sale.check_stock(json!({"held": 0, "sold": 1})).await;
    tell(&anns, json!({"status": "refunded", "payment_id": "pi_1"})).await;
    sale.check_stock(json!({"available": 2})).await;
}

#[tokio::test]
async fn the_example_buys_once_despite_a_lost_answer_and_ships_what_is_paid() {
    let (shop, folder) = (Shop::open().await, tempfile::tempdir().unwrap());
    let sale = shop.sale(json!({"stock": 2, "hold_seconds": 900})).await;
    let proxy = Proxy::start(shop.services[0].instance.address.port()).await.unwrap();
    let example = Example::start(&shop, &sale, &proxy, &folder).await;

    proxy.lose_reply_to("POST /purchase");
    let anns = example.checkout("ann").await.expect("ok");
    assert!(proxy.has_lost_it());
    assert_eq!(example.checkout("ann").await.order_id(), anns.order_id());
    let bobs = example.checkout("bob").await.expect("ok");
    example.checkout("cy").await.expect("sold_out");

    example.pay(&anns, "guess").await.expect("unauthorized");
    sale.check_stock(json!({"held": 2, "sold": 0})).await;
    assert_eq!(example.pay(&anns, "s3cret").await.body["payment"], "keep");
    example.program.says("ship ann's cart").await;

    let end = sale.read("/events").await["next"].clone();
    let saved = || std::fs::read_to_string(folder.path().join("cursor")).map_or(Value::Null, Value::from);
    until("the cursor to be saved", || async { saved() == end }).await;
    drop(example);
    let example = Example::start(&shop, &sale, &proxy, &folder).await;
    example.pay(&bobs, "s3cret").await.expect("ok");
    example.program.says("ship bob's cart").await;
    assert!(!example.program.log().contains("ann's cart"));
    sale.check_stock(json!({"held": 0, "sold": 2})).await;
}

#[tokio::test]
async fn the_example_revives_a_late_payment_and_refunds_one_whose_unit_is_gone() {
    let (shop, folder) = (Shop::open().await, tempfile::tempdir().unwrap());
    let sale = shop.sale(json!({"stock": 1, "segments": 1, "hold_seconds": 1})).await;
    let proxy = Proxy::start(shop.services[0].instance.address.port()).await.unwrap();
    let example = Example::start(&shop, &sale, &proxy, &folder).await;

    let anns = example.checkout("ann").await.expect("ok");
    example.program.says("drop ann's cart").await;
    until("the unit to be on sale again", || async { example.checkout("bob").await.status == 200 }).await;
    example.program.says("drop bob's cart").await;

    assert_eq!(example.pay(&example.checkout("bob").await, "s3cret").await.body["payment"], "keep");
    assert_eq!(example.pay(&anns, "s3cret").await.body["payment"], "refund");
    example.program.says("ship bob's cart").await;
    sale.check_stock(json!({"sold": 1})).await;
}

#[tokio::test]
async fn the_example_sells_sizes_and_swaps_one_for_its_owner_until_it_is_paid() {
    let (shop, folder) = (Shop::open().await, tempfile::tempdir().unwrap());
    let sizes = json!([{"id": "42", "stock": 1}, {"id": "43", "stock": 1}, {"id": "44", "stock": 0}]);
    let sale = shop.sale(json!({"variants": sizes, "hold_seconds": 900})).await;
    let proxy = Proxy::start(shop.services[0].instance.address.port()).await.unwrap();
    let example = Example::start(&shop, &sale, &proxy, &folder).await;

    let order = example.post("checkout", json!({"user_id": "ann", "cart_id": "c", "size": "42"})).await.expect("ok");
    let swap = |user, size| example.post("swap", json!({"user_id": user, "order_id": order.order_id(), "size": size}));
    swap("bob", "43").await.expect("forbidden");
    swap("ann", "44").await.expect("sold_out");
    let swapped = swap("ann", "43").await.expect("ok");
    assert_eq!(example.post("payment", paid(&order, "pi_0")).await.body["payment"], "refund");
    assert_eq!(example.post("payment", paid(&swapped, "pi_1")).await.body["payment"], "keep");
    swap("ann", "42").await.expect("forbidden");
    example.program.says("ship c, 1 of size 43").await;
    assert_eq!(sale.orders().await[0]["metadata"], json!({"payment": "pi_1"}));
}

#[tokio::test]
async fn the_example_follows_a_line_and_refunds_a_late_payment_for_a_unit_that_is_owed_to_it() {
    let (shop, folder) = (Shop::open().await, tempfile::tempdir().unwrap());
    let sale = shop.sale(json!({"stock": 1, "limit_per_user": 1, "hold_seconds": 1, "line": {}})).await;
    let proxy = Proxy::start(shop.services[0].instance.address.port()).await.unwrap();
    let example = Example::start(&shop, &sale, &proxy, &folder).await;

    let anns = example.checkout("ann").await.expect("ok");
    assert_eq!(anns.body["status"], "waiting");
    example.program.says("drop ann's cart").await;
    sale.admin("PATCH", "", json!({"hold_seconds": 900})).await.expect("ok");
    for user in ["bob", "cy"] {
        example.checkout(user).await.expect("ok");
    }
    example.program.says("await payment for bob's cart").await;
    assert_eq!(example.pay(&anns, "s3cret").await.body["payment"], "refund");
}

#[tokio::test]
async fn the_example_takes_webhooks_that_are_signed_with_its_secret() {
    let (shop, folder) = (Shop::on_its_own().await, tempfile::tempdir().unwrap());
    let sale = shop.sale(json!({"stock": 1, "hold_seconds": 900})).await;
    let proxy = Proxy::start(shop.services[0].instance.address.port()).await.unwrap();
    let example =
        Example::with_webhook_secret("whsec_dGhlIG5ldyBzZWNyZXQsIG9mIDI0IGJ5dGVz", &shop, &sale, &proxy, &folder).await;
    let flags = ["sink", "--redis", &shop.cluster.urls(), "--webhook", &format!("{}/webhook", example.url)];
    let sink = Program::start(
        BINARY,
        &flags,
        &[(
            "SECKILL_WEBHOOK_SECRET",
            "whsec_dGhlIG9sZCBzZWNyZXQsIG9mIDI0IGJ5dGVz,whsec_dGhlIG5ldyBzZWNyZXQsIG9mIDI0IGJ5dGVz",
        )],
    );
    sink.says("posting events").await;

    example.pay(&example.checkout("webhook-user").await, "s3cret").await.expect("ok");
    example.program.says("ship webhook-user's cart").await;
    assert_eq!(example.post("webhook", json!({"type": "order.confirmed"})).await.status, 401);
}
