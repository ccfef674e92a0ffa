//! Searches, reports and pruning.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Sale, Service, Shop, Terminal, cart, in_seconds, key_of, until, variants};

/// The ids in every page of a search.
async fn find(service: &Service, query: &str) -> Vec<String> {
    let (mut found, mut after) = (Vec::new(), String::new());
    loop {
        let page = service.admin(&format!("GET /orders?{query}&after={after}"), Value::Null).await.expect("ok").body;
        found.extend(page["orders"].as_array().unwrap().iter().map(|it| it["order_id"].as_str().unwrap().to_owned()));
        let Some(next) = page["next"].as_str() else { return found };
        after = next.into();
    }
}

#[tokio::test]
async fn a_search_gives_each_order_once_and_the_newest_product_first() {
    let shop = Shop::on_its_own().await;
    let (older, newer) =
        (shop.sale(json!({"stock": 999})).await, shop.sale(json!({"stock": 9, "hold_seconds": 600})).await);
    let mut own = Vec::new();
    for _ in 0..105 {
        own.insert(0, older.buy("ann", 1).await.order_id().to_owned());
    }
    join_all((0..30).map(|user| older.buy(user, 1))).await;
    let paid = newer.order("ann", json!({"reference": "cart 7"})).await;
    newer.confirm(&paid, json!({"metadata": {"payment": "pi_7"}})).await.expect("ok");
    own.insert(0, paid.order_id().into());

    let service = &shop.services[1];
    for query in ["user_id=ann", "user_id=ann&limit=7", "user_id=ann&limit=1000"] {
        assert_eq!(find(service, query).await, own);
    }
    for query in ["metadata.payment=pi_7", "reference=cart+7", "user_id=ann&metadata.payment=pi_7&status=confirmed"] {
        assert_eq!(find(service, query).await, own[..1]);
    }
    let mut all = find(service, &format!("product_id={}&limit=11", older.id)).await;
    all.sort();
    assert!(all.len() == 135 && all.is_sorted_by(|one, other| one < other));
    assert!(find(service, "status=held").await.is_empty());
    service.admin("GET /orders?usr=ann", Value::Null).await.expect_invalid("usr");
    service.admin("GET /orders?after=x", Value::Null).await.expect("cursor_invalid");
    assert!(Terminal::at(service).run("order find --metadata payment=pi_7").await.printed().contains(paid.order_id()));

    let history = service.admin(&format!("GET /orders/{}/history", paid.order_id()), Value::Null).await.body;
    assert_eq!(
        json!([history["events"][0]["type"], history["events"][1]["type"], history["next"]]),
        json!(["held", "confirmed", null])
    );
}

#[tokio::test]
async fn the_report_tells_what_became_of_every_unit() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"variants": variants(&[("s", 3), ("m", 1)]), "hold_seconds": 600})).await;
    let take = async |variant, units| sale.order("ann", cart(&[(variant, units)])).await;
    sale.cancel(&take("s", 2).await, Value::Null).await.expect("ok");
    let (lapsed, refunded) = (take("s", 1).await, take("m", 1).await);
    sale.amend(&lapsed, json!({"expires_at": in_seconds(-1)})).await.expect("ok");
    sale.until_status(&lapsed, "expired").await;
    sale.confirm(&refunded, Value::Null).await.expect("ok");
    sale.cancel(&refunded, json!({"refund": true})).await.expect("ok");
    assert_eq!(sale.read("/report").await["sold_out_at"], Value::Null);

    let last = sale.order("bob", cart(&[("s", 3), ("m", 1)])).await.expect("created");
    sale.confirm(&last, Value::Null).await.expect("ok");
    for variant in ["s", "s", "m"] {
        take(variant, 1).await.expect("sold_out");
    }
    until("the refusals", || async { sale.read("/report").await["refused"] == 3 }).await;
    let report = sale.read("/report").await;
    let figures =
        |it: &Value| ["orders", "sold", "expired", "cancelled", "refunded", "refused"].map(|name| it[name].clone());
    assert_eq!(figures(&report), [4, 4, 1, 2, 1, 3]);
    assert_eq!(
        [figures(&report["variants"][0]), figures(&report["variants"][1])],
        [[3, 3, 1, 2, 0, 2], [2, 1, 0, 0, 1, 1]]
    );
    assert_eq!(report["sold_out_at"], last.body["created_at"]);
    assert_eq!(
        report["timeline"].as_array().unwrap().iter().map(|step| step["units"].as_u64().unwrap()).sum::<u64>(),
        8
    );
    assert!(
        Terminal::at(sale.service()).run(&format!("report {}", sale.id)).await.printed().contains("Units refunded")
    );

    let segment = sale.segments().await.remove(0);
    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    assert!(!shop.ask::<bool>(&segment, &["EXISTS", &key_of(&segment, "refused")]).await);
}

