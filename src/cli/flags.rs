//! The flags that `serve` and `demo` share, and what they start.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytesize::{ByteSize, GIB};

use super::access_flags::AccessFlags;
use super::log::LogFlags;
use super::redis_flags::POLICY;
use crate::sale::{Options, SCRIPT_PAGE, Sales, start_redis_threads};
use crate::store::{Durability, Policy, Seeds, Servers, Store};
use crate::telemetry;
use crate::threads::Threads;

#[derive(clap::Args)]
pub struct ServiceFlags {
    #[command(flatten)]
    pub access: AccessFlags,

    #[command(flatten)]
    pub log: LogFlags,

    /// When a write is answered
    #[arg(long, env = "SECKILL_DURABILITY", value_enum, default_value = "replicated", ignore_case = true)]
    durability: DurabilityFlag,

    /// A primary with fewer healthy replicas takes no orders
    #[arg(long, env = "SECKILL_MIN_REPLICAS", value_name = "N", default_value_t = 0)]
    min_replicas: u8,

    /// An idle connection is closed after this, or when its room is needed. Keep it above your load balancer's
    #[arg(long, env = "SECKILL_IDLE_TIMEOUT", value_name = "DURATION", default_value = "65m", value_parser = idle_timeout)]
    pub idle_timeout: Duration,

    /// Every write is answered within this
    #[arg(long, env = "SECKILL_REQUEST_TIMEOUT", value_name = "DURATION", default_value = "2s", value_parser = request_timeout)]
    request_timeout: Duration,

    /// How much of its latest commits the instance keeps, to put back what Redis loses
    #[arg(long, env = "SECKILL_JOURNAL_SIZE", value_name = "SIZE", default_value = "16MiB", value_parser = journal_size)]
    journal_size: usize,

    /// For benchmarks: sleep this long inside the lock for each order
    #[arg(long, env = "SECKILL_SIMULATE_WORK", value_name = "DURATION", default_value = "0ms", value_parser = simulated_work)]
    simulate_work: Duration,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DurabilityFlag {
    /// Once every healthy replica has it
    Replicated,
    /// Once the primary has it, so a failover may lose it
    Primary,
}

impl From<DurabilityFlag> for Durability {
    fn from(flag: DurabilityFlag) -> Self {
        match flag {
            DurabilityFlag::Replicated => Self::Replicated,
            DurabilityFlag::Primary => Self::Primary,
        }
    }
}

impl ServiceFlags {
    pub fn open_sales(&self, redis: Seeds) -> Result<Arc<Sales>> {
        telemetry::install();
        let Self { request_timeout, simulate_work: simulated_work, journal_size, .. } = *self;
        let (durability, min_replicas) = (self.durability.into(), self.min_replicas.into());
        let policy = Policy {
            servers: Servers::Admitted,
            durability,
            min_replicas,
            refuses_eviction: true,
            patience: request_timeout,
            ..POLICY
        };
        let options = Options {
            request_timeout,
            simulated_work,
            does_upkeep: true,
            journal_size,
            script_page: SCRIPT_PAGE,
            callers: Some(Threads::current()),
        };
        Ok(Sales::open(Store::open(redis, policy, start_redis_threads()?), options))
    }
}

fn request_timeout(text: &str) -> Result<Duration, String> {
    duration_between(text, Duration::from_millis(50), Duration::from_secs(60))
}

fn idle_timeout(text: &str) -> Result<Duration, String> {
    duration_between(text, Duration::from_millis(100), Duration::from_hours(24))
}

fn simulated_work(text: &str) -> Result<Duration, String> {
    duration_between(text, Duration::ZERO, Duration::from_secs(60))
}

fn journal_size(text: &str) -> Result<usize, String> {
    // A bare 16 is more likely meant as MiB than as bytes.
    let size = text.trim().parse::<ByteSize>().ok().filter(|size| size.0 == 0 || text.contains(char::is_alphabetic));
    let size = size.ok_or("write it with a unit, as 512KiB, 16MiB or 1GiB")?;
    usize::try_from(size.0).ok().filter(|_| size.0 <= 4 * GIB).ok_or("it must be at most 4GiB".into())
}

fn duration_between(text: &str, least: Duration, most: Duration) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text.trim()).map_err(|_| "write it with a unit, as 250ms, 5s or 15m")?;
    if (least..=most).contains(&duration) {
        Ok(duration)
    } else {
        Err(format!("it must be from {} to {}", humantime::format_duration(least), humantime::format_duration(most)))
    }
}
