use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use redis::FromRedisValue;
use tempfile::TempDir;

use super::process::Process;
use super::until;

/// Below the ports that the kernel hands to outgoing connections.
const PORTS: Range<u16> = 12_000..20_000;
/// Another process can take a free port before Redis does.
const START_ATTEMPTS: u32 = 3;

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

impl RedisServer {
    pub async fn start(flags: &[&str]) -> Result<Self> {
        check_installed()?;
        let mut attempt = 1;
        loop {
            match Self::start_on(free_port()?, free_port()?, flags).await {
                Err(_) if attempt < START_ATTEMPTS => attempt += 1,
                result => return result,
            }
        }
    }

    async fn start_on(port: u16, bus_port: u16, extra: &[&str]) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("seckill-redis-").tempdir().context("no temporary folder")?;
        let usual = format!(
            "--bind 127.0.0.1 --port {port} --cluster-port {bus_port} --appendonly yes \
             --repl-diskless-sync-delay 0 --repl-ping-replica-period 1"
        );
        let flags: Vec<String> =
            usual.split(' ').chain(["--save", ""]).chain(extra.iter().copied()).map(Into::into).collect();
        let process = spawn(&folder, &flags)?;
        let mut server = Self { process, port, bus_port, flags, folder };
        server.wait_until_up().await?;
        Ok(server)
    }

    /// Kills the server if it runs, and starts it on the same port and files.
    #[allow(dead_code, reason = "only the tests restart a server")]
    pub async fn restart(&mut self) -> Result<()> {
        self.process.kill();
        self.process = spawn(&self.folder, &self.flags)?;
        self.wait_until_up().await
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub async fn ask<T: FromRedisValue>(&self, words: &[&str]) -> Result<T> {
        let mut connection = redis::Client::open(self.url())?.get_multiplexed_async_connection().await?;
        let reply = redis::cmd(words[0]).arg(&words[1..]).query_async(&mut connection).await;
        reply.with_context(|| format!("{} failed on port {}", words[0], self.port))
    }

    /// Reads the log, since whatever answers on the port may be someone else's server.
    async fn wait_until_up(&mut self) -> Result<()> {
        let process = &mut self.process;
        let is_up = || std::future::ready(process.check_running().map(|()| process.log().contains("Ready to accept")));
        until("it to accept connections", is_up).await.context("redis-server did not start")
    }
}

fn spawn(folder: &TempDir, flags: &[String]) -> Result<Process> {
    let mut command = Process::command("redis-server");
    Process::spawn(command.args(flags).arg("--dir").arg(folder.path()), &folder.path().join("redis.log"))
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

fn free_port() -> Result<u16> {
    let mut candidates = PORTS.map(|_| rand::random_range(PORTS));
    candidates.find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()).context("no free port on loopback")
}
