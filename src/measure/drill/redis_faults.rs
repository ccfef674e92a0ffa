//! Ways for Redis to fail. Each returns once its fault is over.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::Damage;
use super::stage::Stage;
use crate::sale::SegmentView;
use crate::sandbox::{RedisServer, Signal, until};

/// Long enough for many batches, and shorter than the time that it takes to mark a server failed.
pub const WHILE: Duration = Duration::from_millis(700);
const REPEATS: u32 = 25;
const BETWEEN_REPEATS: Duration = Duration::from_millis(80);

impl Stage {
    pub async fn kill_primary(&mut self) -> Result<Damage> {
        self.servers[self.victim].process.kill();
        let damage = self.promotion().await?;
        sleep(WHILE).await;
        self.servers[self.victim].restart().await?;
        until("the old primary to rejoin", || self.replica().has_replica_online()).await?;
        Ok(damage)
    }

    pub async fn freeze_primary(&mut self) -> Result<Damage> {
        self.primary().process.signal(Signal::STOP)?;
        let damage = self.promotion().await?;
        sleep(WHILE).await;
        self.primary().process.signal(Signal::CONT)?;
        until("the old primary to rejoin", || self.replica().has_replica_online()).await?;
        Ok(damage)
    }

    pub async fn kill_primary_ahead_of_its_replica(&mut self) -> Result<Damage> {
        self.replica().process.signal(Signal::STOP)?;
        // Otherwise the writes would wait in the replica's socket, and reach it when it wakes.
        self.primary().ask::<()>(&["CLIENT", "KILL", "TYPE", "replica"]).await?;
        sleep(WHILE).await;
        self.servers[self.victim].process.kill();
        self.replica().process.signal(Signal::CONT)?;
        self.promotion().await
    }

    pub async fn restart_primary(&mut self) -> Result<Damage> {
        self.servers[self.victim].restart().await?;
        Ok(self.damage(None))
    }

    pub async fn kill_replica(&mut self) -> Result<Damage> {
        let replica = self.replica_index();
        self.servers[replica].process.kill();
        self.until_the_replica_is_marked_failed().await?;
        sleep(WHILE).await;
        self.servers[replica].restart().await?;
        until("the replica to rejoin", || self.primary().has_replica_online()).await?;
        Ok(self.damage(None))
    }

    pub async fn exhaust_memory(&mut self) -> Result<Damage> {
        self.primary().ask::<()>(&["CONFIG", "SET", "maxmemory", "1"]).await?;
        sleep(2 * WHILE).await;
        self.primary().ask::<()>(&["CONFIG", "SET", "maxmemory", "0"]).await?;
        Ok(self.damage(None))
    }

    pub async fn kill_all_redis(&mut self) -> Result<()> {
        self.servers.iter_mut().for_each(|server| server.process.kill());
        sleep(WHILE).await;
        try_join_all(self.servers.iter_mut().map(RedisServer::restart)).await.map(drop)
    }

    pub async fn keep_asking_all(&mut self, command: &[&str]) -> Result<()> {
        for _ in 0..REPEATS {
            try_join_all(self.servers.iter().map(|server| server.ask::<()>(command))).await?;
            sleep(BETWEEN_REPEATS).await;
        }
        Ok(())
    }

    /// One key at a time, so that each segment is split between two primaries for a while.
    pub async fn move_slots(&mut self, segments: &[SegmentView]) -> Result<()> {
        let (primaries, mut moved) = (&self.servers[..self.servers.len() / 2], HashSet::new());
        for segment in segments.iter().filter(|segment| moved.insert(segment.slot)) {
            let from = self.server_at(&segment.node);
            let (source, target) = (&primaries[from], &primaries[(from + 1) % primaries.len()]);
            let (source_id, target_id): (String, String) =
                (source.ask(&["CLUSTER", "MYID"]).await?, target.ask(&["CLUSTER", "MYID"]).await?);
            let (slot, port) = (segment.slot.to_string(), target.port.to_string());
            target.ask::<()>(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &source_id]).await?;
            source.ask::<()>(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &target_id]).await?;
            while let [key] = &source.ask::<Vec<String>>(&["CLUSTER", "GETKEYSINSLOT", &slot, "1"]).await?[..] {
                source.ask::<()>(&["MIGRATE", "127.0.0.1", &port, key, "0", "5000"]).await?;
                sleep(BETWEEN_REPEATS / 4).await;
            }
            for server in [target, source] {
                server.ask::<()>(&["CLUSTER", "SETSLOT", &slot, "NODE", &target_id]).await?;
            }
            sleep(2 * BETWEEN_REPEATS).await;
        }
        Ok(())
    }

    pub async fn until_the_replica_is_marked_failed(&self) -> Result<()> {
        let is_marked = || async { Ok(self.primary().ask::<String>(&["CLUSTER", "NODES"]).await?.contains(",fail ")) };
        until("the replica to be marked failed", is_marked).await
    }

    pub async fn promotion(&self) -> Result<Damage> {
        // A Sentinel cuts every connection to the replica as it promotes it.
        let role = || self.replica().ask::<String>(&["INFO", "replication"]);
        let is_promoted = || async { Ok(role().await.is_ok_and(|info| info.contains("role:master"))) };
        until("the replica to be promoted", is_promoted).await?;
        Ok(self.damage(Some(Instant::now())))
    }

    pub fn damage(&self, promoted_at: Option<Instant>) -> Damage {
        Damage { victim: Some(self.primary().address()), promoted_at, own_check_ok: None }
    }

    pub fn primary(&self) -> &RedisServer {
        &self.servers[self.victim]
    }

    pub fn replica(&self) -> &RedisServer {
        &self.servers[self.replica_index()]
    }

    fn replica_index(&self) -> usize {
        self.victim + self.servers.len() / 2
    }
}
