//! Stock that variants share, and a variant's own rules.

use futures_util::future::join_all;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::recipe::{blocks_in, commands_in, run_in_a_shell};
use crate::harness::{Reply, Sale, Shop, Terminal, cart, in_seconds, until};

fn concert(hall: u64, mut more: Value) -> Value {
    more["pools"] = json!([{"id": "hall", "stock": hall}]);
    more["variants"] = json!([
        {"id": "adult", "uses": {"hall": 1}},
        {"id": "student", "stock": 10, "uses": {"hall": 1}},
        {"id": "family", "uses": {"hall": 4}},
        {"id": "promoter", "stock": 40, "staff_only": true},
    ]);
    more
}

async fn as_staff(sale: &Sale<'_>, user: &str, mut body: Value) -> Reply {
    (body["product_id"], body["user_id"], body["staff"]) = (json!(sale.id), json!(user), json!(true));
    sale.service().admin("POST /purchase", body).await
}

async fn check_audit(sale: &Sale<'_>) {
    assert_eq!(sale.read("/audit").await, json!({"ok": true, "violations": []}));
}

#[tokio::test]
async fn a_crowd_fills_a_hall_exactly() {
    let shop = Shop::with_flags(&["--request-timeout", "20s"]).await;
    let sale = shop.sale(concert(101, json!({"segments": 8}))).await;
    let kinds = ["adult", "student", "family"];
    join_all((0..330).map(|user| sale.order(user, json!({"variant": kinds[user % 3]})))).await;
    let (sold, shown) = (sale.counts("sold").await, sale.read("").await);
    assert!(sold[0] + sold[1] + 4 * sold[2] == 101 && sold[1] <= 10, "{sold:?}");
    assert_eq!(json!([shown["state"], shown["pools"][0]["sold"], shown["available"]]), json!(["sold_out", 101, 40]));
    let series = format!(r#"seckill_pool_units{{product="{}",pool="hall",state="sold"}}"#, sale.id);
    assert_eq!(sale.service().metric(&series).await, Some(101.0));
    check_audit(&sale).await;
}

#[tokio::test]
async fn a_swap_within_a_full_hall_needs_no_free_seat_and_a_refusal_names_the_pool() {
    let shop = Shop::open().await;
    let sale = shop.sale(concert(7, json!({"hold_seconds": 600}))).await;
    let order = sale.order("ann", cart(&[("family", 1)])).await.expect("created");
    let refusal = sale.order("bob", cart(&[("family", 1)])).await.expect("sold_out").body;
    assert_eq!([&refusal["variant"], &refusal["pool"]], ["family", "hall"]);
    sale.order("bob", cart(&[("adult", 4)])).await.expect("not_enough_stock");
    sale.order("bob", cart(&[("adult", 3)])).await.expect("created");
    sale.amend(&order, cart(&[("adult", 2), ("student", 2)])).await.expect("ok");
    assert_eq!(sale.counts("held").await, [5, 2, 0, 0]);

    let restock = |body: Value| sale.admin("POST", "/restock", body);
    restock(json!({"variant": "adult", "quantity": 1, "idempotency_key": "a"})).await.expect_invalid("pool");
    restock(json!({"pool": "foyer", "quantity": 1, "idempotency_key": "b"})).await.expect("pool_not_found");
    restock(json!({"pool": "hall", "quantity": 9, "idempotency_key": "c"})).await.expect("ok");
    assert_eq!(sale.counts("available").await, [9, 8, 2, 40]);
    check_audit(&sale).await;
}

#[tokio::test]
async fn what_a_variant_uses_is_checked_and_then_fixed() {
    let shop = Shop::open().await;
    let create = async |variant: Value| {
        let settings = json!({"pools": [{"id": "hall", "stock": 1}], "variants": [variant]});
        Sale::named("never", &shop.services).admin("PUT", "", settings).await
    };
    create(json!({"id": "a"})).await.expect_invalid("`stock`, `uses` or both");
    create(json!({"id": "a", "uses": {"foyer": 1}})).await.expect_invalid("no such pool");
    create(json!({"id": "a", "uses": {"hall": 0}})).await.expect_invalid("1 to 1000");

    let sale = shop.sale(concert(5, json!({}))).await;
    let other_uses = json!({"variants": [{"id": "adult", "uses": {"hall": 2}}]});
    sale.admin("PATCH", "", other_uses).await.expect_invalid("fixed");
    let more = json!({"pools": [{"id": "parking"}], "variants": [{"id": "driver", "uses": {"hall": 1, "parking": 1}}]});
    for _ in 0..2 {
        sale.admin("PATCH", "", more.clone()).await.expect("ok");
    }
    assert_eq!(sale.order("ann", cart(&[("driver", 1)])).await.expect("sold_out").body["pool"], "parking");
}

#[tokio::test]
async fn no_other_refusal_gives_a_hidden_name_away_and_a_retry_still_gets_its_order() {
    let shop = Shop::open().await;
    let sale = shop.sale(concert(5, json!({"hold_seconds": 600}))).await;
    let with_key = json!({"variant": "adult", "idempotency_key": "k"});
    let held = sale.order("ann", with_key.clone()).await.expect("created");
    sale.service().admin("PUT /blocked/bot", json!({})).await.expect("ok");
    for name in ["promoter", "x"] {
        let change = format!("PATCH /orders/{}", held.body["order_id"].as_str().unwrap());
        let replies = [
            sale.order("ann", cart(&[(name, 1), ("y", 1)])).await,
            sale.order("ann", json!({"variant": name, "idempotency_key": "k"})).await,
            sale.order("bot", cart(&[(name, 1)])).await,
            sale.service().call(&change, cart(&[(name, 1), ("y", 1)])).await,
        ];
        for reply in replies {
            assert_eq!(reply.expect("variant_not_found").body["variant"], name);
        }
    }

    sale.admin("PATCH", "", json!({"variants": [{"id": "adult", "staff_only": true}]})).await.expect("ok");
    assert_eq!(sale.order("ann", with_key).await.expect("ok").body["order_id"], held.body["order_id"]);
}

#[tokio::test]
async fn seats_for_staff_are_hidden_and_outside_the_limit_until_they_are_released() {
    let shop = Shop::open().await;
    let sale = shop.sale(concert(5, json!({"limit_per_user": 1}))).await;
    let public = sale.service().call(&format!("GET /products/{}", sale.id), Value::Null).await;
    assert!(!public.text.contains("promoter") && public.body["total"] == 5, "{}", public.text);
    let [hidden, unknown] =
        [sale.order("ann", cart(&[("promoter", 1)])).await, sale.order("ann", cart(&[("x", 1)])).await];
    assert_eq!(hidden.text.replace("promoter", "x"), unknown.text);
    sale.order("ann", json!({"variant": "promoter", "staff": true})).await.expect("forbidden");

    let guests = as_staff(&sale, "ann", cart(&[("promoter", 30)])).await.expect("created");
    sale.admin("PATCH", "", json!({"variants": [{"id": "promoter", "staff_only": false}]})).await.expect("ok");
    sale.order("ann", cart(&[("promoter", 1)])).await.expect("created");
    sale.cancel(&guests, json!({"refund": true})).await.expect("ok");
    sale.order("ann", cart(&[("adult", 1)])).await.expect("limit_reached");
    check_audit(&sale).await;
}

#[tokio::test]
async fn in_a_line_a_variants_entries_wait_for_its_opening_and_miss_its_close() {
    let shop = Shop::open().await;
    let days = json!([{"id": "sat", "stock": 0}, {"id": "sun", "stock": 1, "opens_at": in_seconds(600)}]);
    let sale = shop.sale(json!({"variants": days, "limit_per_user": 1, "line": {}})).await;
    let saturday = sale.order("ann", cart(&[("sat", 1)])).await.expect("entered");
    let sunday = sale.order("bob", cart(&[("sun", 1)])).await.expect("entered");
    let change = |variant: Value| sale.admin("PATCH", "", json!({"variants": [variant]}));

    change(json!({"id": "sat", "closes_at": in_seconds(0)})).await.expect("ok");
    until("its event", || async { sale.read("/events").await.to_string().contains("missed") }).await;
    assert_eq!(sale.look_up(&saturday).await.body["status"], "missed");
    assert_eq!(sale.look_up(&sunday).await.body["status"], "waiting");
    assert_eq!(sale.order("cat", cart(&[("sat", 1)])).await.expect("closed").body["variant"], "sat");
    change(json!({"id": "sat", "closes_at": null})).await.expect("line_closed");

    change(json!({"id": "sun", "opens_at": in_seconds(1)})).await.expect("ok");
    sale.until_status(&sunday, "confirmed").await;
    check_audit(&sale).await;
}

#[tokio::test]
async fn a_moved_concert_keeps_its_pool_its_write_offs_and_its_staff_orders() {
    let (shop, other) = (Shop::open().await, Shop::on_its_own().await);
    let sale = shop.sale(concert(10, json!({"limit_per_user": 1}))).await;
    let lost = sale.order("ann", cart(&[("family", 1)])).await.expect("created");
    sale.cancel(&lost, json!({"restock": false})).await.expect_invalid("restock");
    for _ in 0..2 {
        assert_eq!(sale.cancel(&lost, json!({"refund": true, "restock": false})).await.body["written_off"], true);
    }
    let returned = sale.order("bob", cart(&[("adult", 1)])).await.expect("created");
    sale.cancel(&returned, json!({"refund": true})).await.expect("ok");
    sale.cancel(&returned, json!({"refund": true, "restock": false})).await.expect("order_cancelled");
    sale.admin("POST", "/restock", json!({"pool": "hall", "quantity": 2, "idempotency_key": "k"})).await.expect("ok");
    as_staff(&sale, "cat", cart(&[("promoter", 5), ("student", 1)])).await.expect("created");
    assert_eq!(sale.counts("available").await, [7, 7, 1, 35]);

    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, Terminal::at(sale.service()).run(&format!("backup {}", sale.id)).await.printed()).unwrap();
    let moved = Sale::named(&sale.id, &other.services);
    Terminal::at(moved.service()).run(&format!("restore {} --from {}", sale.id, file.path().display())).await.printed();
    assert_eq!(moved.read("").await["pools"], sale.read("").await["pools"]);
    assert_eq!(moved.read("").await["variants"], sale.read("").await["variants"]);
    moved.admin("PATCH", "", json!({"paused": false, "limit_per_user": 2})).await.expect("ok");
    moved.order("cat", cart(&[("adult", 1)])).await.expect("created");
    moved.order("cat", cart(&[("adult", 1)])).await.expect("limit_reached");
    check_audit(&moved).await;
}

