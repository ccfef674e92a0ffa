use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use redis::{AsyncConnectionConfig, FromRedisValue};
use tempfile::TempDir;

use super::ports::{free_port, on_free_ports};
use super::process::Process;
use super::{PATIENCE, Signal, until};

const USUAL_FLAGS: &[&str] =
    &["--appendonly", "yes", "--save", "", "--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"];

/// A data server's, and a Sentinel's.
const READY_LINES: [&str; 2] = ["Ready to accept", "+monitor"];

const HOW_TO_INSTALL: &str = "Install Redis 7 or later: `apt install redis-server`, `brew install redis` or \
    `conda install -c conda-forge redis-server`. In a checkout, `make run` does it for you";

/// One `redis-server` on loopback, with an append-only file in a temporary folder.
pub struct RedisServer {
    pub process: Process,
    pub port: u16,
    /// For the cluster's gossip.
    pub bus_port: u16,
    flags: Vec<String>,
    folder: TempDir,
}

pub struct Snapshot(TempDir);

impl RedisServer {
    pub async fn start(flags: &[&str]) -> Result<Self> {
        Self::launch(&[USUAL_FLAGS, flags].concat(), None).await
    }

    pub async fn start_sentinel(config: &str) -> Result<Self> {
        Self::launch(&["--sentinel"], Some(config)).await
    }

    async fn launch(flags: &[&str], config: Option<&str>) -> Result<Self> {
        check_installed()?;
        on_free_ports(|| async { Self::launch_on(free_port()?, free_port()?, flags, config).await }).await
    }

    async fn launch_on(port: u16, bus_port: u16, extra: &[&str], config: Option<&str>) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("seckill-redis-").tempdir().context("no temporary folder")?;
        let mut flags = Vec::new();
        if let Some(config) = config {
            let path = folder.path().join("redis.conf");
            std::fs::write(&path, config)?;
            flags.push(path.display().to_string());
        }
        let ports = format!("--bind 127.0.0.1 --port {port} --cluster-port {bus_port}");
        flags.extend(ports.split(' ').chain(extra.iter().copied()).map(Into::into));
        let process = spawn(&folder, &flags)?;
        let mut server = Self { process, port, bus_port, flags, folder };
        server.wait_until_up().await?;
        Ok(server)
    }

    /// Kills the server if it runs, and starts it on the same port and files.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.kill();
        self.process = spawn(&self.folder, &self.flags)?;
        self.wait_until_up().await
    }

    /// Its append-only file and its last `SAVE`, as they are now.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let copy = tempfile::Builder::new().prefix("seckill-snapshot-").tempdir()?;
        self.process.signal(Signal::STOP)?;
        let copied = copy_data(self.folder.path(), copy.path());
        self.process.signal(Signal::CONT)?;
        copied.map(|()| Snapshot(copy))
    }

    /// Kills the server, and starts it with only the data that it had then.
    pub async fn restart_from(&mut self, Snapshot(copy): &Snapshot) -> Result<()> {
        self.process.kill();
        copy_data(copy.path(), self.folder.path())?;
        self.restart().await
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    pub fn urls(servers: &[Self]) -> String {
        servers.iter().map(Self::url).collect::<Vec<_>>().join(",")
    }

    pub async fn has_replica_online(&self) -> Result<bool> {
        Ok(self.ask::<String>(&["INFO", "replication"]).await?.contains("state=online"))
    }

    pub async fn ask<T: FromRedisValue>(&self, words: &[&str]) -> Result<T> {
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(Some(PATIENCE)).set_response_timeout(Some(PATIENCE));
        let mut connection =
            redis::Client::open(self.url())?.get_multiplexed_async_connection_with_config(&config).await?;
        let reply = redis::cmd(words[0]).arg(&words[1..]).query_async(&mut connection).await;
        reply.with_context(|| format!("{} failed on port {}", words[0], self.port))
    }

    /// Reads the log, since whatever answers on the port may be someone else's server.
    async fn wait_until_up(&mut self) -> Result<()> {
        let process = &mut self.process;
        let is_up = || {
            std::future::ready(
                process.check_running().map(|()| READY_LINES.iter().any(|line| process.log().contains(line))),
            )
        };
        until("it to accept connections", is_up).await.context("redis-server did not start")
    }
}

fn spawn(folder: &TempDir, flags: &[String]) -> Result<Process> {
    let mut command = Process::command("redis-server");
    Process::spawn(command.args(flags).arg("--dir").arg(folder.path()), &folder.path().join("redis.log"))
}

/// The append-only file's manifest says which of its parts count, so parts that were written since do no harm.
fn copy_data(from: &Path, to: &Path) -> Result<()> {
    for data in ["appendonlydir", "dump.rdb"].map(|name| from.join(name)).iter().filter(|data| data.exists()) {
        ensure!(Command::new("cp").arg("-R").arg(data).arg(to).status()?.success(), "cannot copy Redis's files");
    }
    Ok(())
}

fn check_installed() -> Result<()> {
    let output = match Command::new("redis-server").arg("--version").output() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("redis-server is not on the PATH. {HOW_TO_INSTALL}"),
        output => output.context("cannot run redis-server")?,
    };
    let version = String::from_utf8_lossy(&output.stdout);
    let major = version.split_once("v=").and_then(|(_, rest)| rest.split('.').next()?.parse::<u32>().ok());
    ensure!(major.is_none_or(|major| major >= 7), "redis-server is too old. {HOW_TO_INSTALL}");
    Ok(())
}
