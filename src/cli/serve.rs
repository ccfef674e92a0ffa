use std::time::Duration;

use anyhow::Result;

use super::flags::ServiceFlags;
use super::redis_flags::RedisFlags;
use super::signals::stop_requested;
use crate::http::{self, Patience};

/// How long the first requests wait in the backlog for Redis to be found, and then for it to be admitted.
const START_PATIENCE: Duration = Duration::from_secs(1);
const ADMISSION_PATIENCE: Duration = Duration::from_secs(2);
/// With the drain and the release of locks, a stop takes under 10 s.
const STOP_NOTICE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    redis: RedisFlags,

    #[command(flatten)]
    pub service: ServiceFlags,
}

pub async fn run(Flags { redis, service }: Flags) -> Result<()> {
    let (seeds, access) = (redis.seeds()?, service.access.for_serve()?);
    let stop = stop_requested()?;
    let listeners = service.access.bind()?;
    let sales = service.open_sales(seeds)?;
    let store = sales.store().before_admission();

    let found = store.wait_until_reachable(START_PATIENCE).await;
    match &found {
        Ok(()) => {
            store.check_fitness().await?;
            let _told_by_readyz = sales.store().wait_until_reachable(ADMISSION_PATIENCE).await;
        }
        Err(error) => tracing::warn!("answering `unavailable` until Redis can be used: {error}"),
    }
    let check_once_found = async {
        if found.is_err() {
            while store.wait_until_reachable(START_PATIENCE).await.is_err() {}
            store.check_fitness().await?;
        }
        match store.keep_noting_replicas().await {}
    };

    if let Some(admin) = &listeners.admin {
        println!("Admins at http://{}", admin.local_addr()?);
    }
    println!("Listening on http://{}", listeners.public.local_addr()?);
    let patience = Patience { idle: service.idle_timeout, notice: STOP_NOTICE };
    tokio::select! {
        () = http::serve(listeners, sales, access, patience, stop) => Ok(()),
        unfit = check_once_found => unfit,
    }
}
