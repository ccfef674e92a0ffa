use std::path::PathBuf;
use std::pin::pin;

use anyhow::{Result, bail, ensure};

use super::output::OutputFile;
use crate::cli::redis_flags::{POLICY, redis_seeds};
use crate::cli::signals::stop_requested;
use crate::measure::compare::{Method, compare};
use crate::measure::report;
use crate::sandbox::Cluster;

#[derive(clap::Args)]
pub struct Flags {
    /// Seconds of load for each of the eight arms
    #[arg(long, value_name = "N", default_value = "6", value_parser = seconds)]
    seconds: f64,

    /// Buyers at a time
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    connections: u16,

    /// Measure on this Redis, not on a local cluster. Only products of its own are touched, and removed
    #[arg(long, value_name = "URL[,URL…]")]
    redis: Option<String>,

    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,

    /// Write the results as one HTML page with charts
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

pub async fn run(flags: Flags) -> Result<()> {
    flags.redis.as_deref().map(redis_seeds).transpose()?;
    let json = flags.json.map(OutputFile::reserve).transpose()?;
    let page = flags.report.map(OutputFile::reserve).transpose()?;
    if cfg!(debug_assertions) {
        tracing::warn!("this is a debug build, so its figures say little");
    }

    let mut stop = pin!(stop_requested()?);
    let (redis, _cluster) = match flags.redis {
        Some(redis) => (redis, None),
        None => {
            eprintln!("starting a Redis Cluster of 3 primaries and 3 replicas");
            tokio::select! {
                cluster = Cluster::start(3, &[]) => cluster.map(|cluster| (cluster.urls(), Some(cluster)))?,
                () = &mut stop => bail!("stopped before the end"),
            }
        }
    };
    let comparison =
        compare(&redis, POLICY, Method { seconds: flags.seconds, connections: flags.connections.into() }, stop).await?;

    println!("\n{}", report::text(&comparison));
    if let Some(file) = json {
        file.write(&(serde_json::to_string_pretty(&comparison)? + "\n"))?;
    }
    if let Some(file) = page {
        file.write(&report::html(&comparison))?;
    }
    ensure!(comparison.rows.iter().all(|row| row.audit_ok), "an audit failed");
    Ok(())
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text.trim().trim_end_matches('s').parse().ok();
    seconds.filter(|seconds| (0.1..=600.0).contains(seconds)).ok_or("it must be a number from 0.1 to 600")
}
