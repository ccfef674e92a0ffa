//! What the tables hold, and their formats.

use std::slice;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::{
    NEWER_COLUMNS, Stack, caught_up, expect_failure, expect_the_export, progress, sale_on, sink, sorted, table, trade,
};
use crate::harness::{BINARY, Postgres, Program, Sale, Service, Sql, cart, single_redis, until, variants};
use seckill::sandbox::{Cluster, Signal};

#[tokio::test]
async fn the_table_equals_the_export_of_a_cluster_whatever_the_text_and_the_status() {
    let (cluster, postgres) = tokio::join!(Cluster::start(3, &[]), async { Postgres::start().await.unwrap() });
    let cluster = cluster.unwrap();
    let service = Service::start(&cluster.urls(), &[]).await;
    let sale = sale_on(&service).await;
    trade(&sale, 90).await;
    let mut sink = Program::start(BINARY, &["sink", "--redis", &cluster.urls(), "--postgres", &postgres.url()], &[]);
    sink.says("copied=150 lag=0").await;

    let text = r#"'); DROP TABLE seckill_orders; -- "{NULL}", \N 秒杀"#;
    let body = json!({"product_id": sale.id, "user_id": text, "quantity": 7, "reference": "NULL"});
    let order = service.call("POST /purchase", body).await.expect("created");
    expect_the_export(&postgres, &sale, 91).await;
    sale.confirm(&order, Value::Null).await.expect("ok");
    expect_the_export(&postgres, &sale, 91).await;

    let brief = Sale::create(slice::from_ref(&service), json!({"stock": 1, "hold_seconds": 1})).await;
    brief.buy("ann", 1).await.expect("created");
    until("the hold to expire", || async { brief.orders().await[0]["status"] == "expired" }).await;
    expect_the_export(&postgres, &brief, 1).await;

    sink.signal(Signal::TERM);
    assert_eq!(sink.exit_status().await, Some(0));
    assert!(!sink.log().contains(Postgres::PASSWORD));
}

#[tokio::test]
async fn rows_outlive_their_product_and_one_made_again_is_copied_from_its_start() {
    let stack = Stack::start().await;
    let (sale, postgres, sink) = (sale_on(&stack.service).await, &stack.postgres, stack.sink().await);
    let mut orders = Vec::new();
    for round in 1..=3 {
        trade(&sale, 9).await;
        caught_up(postgres, &sale).await;
        orders = sorted([orders, sale.orders().await].concat());
        let mut rows = table(postgres, &sale).await;
        let marked = rows.iter_mut().filter_map(|row| row.as_object_mut().unwrap().remove("product_deleted_at"));
        assert_eq!(marked.count(), 3 * (round - 1));
        assert_eq!((rows, orders.len()), (orders.clone(), 9 * round));
        assert_eq!(progress(postgres, &sale).await["deleted_at"], Value::Null);

        // The sink sees the first deletion, and sleeps through the others.
        sink.signal(if round == 1 { Signal::CONT } else { Signal::STOP });
        sale.admin("DELETE", "?force=true&discard_events=true", Value::Null).await.expect("ok");
        if round == 1 {
            sink.says("deleted; its rows stay").await;
            assert!(progress(postgres, &sale).await["deleted_at"].is_string());
        }
        sale.admin("PUT", "", json!({"stock": 9, "segments": 4, "hold_seconds": 900})).await.expect("created");
        sink.signal(Signal::CONT);
    }
}

#[tokio::test]
async fn a_backlog_of_several_batches_shows_its_lag_until_it_is_drained() {
    let stack = Stack::start().await;
    let sale = Sale::create(slice::from_ref(&stack.service), json!({"stock": 1_200, "segments": 1})).await;
    stream::iter(0..1_200).for_each_concurrent(64, async |user| drop(sale.buy(user, 1).await.expect("created"))).await;
    let sink = stack.sink().await;
    sink.says("copied=1000 lag=200").await;
    expect_the_export(&stack.postgres, &sale, 1_200).await;
}