#[tokio::test]
async fn the_manuals_concert_runs_as_it_is_written() {
    let doc = include_str!("../../docs/running-a-sale.md");
    let section = doc.split("\n## ").find(|section| section.starts_with("A concert")).unwrap();
    let (shop, folder) = (Shop::open().await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("tickets.csv"), blocks_in(section, "csv")[0]).unwrap();
    let script = format!("cd {}\n{}", folder.path().display(), commands_in(section).join("\n"));
    let service = &shop.services[0];
    let settings = [("SECKILL_SERVER", &*service.url()), ("SECKILL_ADMIN_TOKEN", &service.instance.admin_token)];
    run_in_a_shell(&script, &settings).await;
    let shown = service.admin("GET /products/concert", Value::Null).await.body;
    let (hall, promoter) = (&shown["pools"][0], &shown["variants"][3]);
    assert_eq!(json!([hall["total"], hall["held"], promoter["total"], promoter["held"]]), json!([475, 4, 25, 25]));
}

#[tokio::test]
async fn a_change_is_refused_for_what_it_adds() {
    let shop = Shop::open().await;
    let sale = shop.sale(concert(6, json!({"hold_seconds": 600}))).await;
    let order = sale.order("ann", cart(&[("family", 1)])).await.expect("created");
    let refusal = sale.amend(&order, cart(&[("family", 1), ("adult", 3)])).await.expect("not_enough_stock");
    assert_eq!(refusal.body["variant"], "adult");
}

