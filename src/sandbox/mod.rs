//! Real local processes, for the demo, the measurements, the drills and the tests. Each ends when its value
//! is dropped, or when this process does.

mod cluster;
mod instance;
mod ports;
mod postgres;
mod process;
mod proxy;
mod redis_server;
mod replicated;
#[cfg(feature = "sandbox")]
pub mod simulation;
mod zookeeper;

use std::time::Duration;

use anyhow::{Context, Result};

pub use cluster::Cluster;
pub use instance::Instance;
pub use postgres::Postgres;
pub use process::Process;
pub use proxy::{Proxy, Stopped};
pub use redis_server::RedisServer;
pub use replicated::{SENTINEL_MASTER, primary_and_replica, sentinels_of};
pub use rustix::process::Signal;
pub use zookeeper::ZooKeeper;

const PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Asks until `holds` says yes or fails.
pub async fn until<F: Future<Output = Result<bool>>>(what: &str, mut holds: impl FnMut() -> F) -> Result<()> {
    let polling = async {
        while !holds().await? {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    };
    tokio::time::timeout(PATIENCE, polling).await.with_context(|| format!("waited {PATIENCE:?} for {what}"))?
}
