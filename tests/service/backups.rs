//! `seckill product backup` and `restore`.

use std::slice;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::recipe::{commands_in, run_in_a_shell};
use crate::harness::{Ran, Reply, Sale, Service, Terminal, cart, key_of, single_redis, until, variants};
use seckill::sandbox::RedisServer;

struct Site {
    redis: RedisServer,
    services: [Service; 1],
}

impl Site {
    async fn open() -> Self {
        let redis = single_redis().await;
        Self { services: [Service::start(&redis.url(), &[]).await], redis }
    }

    async fn run(&self, words: &str) -> Ran {
        Terminal::at(&self.services[0]).run(words).await
    }

    async fn back_up(&self, sale: &Sale<'_>) -> String {
        self.run(&format!("backup {}", sale.id)).await.printed()
    }

    async fn restore(&self, sale: &Sale<'_>, backup: impl AsRef<[u8]>, flags: &str) -> Ran {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, backup).unwrap();
        self.run(format!("restore {} --from {} {flags}", sale.id, file.path().display()).trim()).await
    }

    async fn lose(&self, sale: &Sale<'_>, key: &str) {
        self.redis.ask::<()>(&["DEL", &key_of(&sale.segments().await[0], key)]).await.unwrap();
        sale.until_halted().await;
    }
}

fn sorted(mut orders: Vec<Value>) -> Vec<Value> {
    orders.sort_by_key(|order| order["order_id"].to_string());
    orders
}

#[tokio::test]
async fn a_moved_sale_keeps_its_orders_keys_limits_holds_and_restocks() {
    let (old, new) = tokio::join!(Site::open(), Site::open());
    let settings =
        json!({"variants": variants(&[("s", 4), ("m", 4)]), "segments": 3, "hold_seconds": 600, "limit_per_user": 4});
    let sale = Sale::create(&old.services, settings).await;
    let first_cart =
        json!({"items": cart(&[("s", 4)])["items"], "idempotency_key": "k", "reference": "a \"cart\"\u{2028}"});
    let anns = sale.order("ann", first_cart.clone()).await.expect("created");
    sale.amend(&anns, cart(&[("s", 3), ("m", 1)])).await.expect("ok");
    sale.confirm(&anns, json!({"metadata": {"payment": "p\n1"}})).await.expect("ok");
    let bobs = sale.order("bob", cart(&[("m", 1)])).await.expect("created");
    let withdrawal = json!({"variant": "m", "quantity": -1, "idempotency_key": "broken"});
    sale.admin("POST", "/restock", withdrawal.clone()).await.expect("ok");
    let (backup, cursor) = (old.back_up(&sale).await, sale.read("/events").await["next"].take());

    // As an editor on Windows saves it.
    let report = new.restore(&sale, format!("\u{feff}{}\r\n", backup.replace('\n', "\r\n")), "--json").await.json();
    assert_eq!(report["added"], json!({"orders": 2, "changes": 2, "restocks": 1}));
    let moved = Sale::named(&sale.id, &new.services);
    assert_eq!(sorted(moved.orders().await), sorted(sale.orders().await));
    moved.check_stock(json!({"state": "paused", "total": 7, "held": 1, "sold": 4})).await;
    moved
        .admin("GET", &format!("/events?after={}", cursor.as_str().unwrap()), Value::Null)
        .await
        .expect("cursor_invalid");
    new.restore(&sale, &backup, "").await.failed(1, "not halted");

    new.run(&format!("resume {}", sale.id)).await.printed();
    assert_eq!(moved.order("ann", first_cart).await.expect("ok").order_id(), anns.order_id());
    moved.order("ann", cart(&[("s", 1)])).await.expect("limit_reached");
    assert_eq!(moved.admin("POST", "/restock", withdrawal).await.expect("ok").body["total"], 7);
    moved.confirm(&bobs, Value::Null).await.expect("ok");
    moved.order("cat", cart(&[("s", 1), ("m", 1)])).await.expect("created");
    moved.check_stock(json!({"available": 0})).await;
}

