//! The sink loses nothing when it, Redis or PostgreSQL fails, or another sink competes.

use futures_util::future::join_all;
use serde_json::Value;

use super::{Stack, caught_up, expect_the_export, progress, sale_on, table, trade};
use crate::harness::{Postgres, Sql, key_of, until};
use seckill::sandbox::Signal;

#[tokio::test]
async fn a_sink_killed_in_the_middle_of_a_write_loses_nothing() {
    let stack = Stack::start().await;
    let (sale, postgres) = (sale_on(&stack.service).await, &stack.postgres);
    for round in 1..=3 {
        let sink = stack.sink().await;
        trade(&sale, 30).await;
        let blocker = postgres.connect().await.unwrap();
        blocker.batch_execute("BEGIN; LOCK seckill_orders").await.unwrap();
        trade(&sale, 30).await;
        let waiting = "FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
        until("a write to wait", || async { !postgres.rows(&format!("SELECT {waiting}")).await.is_empty() }).await;
        drop(sink);
        // The dead sink's write either goes through without it, or is lost with it.
        if round == 2 {
            postgres.execute(&format!("SELECT pg_terminate_backend(pid) {waiting}")).await;
        }
    }
    let _sink = stack.sink().await;
    expect_the_export(postgres, &sale, 180).await;
}

#[tokio::test]
async fn a_refused_batch_leaves_the_cursor_where_it_was() {
    let stack = Stack::start().await;
    let (sale, postgres, sink) = (sale_on(&stack.service).await, &stack.postgres, stack.sink().await);
    caught_up(postgres, &sale).await;
    postgres.execute("ALTER TABLE seckill_orders ADD CONSTRAINT no_ann CHECK (user_id <> 'ann')").await;
    sale.buy("ann", 1).await.expect("created");
    sink.says("no_ann").await;
    assert_eq!(progress(postgres, &sale).await["lag"], Value::Null);

    postgres.execute("ALTER TABLE seckill_orders DROP CONSTRAINT no_ann").await;
    expect_the_export(postgres, &sale, 1).await;
    assert_eq!(progress(postgres, &sale).await["error"], Value::Null);
}

#[tokio::test]
async fn the_sink_outlasts_a_restart_of_postgres_and_of_redis() {
    let mut stack = Stack::start().await;
    let (sale, sink) = (sale_on(&stack.service).await, stack.sink().await);
    trade(&sale, 60).await;
    expect_the_export(&stack.postgres, &sale, 60).await;

    stack.postgres.crash();
    trade(&sale, 60).await;
    sink.says("cannot connect to PostgreSQL").await;
    stack.postgres.run().await.unwrap();
    expect_the_export(&stack.postgres, &sale, 120).await;

    stack.redis.process.kill();
    sink.says("is not being copied").await;
    assert_eq!(progress(&stack.postgres, &sale).await["lag"], Value::Null);
    stack.redis.restart().await.unwrap();
    until("the service to sell", || async { sale.buy_with_key("ann", 1, "k").await.status < 300 }).await;
    expect_the_export(&stack.postgres, &sale, 121).await;
    assert!(!sink.log().contains(Postgres::PASSWORD));
}

#[tokio::test]
async fn sinks_that_start_together_share_the_work_and_outlast_a_frozen_one() {
    let stack = Stack::start().await;
    let (sale, postgres) = (sale_on(&stack.service).await, &stack.postgres);
    // An unfinished table of this name holds the sinks up, so that they all migrate at one moment.
    let blocker = postgres.connect().await.unwrap();
    blocker.batch_execute("BEGIN; CREATE TABLE seckill_sink_format ()").await.unwrap();
    let release = async {
        let waiting = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
        until("both sinks to wait", || async { postgres.rows(waiting).await.len() == 2 }).await;
        drop(blocker);
    };
    let (sinks, ()) = tokio::join!(join_all([stack.sink(), stack.sink()]), release);
    trade(&sale, 600).await;
    expect_the_export(postgres, &sale, 600).await;

    for (frozen, orders) in sinks.iter().zip([660, 720]) {
        frozen.signal(Signal::STOP);
        trade(&sale, 60).await;
        expect_the_export(postgres, &sale, orders).await;
        frozen.signal(Signal::CONT);
    }
}

#[tokio::test]
async fn a_sink_that_was_overtaken_writes_nothing() {
    let stack = Stack::start().await;
    let (sale, postgres, _sink) = (sale_on(&stack.service).await, &stack.postgres, stack.sink().await);
    caught_up(postgres, &sale).await;
    // The test plays the other sink: it moves the cursor while this one's write waits for the row.
    let other = postgres.connect().await.unwrap();
    other.batch_execute("BEGIN; SELECT FROM seckill_sink_progress FOR UPDATE").await.unwrap();
    let waiting = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
    until("a write to wait", || async { !postgres.rows(waiting).await.is_empty() }).await;
    sale.buy("ann", 1).await.expect("created");
    let next = sale.read("/events").await["next"].as_str().unwrap().to_owned();
    other.batch_execute(&format!("UPDATE seckill_sink_progress SET cursor = '{next}'; COMMIT")).await.unwrap();

    caught_up(postgres, &sale).await;
    assert_eq!(table(postgres, &sale).await, [] as [Value; 0]);
}

#[tokio::test]
async fn an_older_version_never_overwrites_a_newer_one() {
    let stack = Stack::start().await;
    let (sale, postgres, _sink) = (sale_on(&stack.service).await, &stack.postgres, stack.sink().await);
    sale.buy("ann", 1).await.expect("created");
    caught_up(postgres, &sale).await;
    let rewind = "UPDATE seckill_sink_progress SET cursor = NULL";
    postgres.execute(&format!("{rewind}; UPDATE seckill_orders SET version = 2, status = 'confirmed'")).await;
    caught_up(postgres, &sale).await;
    assert_eq!(table(postgres, &sale).await[0]["status"], "confirmed");
}

#[tokio::test]
async fn a_product_with_a_lost_segment_never_shows_as_caught_up_and_stalls_no_other() {
    let stack = Stack::start().await;
    let (broken, postgres) = (sale_on(&stack.service).await, &stack.postgres);
    broken.a_user_of_each_segment().await;
    let readable = broken.orders().await.iter().filter(|order| order["segment"] != 0).count();
    let stock = key_of(&broken.segments().await[0], "stock");
    stack.redis.ask::<()>(&["RENAME", &stock, "aside"]).await.unwrap();
    let sink = stack.sink().await;
    sink.says("segment 0 of product").await;
    assert!(!sink.log().contains("caught up"), "{}", sink.log());
    let progress = progress(postgres, &broken).await;
    assert!(progress["lag"].is_null() && progress["error"].as_str().unwrap().contains("missing"), "{progress}");
    assert_eq!(table(postgres, &broken).await.len(), readable);

    let sound = sale_on(&stack.service).await;
    trade(&sound, 30).await;
    expect_the_export(postgres, &sound, 30).await;
    // A halted product can be read.
    stack.redis.ask::<()>(&["RENAME", "aside", &stock]).await.unwrap();
    expect_the_export(postgres, &broken, broken.orders().await.len()).await;
}
