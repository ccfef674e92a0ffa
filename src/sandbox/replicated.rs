//! A primary and its replica outside a cluster, and Sentinels to watch them.

use std::collections::HashMap;

use anyhow::Result;
use futures_util::future::try_join_all;

use super::{RedisServer, until};

pub const SENTINEL_MASTER: &str = "shop";

/// Returns once the replica has had its first sync.
pub async fn primary_and_replica(flags: &[&str]) -> Result<[RedisServer; 2]> {
    let primary = RedisServer::start(flags).await?;
    let replica =
        RedisServer::start(&[flags, &["--replicaof", "127.0.0.1", &primary.port.to_string()]].concat()).await?;
    until("the replica to sync", || primary.has_replica_online()).await?;
    Ok([primary, replica])
}

/// Returns once the three know each other and the replica, and so can fail over.
pub async fn sentinels_of(primary: &RedisServer) -> Result<Vec<RedisServer>> {
    let config = format!(
        "sentinel monitor {SENTINEL_MASTER} 127.0.0.1 {} 2\n\
         sentinel down-after-milliseconds {SENTINEL_MASTER} 2000\n\
         sentinel failover-timeout {SENTINEL_MASTER} 3000\n",
        primary.port
    );
    let sentinels = try_join_all((0..3).map(|_| RedisServer::start_sentinel(&config))).await?;
    for sentinel in &sentinels {
        let is_ready = || async {
            let about: HashMap<String, String> = sentinel.ask(&["SENTINEL", "MASTER", SENTINEL_MASTER]).await?;
            Ok(about["num-other-sentinels"] == "2" && about["num-slaves"] == "1")
        };
        until("the Sentinels to meet", is_ready).await?;
    }
    Ok(sentinels)
}
