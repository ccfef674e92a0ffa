//! The tables' format, and the steps that lead to it.

use anyhow::Result;
use tokio_postgres::Client;

/// Step `n` turns format `n` into the next. A released step never changes.
const STEPS: &[&str] = &[include_str!("format_1.sql")];
pub const FORMAT: i32 = STEPS.len() as i32;

/// Makes sinks that start together take turns. The key spells "seckill".
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(x'7365636b696c6c'::bigint)";

#[derive(Debug, thiserror::Error)]
#[error("the tables have format {0}, and this seckill writes format {FORMAT}; run the seckill that made them")]
pub struct OtherFormat(i32);

/// Changes nothing if the format is current, so from then on a role needs no right to create.
pub async fn migrate(client: &mut Client) -> Result<()> {
    let transaction = client.transaction().await?;
    transaction.batch_execute(TAKE_TURN).await?;
    let exists = transaction.query_one("SELECT to_regclass('seckill_sink_format') IS NOT NULL", &[]).await?;
    let mut format = 0;
    if exists.try_get(0)? {
        format = transaction.query_one("SELECT version FROM seckill_sink_format", &[]).await?.try_get(0)?;
    }
    for step in STEPS.iter().skip(format as usize) {
        format += 1;
        transaction.batch_execute(step).await?;
        transaction.execute("UPDATE seckill_sink_format SET version = $1", &[&format]).await?;
    }
    check_format(format)?;
    Ok(transaction.commit().await?)
}

pub fn check_format(found: i32) -> Result<(), OtherFormat> {
    if found == FORMAT { Ok(()) } else { Err(OtherFormat(found)) }
}