#[tokio::test]
async fn pruning_backs_up_and_deletes_only_what_closed_long_ago_and_holds_nothing() {
    let (shop, folder) = (Shop::on_its_own().await, tempfile::tempdir().unwrap());
    let done = Sale::named("..%2Fdone", &shop.services);
    done.admin("PUT", "", json!({"stock": 5})).await.expect("created");
    let (holding, recent) =
        (shop.sale(json!({"stock": 5, "hold_seconds": 600})).await, shop.sale(json!({"stock": 5})).await);
    holding.buy("ann", 1).await.expect("created");
    for (sale, age) in [(&done, 7_200), (&holding, 7_200), (&recent, 60)] {
        sale.admin("PATCH", "", json!({"closes_at": in_seconds(-age)})).await.expect("ok");
    }
    let terminal = Terminal::at(&shop.services[0]);
    assert_eq!(terminal.run("prune --closed-before 1h --dry-run").await.printed(), "Would delete product ../done.\n");
    terminal.run("prune --closed-before 1h --backup-to /dev/null/nowhere").await.failed(1, "so it stays");
    terminal.run(&format!("prune --closed-before 1h --backup-to {}", folder.path().display())).await.printed();
    assert_eq!(terminal.run("list --json").await.json()["products"].as_array().unwrap().len(), 2);

    let file = std::fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    terminal.run(&format!("restore ../done --from {}", file.display())).await.printed();
}

#[tokio::test]
async fn the_log_says_what_an_admin_asked_and_shows_no_code() {
    let shop = Shop::open().await;
    let sale = Sale::create(&shop.services[..1], json!({"stock": 5, "priority_codes": ["FANS2027"]})).await;
    for (user, priority) in [("ordinary", false), ("favoured", true)] {
        let body = json!({"product_id": sale.id, "user_id": user, "priority": priority, "code": "fans2027"});
        let order = sale.service().admin("POST /purchase", body).await.expect("created");
        sale.amend(&order, json!({"metadata": {"intent": "hunter2"}})).await.expect("ok");
    }
    sale.restock(77, "truck").await.expect("ok");
    let log = || sale.service().instance.process.log();
    until("the line", || async { log().contains(r#"\"quantity\":77"#) }).await;
    assert!(["favoured", "1 codes", "intent"].iter().all(|text| log().contains(text)), "{}", log());
    assert!(!["ordinary", "fans2027", "hunter2"].iter().any(|text| log().to_lowercase().contains(text)), "{}", log());
}

#[tokio::test]
async fn the_staffs_pages_are_only_on_the_admins_address() {
    let shop = Shop::with_flags(&["--admin-listen", "127.0.0.1:0"]).await;
    for (route, status) in [("GET /admin", 404), ("GET /admin/main.js", 404), ("GET /seckill.js", 200)] {
        assert_eq!(shop.services[0].call(route, Value::Null).await.status, status, "{route}");
    }
}

#[tokio::test]
async fn the_books_of_a_product_with_thousands_of_restocks_are_read_in_pages() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 1, "segments": 1})).await;
    let segment = sale.segments().await.remove(0);
    // They cancel out. The API would take a minute to make as many.
    let script = "for n = 1, 3000 do redis.call('HSET', KEYS[1], string.format('restock:%032x', n), n % 2 * 2 - 1) end \
        redis.call('HINCRBY', KEYS[2], 'stocked', 1500) redis.call('HINCRBY', KEYS[2], 'withdrawn', 1500)";
    shop.ask::<()>(&segment, &["EVAL", script, "2", &key_of(&segment, "transfers"), &key_of(&segment, "stock")]).await;
    sale.check_stock(json!({"total": 1})).await;
}

#[tokio::test]
async fn the_report_counts_a_partial_refund() {
    let shop = Shop::open().await;
    let sale = shop.sale(json!({"stock": 5})).await;
    let order = sale.buy("ann", 3).await.expect("created");
    sale.amend(&order, json!({"quantity": 1, "refund": true})).await.expect("ok");
    let report = sale.read("/report").await;
    assert_eq!([&report["sold"], &report["refunded"]], [1, 2]);
}
