//! One connection, and what the sink reads and writes over it. Each write is a single statement.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use tokio::sync::Mutex;
use tokio::task::AbortHandle;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use crate::ledger::{self, CreationId, Mark, ProductId, Timestamp};
use crate::postgres::{Schema, Target, plain, query_with, within};
use crate::sale::backup::{self, TableHead};
use crate::sale::{Cursor, EventPage, EventView, OrderView};

const SCHEMA: Schema = Schema {
    format_table: "seckill_sink_format",
    steps: &[include_str!("format_1.sql"), include_str!("format_2.sql"), include_str!("format_3.sql")],
};
/// The planner takes the tables of one row for large ones, and would spend 0.3 s compiling each write.
const SETTINGS: &str =
    "SET LOCAL statement_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL jit = off";
/// A migration builds indexes, which takes minutes for many millions of orders.
const MIGRATION_SETTINGS: &str =
    "SET LOCAL statement_timeout = '1h'; SET LOCAL idle_in_transaction_session_timeout = '30s'";
const MIGRATION_TIMEOUT: Duration = Duration::from_mins(61);
/// So that each statement ends well within its timeout.
const MARKED_AT_ONCE: i64 = 50_000;
/// For the first page of a restore, before which all of the product's orders are sorted.
const SORTING_TIMEOUT: Duration = Duration::from_mins(5);
/// Above the statement timeout, so it passes only when the server has gone silent.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(40);

pub struct Database {
    client: Mutex<Client>,
    connection: AbortHandle,
}

/// Where a product's copy stood.
pub struct Position {
    pub cursor: Option<String>,
    /// How far each segment had come when the cursor was read.
    pub marks: Vec<Mark>,
    /// By PostgreSQL's clock. It comes before the feed is read, so all that is older is in the feed.
    read_at: SystemTime,
}

impl Database {
    /// Connects, and brings the tables to this version's format.
    pub async fn open(target: &Target) -> Result<Self> {
        let (client, connection) = target.connect().await?;
        let mut database = Self { client: client.into(), connection: tokio::spawn(connection).abort_handle() };
        let prepared = within(MIGRATION_TIMEOUT, SCHEMA.migrate(database.client.get_mut(), MIGRATION_SETTINGS));
        prepared.await.with_context(|| format!("cannot set up the tables in {target}"))?;
        Ok(database)
    }

    /// Those that were on sale when a sink last looked.
    pub async fn products(&self) -> Result<Vec<ProductId>> {
        let rows = self.query("SELECT product_id FROM seckill_sink_progress WHERE deleted_at IS NULL", &[]).await?;
        Ok(rows.iter().filter_map(|row| row.get::<_, &str>(0).parse().ok()).collect())
    }

    /// PostgreSQL's clock. Fails if a later seckill has taken the tables over.
    pub async fn now(&self) -> Result<SystemTime> {
        let rows = self.query("SELECT version, now() FROM seckill_sink_format", &[]).await?;
        let row = rows.first().context("seckill_sink_format is empty")?;
        SCHEMA.check_format(row.try_get(0)?)?;
        Ok(row.try_get(1)?)
    }

    /// Returns those of the products that are copied up to these ends of their feeds, which were read after `read_at`.
    pub async fn note_level(&self, ends: &[(&ProductId, &Cursor)], read_at: SystemTime) -> Result<HashSet<String>> {
        let (products, ends): (Vec<&str>, Vec<String>) = ends.iter().map(|(id, end)| (&***id, end.to_string())).unzip();
        let parameters: [(&(dyn ToSql + Sync), Type); _] =
            [(&products, Type::TEXT_ARRAY), (&ends, Type::TEXT_ARRAY), (&read_at, Type::TIMESTAMPTZ)];
        Ok(self.query(include_str!("note_level.sql"), &parameters).await?.iter().map(|row| row.get(0)).collect())
    }

    pub async fn position_of(&self, product: &ProductId) -> Result<Position> {
        let sql = "SELECT version, cursor, now(), marks FROM seckill_sink_format LEFT JOIN seckill_sink_progress ON product_id = $1";
        let rows = self.query(sql, &[(&&**product, Type::TEXT)]).await?;
        let row = rows.first().context("seckill_sink_format is empty")?;
        SCHEMA.check_format(row.try_get(0)?)?;
        let marks =
            row.try_get::<_, Option<Vec<&str>>>(3)?.into_iter().flatten().map(|it| Mark::parse(it).unwrap_or_default());
        Ok(Position { cursor: row.try_get(1)?, marks: marks.collect(), read_at: row.try_get(2)? })
    }

