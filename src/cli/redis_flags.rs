//! The flags that say where Redis is.

use std::path::PathBuf;

use anyhow::ensure;

use super::UsageError;
use crate::store::Seeds;

#[derive(clap::Args)]
pub struct RedisFlags {
    /// A single Redis, or one or more members of a cluster: redis://USER:PASSWORD@HOST:PORT, or rediss:// for TLS
    #[arg(long, env = "SECKILL_REDIS", value_name = "URL[,URL…]", hide_env_values = true)]
    redis: String,

    /// --redis lists Sentinels, and this is their name for the primary
    #[arg(long, env = "SECKILL_SENTINEL_MASTER", value_name = "NAME")]
    sentinel_master: Option<String>,

    /// For rediss://, trust the certificates in this PEM file and not the system's
    #[arg(long, env = "SECKILL_REDIS_CA", value_name = "FILE")]
    redis_ca: Option<PathBuf>,
}

impl RedisFlags {
    pub fn seeds(&self) -> Result<Seeds, UsageError> {
        let mut seeds = redis_seeds(&self.redis)?;
        seeds.sentinel_master.clone_from(&self.sentinel_master);
        if let Some(path) = &self.redis_ca {
            let mut trust = || {
                let pem = std::fs::read_to_string(path)?;
                ensure!(pem.contains("BEGIN CERTIFICATE"), "it holds no certificate in PEM form");
                Ok(seeds.trust(pem.as_bytes())?)
            };
            trust().map_err(|error| UsageError(format!("--redis-ca {}: {error}", path.display())))?;
        }
        Ok(seeds)
    }
}

/// Not a clap parser, whose error would repeat the URL and its password.
pub fn redis_seeds(urls: &str) -> Result<Seeds, UsageError> {
    urls.parse().map_err(|error| UsageError(format!("--redis: {error}")))
}
