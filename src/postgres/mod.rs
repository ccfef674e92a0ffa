//! How the sink and the lock table reach PostgreSQL.

mod certificate;
mod encryption;
mod home_files;
mod options;
mod places;
mod schema;
mod target;
mod tls;

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

#[cfg(feature = "service")]
pub use schema::OtherFormat;
pub use schema::Schema;
pub use target::Target;

/// It lets a write see what another has just committed, where a stricter level would fail it.
const ISOLATION: &str = "ISOLATION LEVEL READ COMMITTED";

/// Runs one statement under `settings`, which are `SET LOCAL`s, in one round trip. Nothing is set for the
/// session, since a pooler such as PgBouncer hands that on to its other clients.
pub async fn query_with(
    client: &mut Client,
    settings: &str,
    sql: &str,
    parameters: &[(&(dyn ToSql + Sync), Type)],
) -> Result<Vec<Row>> {
    let begin = format!("BEGIN {ISOLATION}; {settings}");
    // Each is sent when it is first polled, so the transaction ends even if this future is dropped.
    let (begun, rows, committed) = tokio::join!(
        biased;
        client.batch_execute(&begin),
        client.query_typed(sql, parameters),
        client.batch_execute("COMMIT"),
    );
    begun.and(rows).and_then(|rows| committed.map(|()| rows)).map_err(plain)
}

/// Leaves out the server's detail, which quotes the user's row over several lines.
pub fn plain(error: tokio_postgres::Error) -> anyhow::Error {
    match error.as_db_error() {
        Some(refusal) => anyhow!("PostgreSQL says: {}", refusal.message()),
        None => error.into(),
    }
}

pub async fn within<T>(patience: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(patience, work).await.map_err(|_| anyhow!("PostgreSQL did not answer within {patience:?}"))?
}
