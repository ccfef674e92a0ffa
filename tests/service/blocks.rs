//! Blocked users. A block counts in every product of a Redis, so each test has its own.

use std::slice;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::{Sale, Service, Shop, Terminal, single_redis, until};

#[tokio::test]
async fn a_blocked_user_can_replay_read_and_cancel_but_not_buy_or_change() {
    let shop = Shop::on_its_own().await;
    let sale = shop.sale(json!({"stock": 9, "hold_seconds": 600, "amendable": true})).await;
    let (held, paid) = (sale.buy_with_key("bot", 1, "k").await, sale.buy("bot", 1).await);
    sale.amend_as_buyer(&held, json!({"quantity": 2})).await.expect("ok");
    let block = sale.service().admin("PUT /blocked/bot", json!({"reason": "a script"})).await.expect("ok").body;
    for _ in &shop.services {
        sale.buy("bot", 1).await.expect("user_blocked");
    }
    sale.amend_as_buyer(&held, json!({"quantity": 2})).await.expect("ok");
    sale.amend_as_buyer(&held, json!({"quantity": 1})).await.expect("user_blocked");
    sale.amend(&held, json!({"quantity": 3})).await.expect("user_blocked");
    sale.amend(&held, json!({"quantity": 1})).await.expect("ok");
    sale.buy_with_key("bot", 1, "k").await.expect("ok");
    sale.confirm(&paid, Value::Null).await.expect("ok");
    sale.service().call(&format!("POST /orders/{}/cancel", held.order_id()), Value::Null).await.expect("ok");
    assert_eq!(sale.service().admin("PUT /blocked/bot", Value::Null).await.body, block);

    let newcomer = Service::start(&shop.cluster.urls(), &[]).await;
    Sale::named(&sale.id, slice::from_ref(&newcomer)).buy("bot", 1).await.expect("user_blocked");
    assert_eq!(newcomer.admin("DELETE /blocked/bot", Value::Null).await.status, 204);
    for _ in &shop.services {
        sale.buy("bot", 1).await.expect("created");
    }
}

#[tokio::test]
async fn a_blocked_users_entry_is_cancelled_at_its_turn_and_takes_no_unit() {
    let shop = Shop::on_its_own().await;
    let sale = shop.sale(json!({"stock": 0, "limit_per_user": 1, "line": {}})).await;
    let (first, second) = (sale.buy("bot", 1).await, sale.buy("ann", 1).await);
    sale.service().admin("PUT /blocked/bot", Value::Null).await.expect("ok");
    sale.restock(1, "k").await.expect("ok");
    sale.until_status(&second, "confirmed").await;
    sale.until_status(&first, "cancelled").await;
    sale.check_stock(json!({"sold": 1})).await;
}

#[tokio::test]
async fn a_file_of_users_is_blocked_with_all_their_holds_however_many() {
    let shop = Shop::on_its_own().await;
    let (sale, terminal) =
        (shop.sale(json!({"stock": 200, "hold_seconds": 600})).await, Terminal::at(&shop.services[0]));
    let paid = sale.buy("bot/1", 1).await;
    sale.confirm(&paid, Value::Null).await.expect("ok");
    for _ in 0..105 {
        sale.buy("bot/1", 1).await.expect("created");
    }
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}bot/1\r\n\r\n bot 2 \r\nbot/1\r\n").unwrap();
    let printed = terminal.run(&format!("user block --cancel --file {}", file.path().display())).await.printed();
    assert!(printed.starts_with("Blocked 2 users.") && printed.matches("Cancelled").count() == 105, "{printed}");
    sale.check_stock(json!({"sold": 1, "held": 0})).await;

    let first = sale.service().admin("GET /blocked?limit=1", Value::Null).await.body;
    assert_eq!([&first["blocked"][0]["user_id"], &first["next"]], ["bot 2", "bot 2"]);
    terminal.run("user unblock bot/1").await.printed();
    assert_eq!(terminal.run("user list --json").await.json()["blocked"], first["blocked"]);
}

#[tokio::test]
async fn blocks_and_unblockings_that_redis_forgets_are_put_back() {
    let mut redis = single_redis().await;
    let service = Service::start(&redis.url(), &[]).await;
    service.admin("PUT /blocked/ann", Value::Null).await.expect("ok");
    let snapshot = redis.snapshot().unwrap();
    service.admin("DELETE /blocked/ann", Value::Null).await.expect("ok");
    service.admin("PUT /blocked/bot", Value::Null).await.expect("ok");
    redis.restart_from(&snapshot).await.unwrap();

    let has_the_bot = || redis.ask::<bool>(&["HEXISTS", "seckill:{catalog}:blocks", "bot"]);
    until("the block", || async { has_the_bot().await.unwrap_or_default() }).await;
    drop(service);
    let successor = Service::start(&redis.url(), &[]).await;
    until("its admission", || async { successor.admin("GET /blocked", Value::Null).await.status == 200 }).await;
    let list = successor.admin("GET /blocked", Value::Null).await.body;
    assert_eq!(Vec::from_iter(list["blocked"].as_array().unwrap().iter().map(|it| &it["user_id"])), ["bot"]);
}

#[tokio::test]
async fn blocks_that_lose_one_of_their_keys_are_put_back() {
    let redis = single_redis().await;
    let service = Service::start(&redis.url(), &[]).await;
    service.admin("PUT /blocked/bot", Value::Null).await.expect("ok");
    for name in ["blocks", "block_log", "block_sum"] {
        let key = format!("seckill:{{catalog}}:{name}");
        assert!(redis.ask::<bool>(&["DEL", &key]).await.unwrap());
        until(name, || async { redis.ask::<bool>(&["EXISTS", &key]).await.unwrap() }).await;
    }
    drop(service);
    let successor = Service::start(&redis.url(), &[]).await;
    assert_eq!(successor.admin("GET /blocked", Value::Null).await.expect("ok").body["blocked"][0]["user_id"], "bot");
}

#[tokio::test]
async fn a_block_cancels_nothing_that_was_bought_after_the_unblocking() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &["--request-timeout", "5s"]).await];
    let sale = Sale::create(&services, json!({"stock": 9, "hold_seconds": 600})).await;
    let pardon = async {
        until("the block", || async { services[0].admin("GET /blocked", Value::Null).await.text.contains("ann") })
            .await;
        services[0].admin("DELETE /blocked/ann", Value::Null).await;
        sale.buy("ann", 1).await.expect("created")
    };
    let (block, order) = tokio::join!(services[0].admin("PUT /blocked/ann", json!({"cancel": true})), pardon);
    assert_eq!(json!([block.body["cancelled"], sale.look_up(&order).await.body["status"]]), json!([[], "held"]));
}