#[tokio::test]
async fn tables_of_a_later_format_stop_a_running_sink_and_refuse_a_new_one() {
    let stack = Stack::start().await;
    let (_sale, older) = (sale_on(&stack.service).await, stack.sink().await);
    stack.postgres.execute("UPDATE seckill_sink_format SET version = 99").await;
    expect_failure(older, 1, "the tables have format 99").await;
    expect_failure(sink(&stack.redis.url(), &stack.postgres.url()), 1, "the tables have format 99").await;
}

async fn items(postgres: &Postgres) -> Value {
    let rows = postgres.rows("SELECT variant, quantity FROM seckill_order_items ORDER BY variant").await;
    rows.iter().map(|row| json!([row["variant"], row["quantity"]])).collect()
}

#[tokio::test]
async fn an_item_that_left_its_order_has_quantity_0_however_the_changes_were_batched() {
    let stack = Stack::start().await;
    let sizes = variants(&[("a", 9), ("b", 9), ("c", 9), ("d", 9)]);
    let sale = Sale::create(slice::from_ref(&stack.service), json!({"variants": sizes, "hold_seconds": 900})).await;
    let order = sale.order("ann", cart(&[("a", 1), ("b", 5)])).await.expect("created");
    sale.amend(&order, cart(&[("b", 2), ("c", 3)])).await.expect("ok");
    let _sink = stack.sink().await;
    caught_up(&stack.postgres, &sale).await;
    assert_eq!(items(&stack.postgres).await, json!([["a", 0], ["b", 2], ["c", 3]]));

    sale.amend(&order, cart(&[("b", 1), ("d", 4)])).await.expect("ok");
    let metadata = json!({"it's \"text\"": "\\ 秒杀"});
    sale.confirm(&order, json!({"metadata": metadata})).await.expect("ok");
    sale.cancel(&order, json!({"refund": true})).await.expect("ok");
    caught_up(&stack.postgres, &sale).await;
    assert_eq!(items(&stack.postgres).await, json!([["a", 0], ["b", 1], ["c", 0], ["d", 4]]));
    let row = stack.postgres.rows("SELECT quantity, refunded, metadata FROM seckill_orders").await;
    assert_eq!(row, [json!({"quantity": 5, "refunded": true, "metadata": metadata})]);
}

#[tokio::test]
async fn tables_of_format_1_are_migrated_with_every_row_and_every_right() {
    let stack = Stack::start().await;
    stack.postgres.execute(include_str!("../data/sink-format-1.sql")).await;
    stack.postgres.execute("CREATE ROLE \"the analyst\"; GRANT SELECT ON seckill_orders TO \"the analyst\"").await;
    let before = stack.postgres.rows("SELECT * FROM seckill_orders ORDER BY order_id").await;
    let sink = stack.sink().await;
    sink.says("has no note of its deletion").await;
    let polled = stack.postgres.rows("SELECT DISTINCT change_number FROM seckill_orders WHERE change_number > 0").await;
    assert_eq!(polled.len(), before.len());

    let mut after = stack.postgres.rows("SELECT * FROM seckill_orders ORDER BY order_id").await;
    for row in after.iter_mut().map(|row| row.as_object_mut().unwrap()) {
        assert!(NEWER_COLUMNS.iter().all(|name| row.remove(*name) == Some(Value::Null)));
        assert_eq!([row.remove("unshown"), row.remove("superseded")], [Some(Value::Null), Some(false.into())]);
        row.remove("change_number");
    }
    assert!(before.len() >= 4 && after == before, "{after:?}");
    stack.postgres.execute("SET ROLE \"the analyst\"; SELECT FROM seckill_order_items").await;
    let sale = sale_on(&stack.service).await;
    trade(&sale, 6).await;
    expect_the_export(&stack.postgres, &sale, 6).await;
}

