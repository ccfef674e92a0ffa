//! Ways for Redis to come back with less than was acknowledged. Each returns once the sale can go on.

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use tempfile::NamedTempFile;
use tokio::time::sleep;

use super::Damage;
use super::redis_faults::WHILE;
use super::stage::Stage;
use crate::ledger::ProductId;
use crate::measure::admin_of;
use crate::sandbox::{Postgres, Process, Signal, until};

impl Stage {
    pub async fn promote_a_stale_replica(&mut self) -> Result<Damage> {
        self.replica().process.signal(Signal::STOP)?;
        self.primary().ask::<()>(&["CLIENT", "KILL", "TYPE", "replica"]).await?;
        self.until_the_replica_is_marked_failed().await?;
        sleep(2 * WHILE).await;
        self.let_the_last_replies_arrive().await?;
        self.servers[self.victim].process.kill();
        self.replica().process.signal(Signal::CONT)?;
        let damage = self.promotion().await?;
        self.healing(damage).await
    }

    pub async fn restart_from_a_snapshot(&mut self) -> Result<Damage> {
        let snapshot = self.primary().snapshot()?;
        sleep(2 * WHILE).await;
        self.let_the_last_replies_arrive().await?;
        self.servers[self.victim].restart_from(&snapshot).await?;
        self.healing(self.damage(None)).await
    }

    pub async fn wipe_redis(&mut self) -> Result<Damage> {
        let primaries = &self.servers[..self.servers.len() / 2];
        try_join_all(primaries.iter().map(|primary| primary.ask::<()>(&["FLUSHALL"]))).await?;
        self.healing(Damage::default()).await
    }

    /// No process outlives the loss, so only the sink's table knows of it.
    pub async fn restore_from_the_sink(&mut self, products: [&ProductId; 2]) -> Result<Damage> {
        let (postgres, log) = (Postgres::start().await?, NamedTempFile::new()?);
        let mut sink = self.start_sink(&postgres, &log)?;
        let snapshot = self.primary().snapshot()?;
        sleep(2 * WHILE).await;
        self.instances.iter_mut().for_each(|instance| instance.process.kill());
        until_all_is_copied(&postgres, products.len()).await?;
        sink.kill();
        self.servers[self.victim].restart_from(&snapshot).await?;

        let sink = self.start_sink(&postgres, &log)?;
        until("the halts", || async { Ok(sink.log().matches("the product is halted").count() >= products.len()) })
            .await?;
        for index in 0..self.instances.len() {
            self.replace_instance(index).await?;
        }
        self.run_command(&["restore", "--all-halted"], &postgres).await?;
        for product in products {
            self.run_command(&["resume", product], &postgres).await?;
        }
        Ok(Damage::default())
    }

    /// A kill can reset a connection before its last reply has been read. That commit would be in no journal, and the
    /// product would rightly be halted.
    async fn let_the_last_replies_arrive(&self) -> Result<()> {
        self.primary().process.signal(Signal::STOP)?;
        sleep(WHILE / 7).await;
        Ok(())
    }

    /// The drill's own check is that Redis did lose something.
    async fn healing(&self, damage: Damage) -> Result<Damage> {
        let admins = [admin_of(&self.instances[0])?, admin_of(&self.instances[1])?];
        let has_healed = || async {
            let texts = try_join_all(admins.iter().map(|admin| admin.metrics())).await?;
            let mut counts =
                texts.iter().flat_map(|text| text.lines()).filter_map(|it| it.strip_prefix("seckill_healings_total "));
            Ok(counts.any(|count| count != "0"))
        };
        Ok(Damage { own_check_ok: Some(until("a healing", has_healed).await.is_ok()), ..damage })
    }

    fn start_sink(&self, postgres: &Postgres, log: &NamedTempFile) -> Result<Process> {
        let mut command = Process::command(std::env::current_exe()?);
        command.env_clear().env("SECKILL_REDIS", self.redis_urls()).env("SECKILL_POSTGRES", postgres.url());
        Process::spawn(command.arg("sink"), log.path())
    }

    async fn run_command(&self, words: &[&str], postgres: &Postgres) -> Result<()> {
        let (mut command, instance) = (tokio::process::Command::new(std::env::current_exe()?), &self.instances[0]);
        command.env_clear().env("SECKILL_SERVER", format!("http://{}", instance.address));
        command.env("SECKILL_ADMIN_TOKEN", &instance.admin_token).env("SECKILL_POSTGRES", postgres.url());
        let output = command.arg("product").args(words).kill_on_drop(true).output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }
}

async fn until_all_is_copied(postgres: &Postgres, products: usize) -> Result<()> {
    let database = postgres.connect().await?;
    let now: std::time::SystemTime = database.query_one("SELECT now()", &[]).await?.get(0);
    let level = "SELECT FROM seckill_sink_progress WHERE lag = 0 AND checked_at > $1";
    until("the sink to catch up", || async {
        Ok(database.query(level, &[&now]).await.is_ok_and(|rows| rows.len() == products))
    })
    .await
}