    /// Gives `send` a product's orders as a source for a restore, a page at a time.
    pub async fn read_out(&self, product: &ProductId, mut send: impl AsyncFnMut(Vec<u8>) -> Result<()>) -> Result<()> {
        // Before the orders, which then have all that the cursor has passed.
        let Position { cursor, marks, .. } = self.position_of(product).await?;
        let (mut client, mut lines, mut rows) = (self.client.lock().await, Vec::new(), 0);
        backup::Row::Table(TableHead { cursor, marks }).write_to(&mut lines);
        let transaction = client.transaction().await.map_err(plain)?;
        transaction.batch_execute("SET LOCAL jit = off").await.map_err(plain)?;
        transaction.query_typed(include_str!("source.sql"), &[(&&**product, Type::TEXT)]).await.map_err(plain)?;
        loop {
            let fetching = async { transaction.query_typed("FETCH 2000 FROM orders", &[]).await.map_err(plain) };
            let page = within(SORTING_TIMEOUT, fetching).await?;
            if page.is_empty() {
                backup::Row::End { rows }.write_to(&mut lines);
                return send(lines).await;
            }
            rows += page.len() as u64;
            page.iter().for_each(|row| lines.extend(row.get::<_, &str>(0).bytes().chain(*b"\n")));
            send(std::mem::take(&mut lines)).await?;
        }
    }

    /// Stores the page's orders and its cursor, or neither if another sink has moved on from `position`.
    pub async fn write(&self, product: &ProductId, position: &Position, page: &EventPage) -> Result<bool> {
        let events = newest_versions(page);
        let orders: Vec<&OrderView> = events.iter().map(|event| &event.order).collect();
        let unshown: Vec<_> =
            events.iter().map(|event| Some(serde_json::json!(event.unshown.as_ref()?).to_string())).collect();
        let (item_orders, (variants, quantities)): (Vec<_>, (Vec<_>, Vec<_>)) = items(page, &orders).unzip();
        let parameters: [(&(dyn ToSql + Sync), Type); _] = [
            (&SCHEMA.format(), Type::INT4),
            (&&**product, Type::TEXT),
            (&position.cursor, Type::TEXT),
            (&page.next, Type::TEXT),
            (&page.lag().map(|lag| lag as i64), Type::INT8),
            (&position.read_at, Type::TIMESTAMPTZ),
            (&column(&orders, |order| order.order_id.to_string()), Type::TEXT_ARRAY),
            (&column(&orders, |order| &*order.user_id), Type::TEXT_ARRAY),
            (&column(&orders, |order| order.quantity as i32), Type::INT4_ARRAY),
            (&column(&orders, |order| order.status.name()), Type::TEXT_ARRAY),
            (&column(&orders, |order| i32::from(order.segment)), Type::INT4_ARRAY),
            (&column(&orders, |order| i64::from(order.version)), Type::INT8_ARRAY),
            (&column(&orders, |order| time(order.created_at)), Type::TIMESTAMPTZ_ARRAY),
            (&column(&orders, |order| time(order.updated_at)), Type::TIMESTAMPTZ_ARRAY),
            (&column(&orders, |order| order.expires_at.map(time)), Type::TIMESTAMPTZ_ARRAY),
            (&column(&orders, |order| order.reference.as_deref()), Type::TEXT_ARRAY),
            (&column(&orders, |order| order.refunded), Type::BOOL_ARRAY),
            (
                &column(&orders, |order| (!order.metadata.is_empty()).then(|| order.metadata.to_json())),
                Type::TEXT_ARRAY,
            ),
            (&column(&orders, |order| order.priority), Type::BOOL_ARRAY),
            (&column(&orders, |order| order.drawn), Type::BOOL_ARRAY),
            (&item_orders, Type::TEXT_ARRAY),
            (&variants, Type::TEXT_ARRAY),
            (&quantities, Type::INT4_ARRAY),
            (&unshown, Type::TEXT_ARRAY),
            (&page.marks.iter().map(Mark::as_str).collect::<Vec<_>>(), Type::TEXT_ARRAY),
            (&column(&orders, |order| order.superseded), Type::BOOL_ARRAY),
        ];
        Ok(!self.query(include_str!("write.sql"), &parameters).await?.is_empty())
    }

