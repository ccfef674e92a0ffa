//! Copies one product's feed, at its own pace, so that a product in trouble holds up no other.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::database::{Database, Position};
use super::reporter::Reporter;
use crate::ledger::{CreationId, Mark, ProductId};
use crate::sale::{Cursor, EventPage, SaleError, Sales};
use crate::sink::{FAILURE_PAUSE, Outage, Progress};

/// The most events in one transaction: enough to make its commit cheap, and about 2 MB.
const BATCH: usize = 5_000;
/// The lag of a product that stays behind is logged at most this often.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

const AHEAD: &str = "Redis has lost writes that this table has; restore the product with --postgres";

/// What the followers on one connection share.
pub struct Copying {
    pub sales: Arc<Sales>,
    pub database: Database,
    pub reporter: Arc<Reporter>,
    pub progress: Progress,
    pub permits: Semaphore,
}

pub struct Follower {
    product: ProductId,
    copying: Arc<Copying>,
    /// It is this sink's first look at the product, whose orders may be wrongly marked as a deleted product's.
    is_first: bool,
    outage: Outage,
    logged_at: Option<Instant>,
    copied_since_logged: usize,
}

enum Step {
    Behind,
    /// No event is waiting, or another sink is copying them, or the product has gone.
    Done,
}

impl Follower {
    pub fn new(product: ProductId, copying: Arc<Copying>, is_first: bool) -> Self {
        let (outage, logged_at, copied_since_logged) = Default::default();
        Self { product, copying, is_first, outage, logged_at, copied_since_logged }
    }

    /// Fails only if PostgreSQL does not even take the note of a failure.
    pub async fn catch_up(mut self) -> Result<ProductId> {
        let copying = Arc::clone(&self.copying);
        loop {
            let permit = copying.permits.acquire().await?;
            let position = copying.database.position_of(&self.product).await?;
            let step = self.copy_a_batch(&copying, &position).await;
            drop(permit);
            match step {
                Ok(Step::Behind) => {}
                Ok(Step::Done) => return Ok(self.product),
                Err(error) => {
                    copying.progress.failures.increment(1);
                    copying.progress.lag.set_unread(&self.product, None);
                    let cause = format!("{error:#}");
                    copying.database.note_failure(&self.product, &cause).await?;
                    self.outage.warn(format!("product {:?} is not being copied: {cause}", &*self.product));
                    sleep(FAILURE_PAUSE).await;
                }
            }
        }
    }

    async fn copy_a_batch(&mut self, copying: &Copying, position: &Position) -> Result<Step> {
        let Copying { database, reporter, progress, .. } = copying;
        let after: Option<Cursor> = position.cursor.as_deref().and_then(|cursor| cursor.parse().ok());
        let seen = after.as_ref().map(|after| after.witnessed(&position.marks)).unwrap_or_default();
        after.iter().for_each(|after| copying.sales.recall(after.edition, &seen));
        let mut page = match self.read(after.as_ref()).await {
            Err(SaleError::ProductNotFound(_)) => return self.note_absence(after, position).await,
            page => page?,
        };
        let next: Cursor = page.next.parse()?;
        match &after {
            Some(after) if after.edition == next.edition => keep_witnessing(&mut page.marks, seen)?,
            Some(after) if after.creation() == next.creation() && after.edition.era > next.edition.era => bail!(AHEAD),
            Some(_) => {
                tracing::info!(product = ?&*self.product, "copying from the start, as it was restored or made again")
            }
            None => {}
        }
        // The product may have been deleted and made again between two looks.
        if let Some(earlier) = after.as_ref().map(Cursor::creation).filter(|earlier| *earlier != next.creation()) {
            self.mark_if_deleted(earlier, position).await?;
        }
        if self.is_first {
            database.unmark(&self.product, next.creation(), position).await?;
        }
        progress.lag.set_unread(&self.product, page.lag().map(|lag| lag + page.events.len() as u64));
        if !database.write(&self.product, position, &page).await? {
            return Ok(Step::Done);
        }
        reporter.note_committed(&self.product, Some(next));
        progress.lag.set_unread(&self.product, page.lag());
        progress.events.increment(page.events.len() as u64);
        self.copied_since_logged += page.events.len();
        // The lag is unknown while a segment is failing. The feed reports that failure once the other segments are copied.
        let Some(lag) = page.lag() else { return Ok(Step::Behind) };
        self.log(lag);
        Ok(if lag == 0 { Step::Done } else { Step::Behind })
    }

    /// Starting again is harmless, since an order never goes back to an older version.
    async fn read(&self, after: Option<&Cursor>) -> Result<EventPage, SaleError> {
        match self.copying.sales.events(&self.product, after, BATCH).await {
            Err(SaleError::CursorInvalid(_)) => self.copying.sales.events(&self.product, None, BATCH).await,
            page => page,
        }
    }

    /// A product is also absent from a Redis that has lost it, and from the wrong Redis.
    async fn note_absence(&self, after: Option<Cursor>, position: &Position) -> Result<Step> {
        let (Copying { database, reporter, progress, .. }, product) = (&*self.copying, &*self.product);
        if let Some(after) = after
            && !self.mark_if_deleted(after.creation(), position).await?
        {
            const CAUSE: &str = "it is not in this Redis, which has no note of its deletion";
            database.note_failure(&self.product, CAUSE).await?;
            tracing::warn!(?product, "{CAUSE}; its rows stay as they are");
        } else {
            match database.note_deletion(&self.product).await? {
                Some(1..) => {
                    tracing::warn!(?product, "deleted before the sink had caught up, so orders may be missing")
                }
                _ => tracing::info!(?product, "deleted; its rows stay"),
            }
            reporter.note_committed(&self.product, None);
        }
        progress.lag.set_unread(&self.product, Some(0));
        Ok(Step::Done)
    }

    async fn mark_if_deleted(&self, creation: CreationId, position: &Position) -> Result<bool> {
        let was_deleted = self.copying.sales.sinks().was_deleted(creation).await?;
        if was_deleted {
            self.copying.database.mark_unfinished(&self.product, creation, position).await?;
        }
        Ok(was_deleted)
    }

    /// A product that one batch brings level has a line only at first and after a failure, or a busy one would have a line a second.
    fn log(&mut self, lag: u64) {
        let was_failing = std::mem::take(&mut self.outage).0.is_some();
        let is_due = match self.logged_at {
            Some(at) => lag == 0 || at.elapsed() >= LOG_INTERVAL,
            None => lag > 0 || was_failing || (self.is_first && self.copied_since_logged > 0),
        };
        if is_due {
            let copied = std::mem::take(&mut self.copied_since_logged);
            tracing::info!(product = ?&*self.product, copied, lag, "{}", if lag == 0 { "caught up" } else { "behind" });
            self.logged_at = Some(Instant::now());
        }
    }
}

/// Keeps the table's marks of the segments that could not be read. It fails if Redis has less than the table, which a
/// restore then needs as it is.
fn keep_witnessing(marks: &mut [Mark], seen: Vec<Mark>) -> Result<()> {
    for (mark, seen) in marks.iter_mut().zip(seen) {
        ensure!(mark.is_empty() || mark.includes(&seen), AHEAD);
        if mark.is_empty() {
            *mark = seen;
        }
    }
    Ok(())
}
