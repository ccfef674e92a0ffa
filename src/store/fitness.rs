//! Whether Redis is set up to keep a sale's promises. It asks `INFO`, since managed Redis often
//! blocks `CONFIG`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use redis::{Pipeline, Value};
use tokio::time::sleep;

use super::{Ack, Call, Durability, Node, Store};

/// Exists while some primary has had a replica in the last day. So an instance can still start after a
/// failover, when the only replica has become the primary.
const HAD_A_REPLICA: &str = "seckill:{catalog}:had_a_replica";
const REPLICA_REMEMBERED_FOR: Duration = Duration::from_hours(24);
const RENEWAL: Duration = Duration::from_mins(10);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A setting of Redis that would break a promise. The text gives the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unfit(String);

impl Store {
    /// Checks each primary that answers, and logs a warning for what is only a risk.
    pub async fn check_fitness(&self) -> Result<(), Unfit> {
        let (topology, mut forgetful) = (self.topology(), Vec::new());
        let is_replicated = self.policy.durability == Durability::Replicated;
        for node in topology.primaries().iter().filter(|node| node.health().is_ok()) {
            node.check_keeps_its_keys().map_err(|error| Unfit(error.to_string()))?;
            if is_replicated {
                check_takes_wait(node).await?;
            }
            let Ok(info) = node.info(&["persistence", "replication"]).await else { continue };
            if info.get("aof_enabled") != Some("1") {
                forgetful.push((node.address(), info.replica_links().count()));
            }
        }
        let keeps_nothing =
            forgetful.len() == topology.primaries().len() && forgetful.iter().all(|(_, replicas)| *replicas == 0);
        if let Some((address, _)) = forgetful.first().filter(|_| is_replicated && keeps_nothing)
            && self.run::<bool>(Call::plain("EXISTS", HAD_A_REPLICA), Ack::Primary).await.is_ok_and(|had| !had)
        {
            return Err(Unfit(format!(
                "Redis at {address} has no append-only file and no replica, so a restart would lose orders and sell \
                their units again. On each primary run `redis-cli CONFIG SET appendonly yes`, and put `appendonly \
                yes` in its redis.conf; or accept the risk with `--durability primary`"
            )));
        }
        for (address, _) in forgetful {
            tracing::warn!(
                "Redis at {address} has no append-only file, so a restart may lose orders; set `appendonly yes`"
            );
        }
        Ok(())
    }

    /// Keeps the note that [`Self::check_fitness`] goes by.
    pub async fn keep_noting_replicas(&self) -> Infallible {
        let has_a_replica = |node: &Arc<Node>| node.health().is_ok_and(|replicas| replicas > 0);
        let note = || Call::plain("SET", HAD_A_REPLICA).arg(("", "EX", REPLICA_REMEMBERED_FOR.as_secs()));
        loop {
            let is_noted = self.topology().primaries().iter().any(has_a_replica)
                && self.run::<()>(note(), Ack::Barrier).await.is_ok();
            sleep(if is_noted { RENEWAL } else { RETRY_PAUSE }).await;
        }
    }
}

async fn check_takes_wait(node: &Node) -> Result<(), Unfit> {
    match node.urgent_calls.pool.send(Pipeline::new().cmd("WAIT").arg(0).arg(1)).await.as_deref() {
        Ok([Value::ServerError(error)]) if !matches!(error.code(), "LOADING" | "BUSY") => Err(Unfit(format!(
            "Redis at {} refuses WAIT ({error}); allow it, or accept that a failover may lose orders with \
            `--durability primary`",
            node.address()
        ))),
        _ => Ok(()),
    }
}
