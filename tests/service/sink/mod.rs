//! What the tests of the sink's tables share.

mod connecting;
mod failures;
mod restoring;
mod tables;

use std::slice;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::harness::{BINARY, Postgres, Program, Sale, Service, Sql, single_redis, until};
use seckill::sandbox::RedisServer;

/// Those of format 2, which an order shows only if they are set.
const NEWER_COLUMNS: [&str; 5] = ["refunded", "metadata", "priority", "drawn", "product_deleted_at"];

/// A sink copies every product, so each test has a Redis of its own.
struct Stack {
    redis: RedisServer,
    service: Service,
    postgres: Postgres,
}

impl Stack {
    async fn start() -> Self {
        let (redis, postgres) = tokio::join!(single_redis(), async { Postgres::start().await.unwrap() });
        Self { service: Service::start(&redis.url(), &[]).await, redis, postgres }
    }

    async fn sink(&self) -> Program {
        running(sink(&self.redis.url(), &self.postgres.url())).await
    }
}

fn sink(redis: &str, postgres: &str) -> Program {
    Program::start(BINARY, &["sink"], &[("SECKILL_REDIS", redis), ("SECKILL_POSTGRES", postgres)])
}

async fn running(sink: Program) -> Program {
    sink.says("copying orders").await;
    sink
}

async fn expect_failure(mut sink: Program, status: i32, cause: &str) {
    let (ended, log) = (sink.exit_status().await, sink.log());
    assert!(ended == Some(status) && log.contains(cause) && !log.contains("hunter"), "{ended:?}: {log}");
}

async fn sale_on(service: &Service) -> Sale<'_> {
    Sale::create(slice::from_ref(service), json!({"stock": 100_000, "segments": 4, "hold_seconds": 900})).await
}

/// Leaves a third of the orders held, a third confirmed and a third cancelled.
async fn trade(sale: &Sale<'_>, buyers: usize) {
    let buyer = |number: usize| async move {
        let order = sale.buy(number, 1).await.expect("created");
        match number % 3 {
            0 => sale.confirm(&order, Value::Null).await.expect("ok"),
            1 => sale.cancel(&order, Value::Null).await.expect("ok"),
            _ => return,
        };
    };
    stream::iter(0..buyers).for_each_concurrent(16, buyer).await;
}

async fn progress(postgres: &Postgres, sale: &Sale<'_>) -> Value {
    let select = format!("SELECT * FROM seckill_sink_progress WHERE product_id = '{}'", sale.id);
    postgres.rows(&select).await.pop().unwrap_or_default()
}

/// Waits until the table has every change made so far.
async fn caught_up(postgres: &Postgres, sale: &Sale<'_>) {
    let now = postgres.rows("SELECT now()").await.remove(0);
    let (id, now) = (&sale.id, now["now"].as_str().unwrap());
    let select =
        format!("SELECT FROM seckill_sink_progress WHERE product_id = '{id}' AND lag = 0 AND checked_at > '{now}'");
    until("the sink to catch up", || async { !postgres.rows(&select).await.is_empty() }).await;
}

/// In the export's form.
async fn table(postgres: &Postgres, sale: &Sale<'_>) -> Vec<Value> {
    let select = format!("SELECT * FROM seckill_orders WHERE product_id = '{}' ORDER BY order_id", sale.id);
    let mut rows = postgres.rows(&select).await;
    for (name, cell) in rows.iter_mut().flat_map(|row| row.as_object_mut().unwrap()) {
        if let Some(time) = cell.as_str().filter(|_| name.ends_with("_at")) {
            *cell = format!("{:.3}", time.parse::<jiff::Timestamp>().unwrap()).into();
        }
    }
    for row in &mut rows {
        let is_unset = |name: &str, cell: &Value| {
            (name == "superseded" || NEWER_COLUMNS.contains(&name))
                && (cell.is_null() || (cell == false && name != "drawn"))
        };
        row.as_object_mut()
            .unwrap()
            .retain(|name, cell| name != "change_number" && name != "unshown" && !is_unset(name, cell));
    }
    rows
}

fn sorted(mut orders: Vec<Value>) -> Vec<Value> {
    orders.sort_by_key(|order| order["order_id"].as_str().unwrap().to_owned());
    orders
}

async fn expect_the_export(postgres: &Postgres, sale: &Sale<'_>, orders: usize) {
    caught_up(postgres, sale).await;
    let (table, export) = (table(postgres, sale).await, sorted(sale.orders().await));
    assert_eq!((table.len(), export.len()), (orders, orders));
    table.iter().zip(&export).for_each(|(row, order)| assert_eq!(row, order));
}