#[tokio::test]
async fn a_job_that_polls_by_the_change_number_misses_nothing() {
    let stack = Stack::start().await;
    let (_sinks, sales) =
        ([stack.sink().await, stack.sink().await], join_all([0; 4].map(|_| sale_on(&stack.service))).await);
    let (client, mut versions, mut last) =
        (stack.postgres.connect().await.unwrap(), std::collections::HashMap::new(), 0_i64);
    let poll = async {
        let sql = "SELECT order_id, version, change_number FROM seckill_orders WHERE change_number > $1
            ORDER BY change_number LIMIT 7";
        while versions.values().sum::<i64>() < 4 * 250 {
            for row in client.query(sql, &[&last]).await.unwrap() {
                versions.insert(row.get::<_, String>(0), row.get::<_, i64>(1));
                last = row.get(2);
            }
        }
    };
    let polled = tokio::time::timeout(std::time::Duration::from_secs(60), poll);
    tokio::join!(polled, join_all(sales.iter().map(|sale| trade(sale, 150)))).0.expect("it missed changes");
    assert_eq!(versions.len(), 4 * 150);
}

#[tokio::test]
async fn orders_that_a_deletion_leaves_unfinished_are_marked_also_if_the_product_is_made_again_at_once() {
    let stack = Stack::start().await;
    let (sink, [gone, again]) = (stack.sink().await, [sale_on(&stack.service).await, sale_on(&stack.service).await]);
    for sale in [&gone, &again] {
        trade(sale, 3).await;
        caught_up(&stack.postgres, sale).await;
    }
    sink.signal(Signal::STOP);
    join_all([&gone, &again].map(|sale| sale.admin("DELETE", "?force=true&discard_events=true", Value::Null))).await;
    again.admin("PUT", "", json!({"stock": 1, "hold_seconds": 900})).await.expect("created");
    again.buy("new", 1).await.expect("created");
    sink.signal(Signal::CONT);
    caught_up(&stack.postgres, &again).await;
    sink.says("deleted; its rows stay").await;
    let marked =
        "SELECT user_id, status, change_number > 6 AS is_news FROM seckill_orders WHERE product_deleted_at IS NOT NULL";
    assert_eq!(stack.postgres.rows(marked).await, vec![json!({"user_id": "2", "status": "held", "is_news": true}); 2]);
}

#[tokio::test]
async fn a_sink_on_an_empty_redis_marks_no_order_and_one_that_finds_the_product_unmarks_them() {
    let stack = Stack::start().await;
    let (sale, postgres, first) = (sale_on(&stack.service).await, &stack.postgres, stack.sink().await);
    trade(&sale, 9).await;
    caught_up(postgres, &sale).await;
    drop(first);
    let empty = single_redis().await;
    sink(&empty.url(), &postgres.url()).says("has no note of its deletion").await;
    assert_eq!(table(postgres, &sale).await, sorted(sale.orders().await));
    let noted = progress(postgres, &sale).await;
    assert!(noted["deleted_at"].is_null() && noted["lag"].is_null(), "{noted}");

    postgres.execute("UPDATE seckill_orders SET product_deleted_at = now() WHERE status = 'held'").await;
    postgres.execute("UPDATE seckill_sink_progress SET deleted_at = now()").await;
    let last_number =
        postgres.rows("SELECT last_number FROM seckill_sink_changes").await.remove(0)["last_number"].take();
    let _second = stack.sink().await;
    expect_the_export(postgres, &sale, 9).await;
    assert_eq!(
        postgres.rows(&format!("SELECT FROM seckill_orders WHERE change_number > {last_number}")).await.len(),
        3
    );
    assert_eq!(progress(postgres, &sale).await["deleted_at"], Value::Null);
}

#[tokio::test]
async fn a_deletion_waits_until_the_table_has_every_order() {
    let stack = Stack::start().await;
    let (sale, postgres, sink) = (sale_on(&stack.service).await, &stack.postgres, stack.sink().await);
    let blocker = postgres.connect().await.unwrap();
    blocker.batch_execute("BEGIN; LOCK seckill_orders").await.unwrap();
    trade(&sale, 9).await;
    let refusal = sale.admin("DELETE", "?force=true", Value::Null).await.expect("sink_behind");
    assert!(refusal.text.contains("PostgreSQL at") && !refusal.text.contains(Postgres::PASSWORD), "{}", refusal.text);

    drop(blocker);
    sale.buy("last", 1).await.expect("created");
    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    assert_eq!(table(postgres, &sale).await.len(), 10);
    sink.says("deleted; its rows stay").await;
}
