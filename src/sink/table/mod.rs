//! Keeps a PostgreSQL table in step with every product's orders.

mod database;
mod follower;
mod reporter;

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

pub use database::Database;

use super::{LISTENING_INTERVAL, Outage, Progress};
use crate::ledger::ProductId;
use crate::postgres::{OtherFormat, Target};
use crate::sale::Sales;
use crate::sale::sinks::Sighting;
use follower::{Copying, Follower};
use reporter::Reporter;

/// Longer pauses make larger batches, which cost PostgreSQL less.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
/// How many products may each have a batch in memory.
const BATCHES_AT_ONCE: usize = 8;

/// Outlasts every outage, and ends only when a later seckill takes the tables over. It may be
/// dropped at any moment, since each write is one statement.
pub async fn run(sales: Arc<Sales>, target: &Target, mut database: Database, progress: Progress) -> Result<Infallible> {
    let reporter = Arc::new(Reporter::new(sales.sinks(), target, &progress));
    // From here on, deletions wait for this sink.
    reporter.report().await.context("cannot use Redis")?;
    tracing::info!("copying orders to {target}");
    let keep_copying = async {
        loop {
            let (sales, reporter, permits) =
                (Arc::clone(&sales), Arc::clone(&reporter), Semaphore::new(BATCHES_AT_ONCE));
            let copying = Copying { sales, database, reporter, progress: progress.clone(), permits };
            let Err(error) = follow_all(Arc::new(copying)).await;
            progress.lag.forget();
            progress.failures.increment(1);
            tracing::warn!("reconnecting to PostgreSQL: {error:#}");
            database = reconnect(target, &progress).await?;
            tracing::info!("PostgreSQL is back");
        }
    };
    tokio::select! {
        never = reporter.keep_reporting() => match never {},
        ended = keep_copying => ended,
    }
}

async fn reconnect(target: &Target, progress: &Progress) -> Result<Database> {
    let mut outage = Outage::default();
    loop {
        sleep(RECONNECT_PAUSE).await;
        match Database::open(target).await {
            Err(error) if !error.is::<OtherFormat>() => {
                progress.failures.increment(1);
                outage.warn(format!("{error:#}"));
            }
            opened => return opened,
        }
    }
}

/// Starts a follower for each product that has news, until the connection is of no more use.
async fn follow_all(copying: Arc<Copying>) -> Result<Infallible> {
    let Copying { sales, database, reporter, progress, .. } = &*copying;
    let (mut followers, mut followed) = (JoinSet::new(), HashSet::<ProductId>::new());
    let (mut lookout, mut next_look) = (sales.sinks().lookout(database.products().await?), Instant::now());
    let (mut waiting, mut outage) = (HashMap::new(), Outage::default());
    loop {
        if lookout.listen().await || Instant::now() >= next_look {
            next_look = Instant::now() + LOOK_INTERVAL;
            let read_at = database.now().await?;
            let round = lookout.look().await;
            while let Some(ended) = followers.try_join_next() {
                followed.remove(&ended??);
            }
            let awaited: Vec<_> =
                round.sightings.iter().filter(|it| it.is_awaited).map(|it| it.product.clone()).collect();
            waiting.extend(round.sightings.into_iter().map(|it| (it.product.clone(), it)));
            // A follower may have read its product just before it went, and a product is sighted as gone only once.
            let ready = waiting.extract_if(|product, it| !followed.contains(product) || it.end.is_some());
            let unfollowed = ready.map(|(_, it)| it).filter(|it| !followed.contains(&it.product)).collect();
            for Sighting { product, end, is_first, .. } in with_news(&copying, unfollowed, read_at).await? {
                let unread = end.zip(reporter.committed(&product)).map(|(end, at)| end.events_after(Some(&at)));
                progress.lag.set_unread(&product, unread);
                followed.insert(product.clone());
                followers.spawn(Follower::new(product, Arc::clone(&copying), is_first).catch_up());
            }
            awaited.iter().for_each(|product| reporter.repeat(product));

            progress.lag.note_look(round.trouble.is_none());
            match round.trouble {
                Some(error) => {
                    progress.failures.increment(1);
                    outage.warn(format!("cannot list the products: {error}"));
                }
                None => outage = Outage::default(),
            }
        }
        sleep(LISTENING_INTERVAL).await;
    }
}

/// The sightings that need a follower. The products of all others are noted as having no lag, in one statement.
async fn with_news(copying: &Copying, mut sightings: Vec<Sighting>, read_at: SystemTime) -> Result<Vec<Sighting>> {
    let seen_before = sightings.iter().filter(|it| !it.is_first);
    let ends: Vec<_> = seen_before.filter_map(|it| Some((&it.product, it.end.as_ref()?))).collect();
    let level = if ends.is_empty() { HashSet::new() } else { copying.database.note_level(&ends, read_at).await? };
    for Sighting { product, end, .. } in sightings.extract_if(.., |it| level.contains(&*it.product)) {
        copying.reporter.note_committed(&product, end);
        copying.progress.lag.set_unread(&product, Some(0));
    }
    Ok(sightings)
}