#[tokio::test]
async fn entries_claim_a_pool_only_if_they_could_use_it_and_a_hidden_one_is_not_named() {
    let shop = Shop::open().await;
    let variants = json!([
        {"id": "adult", "uses": {"hall": 1}},
        {"id": "student", "stock": 0, "uses": {"hall": 1}},
        {"id": "secret", "uses": {"hall": 9}, "staff_only": true},
    ]);
    let mut settings = json!({"limit_per_user": 4, "hold_seconds": 600, "amendable": true, "line": {}});
    (settings["pools"], settings["variants"]) = (json!([{"id": "hall", "stock": 5}]), variants);
    let sale = shop.sale(settings).await;
    sale.order("bob", cart(&[("student", 1)])).await;
    let order = sale.order("ann", cart(&[("adult", 1)])).await;
    sale.until_status(&order, "held").await;
    sale.amend_as_buyer(&order, cart(&[("adult", 2)])).await.expect("ok");

    as_staff(&sale, "cat", json!({"variant": "secret"})).await;
    let refusal = sale.amend_as_buyer(&order, cart(&[("adult", 3)])).await.expect("must_wait");
    assert!(refusal.body["pool"] == "hall" && !refusal.text.contains("secret"), "{}", refusal.text);
    let last = sale.order("dan", cart(&[("adult", 4)])).await;
    until("the place among all who share the hall", || async { sale.look_up(&last).await.body["ahead"] == 2 }).await;
}
