use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::OptionFuture;

use super::UsageError;
use super::access_flags::address;
use super::flags::DurabilityFlag;
use super::log::LogFlags;
use super::redis_flags::{POLICY, RedisFlags};
use super::signals::stop_requested;
use crate::postgres::Target;
use crate::sale::{Options, SCRIPT_PAGE, Sales};
use crate::sink::webhook::{self, Endpoint, EventType, Start, Webhook};
use crate::sink::{self, Progress, table};
use crate::store::{Durability, Policy, Seeds, Servers, Store};
use crate::threads::Threads;

/// How long Redis may take to be found at the start, and then for each read.
const REDIS_PATIENCE: Duration = Duration::from_secs(5);

// Secrets are parsed here and not by clap, whose error would repeat them.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("destination").required(true).multiple(true))]
pub struct Flags {
    #[command(flatten)]
    redis: RedisFlags,

    /// Keep the orders in this database: postgres://user:password@host:5432/database[?sslmode=verify-full]. What
    /// the URL leaves out comes from PGSSLMODE, PGPASSWORD and the other variables of psql
    #[arg(long, env = "SECKILL_POSTGRES", value_name = "URL", hide_env_values = true, group = "destination")]
    postgres: Option<String>,

    /// Post each event here, as the Standard Webhooks specification says
    #[arg(long, env = "SECKILL_WEBHOOK", value_name = "URL", hide_env_values = true)]
    #[arg(group = "destination", requires = "webhook_secret")]
    webhook: Option<String>,

    /// Signs the webhooks. While you change it, give both, with a comma between them
    #[arg(long, env = "SECKILL_WEBHOOK_SECRET", value_name = "whsec_…", hide_env_values = true, requires = "webhook")]
    webhook_secret: Option<String>,

    /// The events to post [default: all but order.waiting]
    #[arg(
        long,
        env = "SECKILL_WEBHOOK_TYPES",
        value_name = "TYPE[,TYPE…]",
        value_delimiter = ',',
        requires = "webhook"
    )]
    webhook_types: Vec<EventType>,

    /// Where a new URL begins [default: where the furthest-behind webhook stands, or else at the start]
    #[arg(long, env = "SECKILL_WEBHOOK_FROM", value_enum, ignore_case = true)]
    webhook_from: Option<Start>,

    /// When an event is passed on
    #[arg(long, env = "SECKILL_DURABILITY", value_enum, default_value = "replicated", ignore_case = true)]
    durability: DurabilityFlag,

    /// Serve /metrics and /healthz here
    #[arg(long, env = "SECKILL_METRICS_LISTEN", value_name = "HOST:PORT", value_parser = address)]
    metrics_listen: Option<SocketAddr>,

    #[command(flatten)]
    pub log: LogFlags,
}

pub async fn run(flags: Flags) -> Result<()> {
    let seeds = flags.redis.seeds()?;
    let target = flags.postgres.map(|url| Target::parse(&url, "seckill sink")).transpose();
    let target = target.map_err(|error| UsageError(format!("--postgres: {error:#}")))?;
    let endpoint = flags.webhook.zip(flags.webhook_secret).map(|(url, secrets)| Endpoint::new(&url, &secrets));
    let endpoint = endpoint.transpose().map_err(|error| UsageError(format!("{error:#}")))?;
    let stop = stop_requested()?.shared();
    let types = if flags.webhook_types.is_empty() { EventType::usual() } else { flags.webhook_types };
    let webhook = endpoint.map(|endpoint| Webhook {
        receiver: Arc::new(endpoint),
        types,
        start: flags.webhook_from,
        progress: Progress::of("webhook"),
    });
    let table_progress = target.as_ref().map(|_| Progress::of("postgres"));
    let sinks = table_progress.iter().chain(webhook.as_ref().map(|webhook| &webhook.progress)).cloned().collect();
    flags.metrics_listen.map(|address| sink::serve_metrics(address, sinks)).transpose()?;

    // A server that cannot be used at the start is most likely a mistake, so only later outages are waited out.
    let start = async {
        let database = OptionFuture::from(target.as_ref().map(table::Database::open)).await.transpose()?;
        anyhow::Ok((database, open_sales(seeds, flags.durability.into()).await?))
    };
    let (database, sales) = tokio::select! {
        started = start => started?,
        () = stop.clone() => return Ok(()),
    };
    let copying = async {
        let (Some(target), Some(database), Some(progress)) = (&target, database, table_progress) else { return Ok(()) };
        tokio::select! {
            Err(error) = table::run(Arc::clone(&sales), target, database, progress) => Err(error),
            () = stop.clone() => Ok(()),
        }
    };
    let posting = async {
        let Some(webhook) = webhook else { return Ok(()) };
        webhook::run(&sales, webhook, stop.clone()).await
    };
    tokio::try_join!(copying, posting).map(drop)
}

async fn open_sales(seeds: Seeds, durability: Durability) -> Result<Arc<Sales>> {
    let policy = Policy { servers: Servers::Admitted, durability, patience: REDIS_PATIENCE, ..POLICY };
    let (request_timeout, simulated_work) = (REDIS_PATIENCE, Duration::ZERO);
    let options = Options {
        request_timeout,
        simulated_work,
        does_upkeep: false,
        journal_size: 0,
        script_page: SCRIPT_PAGE,
        callers: None,
    };
    let sales = Sales::open(Store::open(seeds, policy, Threads::current()), options);
    while let Err(error) = sales.store().before_admission().wait_until_reachable(REDIS_PATIENCE).await {
        if !error.is_loading() {
            return Err(error).context("cannot use Redis");
        }
    }
    // A primary that no instance has admitted yet takes over a second more.
    sales.store().wait_until_reachable(REDIS_PATIENCE).await.context("cannot use Redis")?;
    Ok(sales)
}
