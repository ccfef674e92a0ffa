use std::time::Duration;

use anyhow::Result;

use super::flags::{ServiceFlags, redis_seeds};
use super::signals::stop_requested;
use crate::http;

/// How long the first requests wait in the backlog for Redis to be found.
const START_PATIENCE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Flags {
    /// A single Redis, or one or more members of a cluster: redis://[user:password@]host:port, or rediss://
    #[arg(long, env = "SECKILL_REDIS", value_name = "URL[,URL…]", hide_env_values = true)]
    redis: String,

    #[command(flatten)]
    service: ServiceFlags,
}

pub async fn run(Flags { redis, service }: Flags) -> Result<()> {
    let (seeds, access) = (redis_seeds(&redis)?, service.access()?);
    let stop = stop_requested()?;
    let listener = service.bind()?;
    let sales = service.open_sales(seeds);
    if let Err(error) = sales.store().wait_until_reachable(START_PATIENCE).await {
        tracing::warn!("answering `unavailable` until Redis can be used: {error}");
    }
    println!("Listening on http://{}", listener.local_addr()?);
    http::serve(listener, sales, access, stop).await;
    Ok(())
}