#[tokio::test]
async fn a_file_that_is_not_a_whole_backup_of_the_product_changes_nothing() {
    let (old, new) = tokio::join!(Site::open(), Site::open());
    let (sale, other) = (
        Sale::create(&old.services, json!({"stock": 9})).await,
        Sale::create(&old.services, json!({"stock": 9})).await,
    );
    for user in ["ann", "bob"] {
        sale.buy(user, 1).await.expect("created");
    }
    let backup = old.back_up(&sale).await;
    let without = |skipped| {
        backup.lines().enumerate().filter(|(at, _)| *at != skipped).map(|(_, it)| format!("{it}\n")).collect()
    };
    let export = sale.admin("GET", "/orders", Value::Null).await.text;
    let files: [(String, &str); 8] = [
        (String::new(), "is empty"),
        (backup[..backup.len() - 4].into(), "line 4: it is cut off"),
        (without(3), "cut off before its end"),
        (without(1), "has 1 of its 2 rows"),
        (backup.replace("\"ann\"", "\"ann\",\"quantity\":1"), "it is no line of a backup"),
        (backup.repeat(2), "comes once"),
        (old.back_up(&other).await, "is of product"),
        (export.repeat(20_000), "line 1: it is no line of a backup"),
    ];
    for (text, cause) in files {
        new.restore(&sale, text, "").await.failed(1, cause);
    }
    new.restore(&sale, backup.encode_utf16().flat_map(u16::to_le_bytes).chain([0xff]).collect::<Vec<u8>>(), "")
        .await
        .failed(1, "line 1");
    new.run(&format!("restore {}", sale.id)).await.failed(1, "--from");
    Sale::named(&sale.id, &new.services).admin("GET", "", Value::Null).await.expect("product_not_found");
    assert_eq!(new.redis.ask::<Vec<String>>(&["KEYS", "*:orders"]).await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn both_need_a_token_with_every_scope() {
    let (redis, tokens) = (single_redis().await, NamedTempFile::new().unwrap());
    std::fs::write(&tokens, "staff read,products the-token-of-the-staff").unwrap();
    let service = Service::start(&redis.url(), &["--admin-tokens", tokens.path().to_str().unwrap()]).await;
    let sale = Sale::create(slice::from_ref(&service), json!({"stock": 1})).await;
    for route in ["GET /products/ID/backup", "POST /products/ID/restore"] {
        let request = service.request(&route.replace("ID", &sale.id)).bearer_auth("the-token-of-the-staff");
        assert!(Reply::to(request).await.expect("forbidden").text.contains("`orders`"));
    }
}

#[tokio::test]
async fn what_is_left_in_redis_is_enough_unless_the_restocks_are_gone() {
    let site = Site::open().await;
    let sale = Sale::create(&site.services, json!({"stock": 10, "segments": 1, "hold_seconds": 600})).await;
    sale.restock(-8, "broken").await.expect("ok");
    sale.buy("ann", 1).await.expect("created");
    for key in ["users", "orders", "events", "holds", "stock"] {
        site.lose(&sale, key).await;
        site.run(&format!("restore {}", sale.id)).await.printed();
        sale.check_stock(json!({"total": 2, "held": 1})).await;
    }
    assert_eq!(site.redis.ask::<Vec<String>>(&["KEYS", "*:orders"]).await.unwrap().len(), 1);

    let whole = site.back_up(&sale).await;
    site.lose(&sale, "transfers").await;
    site.run(&format!("restore {}", sale.id)).await.failed(1, "1 restocks");
    site.restore(&sale, site.back_up(&sale).await, "").await.failed(1, "--accept-loss");
    site.restore(&sale, whole, "").await.printed();
    sale.check_stock(json!({"total": 2, "held": 1})).await;
}

#[tokio::test]
async fn where_two_histories_sold_the_same_units_the_total_rises() {
    let mut site = Site::open().await;
    let id = Sale::create(&site.services, json!({"stock": 2, "segments": 1})).await.id;
    let snapshot = site.redis.snapshot().unwrap();
    let sale = Sale::named(&id, &site.services);
    sale.buy("ann", 2).await.expect("created");
    let backup = site.back_up(&sale).await;
    site.services[0].instance.process.kill();
    site.redis.restart_from(&snapshot).await.unwrap();

    site.services = [Service::start(&site.redis.url(), &[]).await];
    let sale = Sale::named(&id, &site.services);
    sale.buy("bob", 1).await.expect("created");
    site.lose(&sale, "users").await;
    assert!(site.restore(&sale, backup, "").await.printed().contains("risen by 1"));
    sale.check_stock(json!({"total": 3, "sold": 3})).await;
}

#[tokio::test]
async fn a_restore_that_redis_forgets_is_made_again_from_the_era_before_it() {
    let mut site = Site::open().await;
    let sale = Sale::create(&site.services, json!({"stock": 10, "segments": 1})).await;
    sale.buy("ann", 4).await.expect("created");
    site.lose(&sale, "users").await;
    let (snapshot, id) = (site.redis.snapshot().unwrap(), sale.id);
    site.run(&format!("restore {id}")).await.printed();
    site.redis.restart_from(&snapshot).await.unwrap();

    let sale = Sale::named(&id, &site.services);
    sale.until_halted().await;
    site.run(&format!("restore {id} --accept-loss")).await.printed();
    sale.check_stock(json!({"sold": 4})).await;
}

#[tokio::test]
async fn an_absent_product_gets_the_orders_of_the_segments_that_outlived_its_record() {
    let mut site = Site::open().await;
    let sale = Sale::create(&site.services, json!({"stock": 10})).await;
    let backup = site.back_up(&sale).await;
    sale.buy("ann", 4).await.expect("created");
    let id = sale.id;
    site.services[0].instance.process.kill();
    site.redis.ask::<()>(&["DEL", "seckill:{catalog}:products", "seckill:{catalog}:creations"]).await.unwrap();

    site.services = [Service::start(&site.redis.url(), &[]).await];
    let sale = Sale::named(&id, &site.services);
    site.restore(&sale, &backup, "").await.printed();
    sale.check_stock(json!({"sold": 4})).await;

    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    site.restore(&sale, &backup, "").await.printed();
    sale.check_stock(json!({"sold": 0})).await;
}

#[tokio::test]
async fn the_recipe_moves_a_sale_as_it_is_written() {
    let (old, new) = tokio::join!(Site::open(), Site::open());
    let sale = Sale::named("sneaker", &old.services);
    sale.admin("PUT", "", json!({"stock": 5})).await.expect("created");
    sale.buy("ann", 2).await.expect("created");
    let (doc, folder) = (include_str!("../../docs/recovery.md"), tempfile::tempdir().unwrap());
    for command in commands_in(doc.split("## Moving a sale").nth(1).unwrap()) {
        let service = &(if command.contains("new.example") { &new } else { &old }).services[0];
        let command =
            format!("cd {}; {}", folder.path().display(), command.replace("https://new.example", &service.url()));
        run_in_a_shell(
            &command,
            &[("SECKILL_SERVER", &service.url()), ("SECKILL_ADMIN_TOKEN", &service.instance.admin_token)],
        )
        .await;
    }
    let moved = Sale::named("sneaker", &new.services);
    until("the sale to go on", || async { moved.buy("bob", 3).await.status == 201 }).await;
    moved.check_stock(json!({"available": 0})).await;
    sale.buy("bob", 1).await.expect("paused");
}

#[tokio::test]
async fn a_variant_whose_pools_no_source_knows_stops_a_restore() {
    let (old, new) = tokio::join!(Site::open(), Site::open());
    let uses = |id: &str| json!([{"id": id, "uses": {"hall": 1}}]);
    let sale =
        Sale::create(&old.services, json!({"pools": [{"id": "hall", "stock": 5}], "variants": uses("adult")})).await;
    sale.order("ann", cart(&[("adult", 5)])).await.expect("created");
    // As the sink's table would have it, had the variant been added after the backup.
    let backup = old.back_up(&sale).await.replace(r#""variant":"adult""#, r#""variant":"child""#);
    new.restore(&sale, backup, "").await.failed(1, "which pools the variant `child` used");
}
