//! A flash sale on PostgreSQL: one durable transaction for each request. It sells one product at a time.
//!
//! Usage: `postgres-peer URL one-row|unit-rows`. The first keeps the stock in one row. The second has a row for each
//! unit, and takes them with `SKIP LOCKED`.

mod server;
mod shapes;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{post, put};
use axum::{Json, Router};
use parking_lot::Mutex;
use serde::Deserialize;
use siphasher::sip128::SipHasher13;
use tokio::sync::Semaphore;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, NoTls, Statement};

use shapes::{Payment, Purchase, invalid, unknown};

/// Buyers queue for one row more cheaply here than in PostgreSQL. With unit rows, more commits share a flush.
const CONNECTIONS_FOR_ONE_ROW: usize = 8;
const CONNECTIONS_FOR_UNIT_ROWS: usize = 32;
const RECOUNT: &str = "SELECT ARRAY[
    (SELECT count(*) FROM units) + (SELECT coalesce(sum(available), 0) FROM stock),
    (SELECT coalesce(sum(quantity), 0) FROM orders), (SELECT coalesce(sum(units), 0) FROM events),
    (SELECT coalesce(sum(units), 0) FROM users), (SELECT count(held_until) FROM orders)]::bigint[]";

struct Shop {
    has_unit_rows: bool,
    admin: Client,
    idle: Mutex<Vec<Connection>>,
    turns: Semaphore,
    hasher: SipHasher13,
}

struct Connection {
    client: Client,
    purchase: Statement,
    confirm: Statement,
}

#[derive(Deserialize)]
struct Product {
    stock: i64,
    limit_per_user: i64,
    hold_seconds: Option<i64>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, url, design] = arguments.as_slice() else { bail!("usage: postgres-peer URL one-row|unit-rows") };
    let has_unit_rows = design == "unit-rows";
    let (schema, count) =
        if has_unit_rows { ("unit_rows", CONNECTIONS_FOR_UNIT_ROWS) } else { ("one_row", CONNECTIONS_FOR_ONE_ROW) };
    let (admin, mut idle) = (connect(url, schema).await?, Vec::new());
    admin.batch_execute(&format!("CREATE SCHEMA {schema}; {}", include_str!("postgres.sql"))).await?;
    for _ in 0..count {
        let client = connect(url, schema).await?;
        let purchase = client.prepare("SELECT purchase($1, $2, $3, $4, $5, $6)").await?;
        idle.push(Connection { purchase, confirm: client.prepare("SELECT confirm($1, $2)").await?, client });
    }
    let hasher = SipHasher13::new_with_key(&rand::random());
    let shop = Shop { has_unit_rows, admin, idle: idle.into(), turns: Semaphore::new(count), hasher };
    let routes = Router::new()
        .route("/purchase", post(purchase))
        .route("/orders/{id}/confirm", post(confirm))
        .route("/products/{id}", put(create).get(recount).delete(delete));
    Ok(server::serve(routes.with_state(Arc::new(shop))).await?)
}

/// The tables start empty, and a plan that was made for an empty table would scan a full one.
async fn connect(url: &str, schema: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    let settings = "SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan";
    client.batch_execute(&format!("SET search_path = {schema}; {settings}")).await?;
    Ok(client)
}

async fn purchase(State(shop): State<Arc<Shop>>, body: Bytes) -> Response {
    let Ok(purchase) = serde_json::from_slice::<Purchase>(&body) else { return invalid() };
    let (id, order, quantity) = (purchase.order_id(shop.hasher), purchase.as_stored(), i64::from(purchase.quantity()));
    let arguments: [&(dyn ToSql + Sync); 6] =
        [&shop.has_unit_rows, &purchase.product_id, &id, &purchase.user_id, &quantity, &order];
    let reply = shop.call(|connection| &connection.purchase, &arguments).await;
    reply
        .and_then(|reply| purchase.answer(&id, &order, &reply).context("an order is malformed"))
        .unwrap_or_else(unknown)
}

async fn confirm(State(shop): State<Arc<Shop>>, Path(order_id): Path<String>, body: Bytes) -> Response {
    let Ok(payment) = serde_json::from_slice::<Payment>(&body) else { return invalid() };
    let (product, id) = order_id.rsplit_once('.').unwrap_or_default();
    let reply = shop.call(|connection| &connection.confirm, &[&id, &payment.as_stored()]).await;
    let answer = |reply: String| Payment::answer(&order_id, product, &reply).context("an order is malformed");
    reply.and_then(answer).unwrap_or_else(unknown)
}

async fn create(State(shop): State<Arc<Shop>>, Path(id): Path<String>, body: Bytes) -> Response {
    let creation = async {
        let (Product { stock, limit_per_user, hold_seconds }, admin) = (serde_json::from_slice(&body)?, &shop.admin);
        admin.execute("INSERT INTO products VALUES ($1, $2, $3)", &[&id, &limit_per_user, &hold_seconds]).await?;
        if shop.has_unit_rows {
            admin.execute("INSERT INTO units SELECT generate_series(1, $1::bigint)", &[&stock]).await?;
        } else {
            admin.execute("INSERT INTO stock VALUES ($1, $2)", &[&id, &stock]).await?;
        }
        Ok(admin.batch_execute("VACUUM units").await?)
    };
    creation.await.map_err(unknown).into_response()
}

/// The units that are left, in orders, in events and in users' accounts; and the holds.
async fn recount(State(shop): State<Arc<Shop>>) -> Response {
    let row = shop.admin.query_one(RECOUNT, &[]).await;
    row.map(|row| Json(row.get::<_, Vec<i64>>(0))).map_err(|error| unknown(error.into())).into_response()
}

async fn delete(State(shop): State<Arc<Shop>>) -> Response {
    let emptied = shop.admin.batch_execute("TRUNCATE products, stock, units, users, orders, events").await;
    emptied.map_err(|error| unknown(error.into())).into_response()
}

impl Shop {
    /// A function refuses by raising its code, which rolls back what it has written.
    async fn call(
        &self,
        statement: fn(&Connection) -> &Statement,
        arguments: &[&(dyn ToSql + Sync)],
    ) -> Result<String> {
        let _turn = self.turns.acquire().await?;
        let connection = self.idle.lock().pop().context("a caller hung up and took a connection along")?;
        let row = connection.client.query_one(statement(&connection), arguments).await;
        self.idle.lock().push(connection);
        match row {
            Ok(row) => Ok(row.get(0)),
            Err(error) => match error.as_db_error().filter(|error| *error.code() == SqlState::RAISE_EXCEPTION) {
                Some(refusal) => Ok(refusal.message().into()),
                None => Err(error.into()),
            },
        }
    }
}
