use std::convert::Infallible;

use anyhow::Result;

use super::Instance;

pub const LOCK_TABLE: &str = "CREATE TABLE locks (name text PRIMARY KEY, owner text, taken_at timestamptz)";
const INSERT: &str = "INSERT INTO locks VALUES ($1, $2, now()) ON CONFLICT DO NOTHING RETURNING owner";
const DELETE: &str = "DELETE FROM locks WHERE name = $1 RETURNING owner";
const SWEEP: &str = "DELETE FROM locks WHERE name = $1 AND taken_at < now() - ($2 || 'ms')::interval RETURNING owner";

/// The unique key lets one in. Only that one deletes the row, so its death locks all out.
pub async fn row(me: &Instance) -> Result<()> {
    let (key, name, _) = me.terms();
    while me.servers.sql(INSERT, &[key, name]).await?.is_none() {
        me.note("INSERT finds the row taken");
        me.wait().await;
    }
    me.step("INSERT", "INSERT adds the row").await;
    me.sell(None).await?;
    me.deleted("DELETE", me.servers.sql(DELETE, &[key]).await?, name).await;
    Ok(())
}

/// A sweeper deletes old rows. It cannot tell a dead holder from a slow one.
pub async fn swept(me: &Instance) -> Result<()> {
    tokio::select! {
        done = row(me) => done,
        Err(error) = sweep(me) => Err(error),
    }
}

async fn sweep(me: &Instance) -> Result<Infallible> {
    let (key, _, lease) = me.terms();
    loop {
        tokio::time::sleep(me.part.lease / 5).await;
        if let Some(owner) = me.servers.sql(SWEEP, &[key, &lease]).await? {
            me.note(format_args!("sweeps away {owner}'s old row"));
        }
    }
}
