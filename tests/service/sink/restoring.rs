//! The table as a witness, and as a source for a restore.

use super::*;
use crate::harness::recipe::{commands_in, run_in_a_shell};
use crate::harness::{cart, variants};

#[tokio::test]
async fn a_later_sink_halts_a_sale_that_went_on_and_its_table_restores_payments_carts_and_places() {
    let mut stack = Stack::start().await;
    let first_sink = stack.sink().await;
    let services = slice::from_ref(&stack.service);
    let (sale, line) = (Sale::named("sneaker", services), Sale::named("drop", services));
    sale.admin("PUT", "", json!({"variants": variants(&[("s", 5), ("m", 5)]), "segments": 1, "hold_seconds": 600}))
        .await;
    line.admin("PUT", "", json!({"stock": 0, "limit_per_user": 1, "line": {}})).await.expect("created");
    let anns = sale.order("ann", cart(&[("s", 1)])).await.expect("created");
    let snapshot = stack.redis.snapshot().unwrap();

    sale.confirm(&anns, json!({"metadata": {"payment": "p1"}})).await.expect("ok");
    let first_cart = json!({"variant": "s", "idempotency_key": "k"});
    sale.amend(&sale.order("bob", first_cart.clone()).await, cart(&[("m", 2)])).await.expect("ok");
    for user in 0..6 {
        line.buy(user, 1).await.expect("entered");
    }
    let paid = sale.look_up(&anns).await.body;
    caught_up(&stack.postgres, &sale).await;
    caught_up(&stack.postgres, &line).await;
    drop(first_sink);
    stack.service.instance.process.kill();
    stack.redis.restart_from(&snapshot).await.unwrap();

    // Nobody knows of the loss yet, so the segment gets more events than the table has.
    stack.service = Service::start(&stack.redis.url(), &[]).await;
    let services = slice::from_ref(&stack.service);
    let (sale, line) = (Sale::named("sneaker", services), Sale::named("drop", services));
    sale.cancel(&anns, Value::Null).await.expect("ok");
    for user in ["cat", "dan", "eve"] {
        sale.order(user, cart(&[("s", 1)])).await.expect("created");
    }
    let _second_sink = stack.sink().await;
    sale.until_halted().await;
    line.until_halted().await;

    let (server, postgres) = (stack.service.url(), stack.postgres.url());
    let environment = [
        ("SECKILL_SERVER", &*server),
        ("SECKILL_ADMIN_TOKEN", &stack.service.instance.admin_token),
        ("SECKILL_POSTGRES", &postgres),
    ];
    let recipe =
        include_str!("../../../docs/recovery.md").split("## Restoring").nth(1).unwrap().split("\n## ").next().unwrap();
    for command in commands_in(recipe).iter().filter(|command| !command.contains("--from")) {
        run_in_a_shell(command, &environment).await;
    }
    assert_eq!(sale.look_up(&anns).await.body, paid);
    assert_eq!(sale.order("bob", first_cart).await.expect("ok").body["quantity"], 2);
    sale.check_stock(json!({"state": "open", "held": 5, "sold": 1})).await;
    expect_the_export(&stack.postgres, &line, 6).await;
    caught_up(&stack.postgres, &sale).await;
    let statuses =
        stack.postgres.rows("SELECT status FROM seckill_orders WHERE product_id = 'sneaker' ORDER BY user_id").await;
    assert_eq!((statuses.len(), &statuses[0]["status"]), (5, &json!("confirmed")));

    line.admin("PATCH", "", json!({"paused": false})).await.expect("ok");
    line.restock(3, "truck").await.expect("ok");
    line.until_count("sold", 3).await;
    let winners = line.orders().await.into_iter().filter(|order| order["status"] == "confirmed");
    assert!(winners.into_iter().all(|order| order["user_id"].as_str() < Some("3")));
}
