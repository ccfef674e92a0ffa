//! Keeps the catalog's copy fresh, and does the work that records are left with.

use std::sync::Weak;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::{Upkeep, expiry};
use crate::ledger::ProductId;
use crate::sale::catalog::{Catalog, Phase, Record};
use crate::sale::error::SaleError;
use crate::sale::lifecycle;
use crate::sale::sinks::Sinks;

const INTERVAL: Duration = Duration::from_secs(1);
/// A failover can make a revision repeat, so an unchanged one is trusted for only this long.
const REVISION_TRUSTED_FOR: Duration = Duration::from_secs(30);
/// Each migration spends most of its time waiting for older proofs to expire.
const MIGRATIONS_AT_ONCE: usize = 64;

pub async fn follow_the_catalog(upkeep: Weak<Upkeep>) {
    let mut follower = Follower { upkeep: upkeep.clone(), last_read: None, unfinished: Vec::new(), migrations: None };
    while let Some(upkeep) = upkeep.upgrade() {
        if let Err(error) = follower.catch_up(&upkeep.catalog).await {
            tracing::debug!("the catalog was not followed: {error}");
        }
        let _tried_again_soon = Sinks::new(&upkeep.catalog).witness().await;
        drop(upkeep);
        sleep(INTERVAL).await;
    }
}

struct Follower {
    upkeep: Weak<Upkeep>,
    /// The revision, and when the catalog was read.
    last_read: Option<(Option<Vec<u8>>, Instant)>,
    unfinished: Vec<Record>,
    migrations: Option<JoinHandle<()>>,
}

impl Follower {
    /// Refreshes the copy, and finishes the changes that have stood still since the last look.
    async fn catch_up(&mut self, catalog: &Catalog) -> Result<(), SaleError> {
        let revision = catalog.revision().await?;
        let unchanged =
            self.last_read.as_ref().is_some_and(|(last, at)| *last == revision && at.elapsed() < REVISION_TRUSTED_FOR);
        if unchanged && self.unfinished.is_empty() {
            return Ok(());
        }
        let with_work = catalog.refresh().await?.into_iter().filter(|_| catalog.resources.options.does_upkeep);
        let (outdated, unfinished): (Vec<_>, _) = with_work.partition(|record| record.phase == Phase::Live);
        if self.last_read.replace((revision, Instant::now())).is_none() {
            catalog.resources.spawn(expiry::sweep(self.upkeep.clone()));
        }
        if !outdated.is_empty() && self.migrations.as_ref().is_none_or(JoinHandle::is_finished) {
            let products = outdated.iter().map(|record| record.id().clone()).collect();
            self.migrations = Some(catalog.resources.store.threads().spawn(migrate(self.upkeep.clone(), products)));
        }
        let earlier = std::mem::replace(&mut self.unfinished, unfinished);
        for stalled in self.unfinished.iter().filter(|now| earlier.iter().any(|then| then.stored_as == now.stored_as)) {
            let finished = async { lifecycle::finish(catalog, catalog.durable_record(stalled.id()).await?).await };
            let product = &**stalled.id();
            match finished.await {
                Ok(_) => tracing::info!(?product, phase = ?stalled.phase, "finished an abandoned change"),
                Err(error) => tracing::warn!(?product, "an abandoned change is still unfinished: {error}"),
            }
        }
        Ok(())
    }
}

/// A product that fails is tried again after the next refresh.
async fn migrate(upkeep: Weak<Upkeep>, products: Vec<ProductId>) {
    let migrate_one = |id: ProductId| {
        let upkeep = upkeep.upgrade();
        async move {
            let Some(upkeep) = upkeep else { return };
            if let Err(error) = lifecycle::migrate(&upkeep.catalog, &id).await {
                tracing::debug!(product = ?&*id, "it keeps its format for now: {error}");
            }
        }
    };
    stream::iter(products).for_each_concurrent(MIGRATIONS_AT_ONCE, migrate_one).await;
}
