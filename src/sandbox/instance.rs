use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::process::Process;
use super::until;

/// A `seckill serve` process on a free loopback port.
pub struct Instance {
    pub process: Process,
    pub address: SocketAddr,
    pub admin_token: String,
    _log: NamedTempFile,
}

impl Instance {
    /// The instance trusts `user_id`, unless `flags` turn that off or have buyers sign in.
    pub async fn start(binary: &Path, redis: &str, flags: &[&str]) -> Result<Self> {
        let admin_token = format!("{:032x}", rand::random::<u128>());
        let mut command = Process::command(binary);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("SECKILL_")) {
            command.env_remove(name);
        }
        // Secrets go by the environment, where `ps` does not show them.
        command.env("SECKILL_REDIS", redis).env("SECKILL_ADMIN_TOKEN", &admin_token);
        if !flags.iter().any(|flag| flag.starts_with("--jwt-")) {
            command.env("SECKILL_TRUST_USER_ID", "true");
        }
        command.env("SECKILL_LISTEN", "127.0.0.1:0").arg("serve").args(flags);

        let log = tempfile::Builder::new().prefix("seckill-serve-").tempfile()?;
        let mut process = Process::spawn(&mut command, log.path())?;
        let announced = || std::future::ready(process.check_running().map(|()| address_in(&process.log()).is_some()));
        until("it to listen", announced).await.context("seckill serve did not start")?;
        let address = address_in(&process.log()).context("seckill serve gave no address")?;
        Ok(Self { process, address, admin_token, _log: log })
    }
}

fn address_in(log: &str) -> Option<SocketAddr> {
    log.split_once("Listening on http://")?.1.split_once('\n')?.0.parse().ok()
}