    /// Twice or late: the next write clears it.
    pub async fn note_failure(&self, product: &ProductId, cause: &str) -> Result<()> {
        let sql = "INSERT INTO seckill_sink_progress (product_id, checked_at, error) VALUES ($1, now(), $2)
            ON CONFLICT (product_id) DO UPDATE SET lag = NULL, checked_at = now(), error = $2";
        self.query(sql, &[(&&**product, Type::TEXT), (&cause, Type::TEXT)]).await.map(drop)
    }

    /// For a product that has been deleted since `position`.
    pub async fn mark_unfinished(&self, product: &ProductId, creation: CreationId, position: &Position) -> Result<()> {
        self.change_marks(include_str!("mark_unfinished.sql"), product, creation, (&position.cursor, Type::TEXT)).await
    }

    /// For a product that has been seen since `position`.
    pub async fn unmark(&self, product: &ProductId, creation: CreationId, position: &Position) -> Result<()> {
        self.change_marks(include_str!("unmark.sql"), product, creation, (&position.read_at, Type::TIMESTAMPTZ)).await
    }

    async fn change_marks(
        &self,
        sql: &str,
        product: &ProductId,
        creation: CreationId,
        guard: (&(dyn ToSql + Sync), Type),
    ) -> Result<()> {
        let parameters: [(&(dyn ToSql + Sync), Type); _] = [
            (&&**product, Type::TEXT),
            guard,
            (&creation.order_id_prefix(), Type::TEXT),
            (&MARKED_AT_ONCE, Type::INT8),
        ];
        let is_full = |rows: Vec<Row>| rows.first().is_some_and(|row| row.get::<_, i64>(0) == MARKED_AT_ONCE);
        while is_full(self.query(sql, &parameters).await?) {}
        Ok(())
    }

    /// Returns the last known lag. Twice or late: if the product was made again, the next write clears it.
    pub async fn note_deletion(&self, product: &ProductId) -> Result<Option<i64>> {
        let sql = "UPDATE seckill_sink_progress SET deleted_at = coalesce(deleted_at, now())
            WHERE product_id = $1 RETURNING lag";
        Ok(self.query(sql, &[(&&**product, Type::TEXT)]).await?.first().and_then(|row| row.get(0)))
    }

    async fn query(&self, sql: &str, parameters: &[(&(dyn ToSql + Sync), Type)]) -> Result<Vec<Row>> {
        within(ANSWER_TIMEOUT, async { query_with(&mut *self.client.lock().await, SETTINGS, sql, parameters).await })
            .await
    }
}

impl Drop for Database {
    /// The connection would otherwise wait for a silent server's answers.
    fn drop(&mut self) {
        self.connection.abort();
    }
}

/// One statement may not change a row twice.
fn newest_versions(page: &EventPage) -> Vec<&EventView> {
    let mut events: Vec<&EventView> = page.events.iter().collect();
    let recency = |order: &OrderView| ledger::recency(order.status, order.refunded, order.version, order.updated_at);
    events
        .sort_unstable_by_key(|EventView { order, .. }| (order.segment, order.order_id.key.0, Reverse(recency(order))));
    events.dedup_by_key(|event| event.order.order_id);
    events
}

/// The items of the newest versions, and with quantity 0 those of the versions that the page has before them.
fn items<'a>(page: &'a EventPage, newest: &[&'a OrderView]) -> impl Iterator<Item = (String, (&'a str, i32))> {
    let rows = |order: &'a OrderView, share: i32| {
        order.items.iter().map(move |item| (order.order_id.to_string(), (&*item.variant, item.quantity as i32 * share)))
    };
    let newest_versions: HashSet<_> = newest.iter().map(|order| (order.order_id, order.version)).collect();
    let orders = page.events.iter().map(|event| &event.order);
    orders.flat_map(move |order| rows(order, newest_versions.contains(&(order.order_id, order.version)).into()))
}

fn column<'a, T>(orders: &[&'a OrderView], cell: impl Fn(&'a OrderView) -> T) -> Vec<T> {
    orders.iter().copied().map(cell).collect()
}

fn time(Timestamp(milliseconds): Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds.try_into().unwrap_or_default())
}
