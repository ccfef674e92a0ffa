//! Serving a batch under the lock, in two round trips: lock and read, then commit and release.

use tokio::time::Instant;

use super::jobs::Batch;
use super::worker::Worker;
use crate::ledger::{self, Breach, Reads, Snapshot, Timestamp};
use crate::lock::{Grant, Released};
use crate::sale::deadline::WRITE_LIFETIME;
use crate::sale::error::SaleError;
use crate::sale::segment::stored::Stored;
use crate::store::{Ack, StoreError};

impl Worker {
    /// Answers the batch, or leaves it to be run again.
    pub(super) async fn serve_under_lock(&self, batch: &mut Batch) -> Result<(), SaleError> {
        let Some((grant, snapshot)) = self.lock_and_read(batch).await? else { return Ok(()) };
        self.stored.rules.check_not_halted()?;
        if batch.must_read_again(&snapshot) {
            return Ok(());
        }
        let (read_at, granted_at) = (snapshot.now, self.enter_commit(batch));
        let snapshot = Snapshot { is_full: batch.redis_is_full(), ..snapshot };
        let decision = ledger::decide(snapshot, batch.credits(), batch.commands());
        let decision = decision.map_err(|breach| self.refuse(batch, breach))?;
        if let Some(work) = self.limits.work {
            work.perform(&decision.outcomes).await;
        }

        // The commit must land within `WRITE_LIFETIME` of the first moment at which a caller could be
        // told `outcome_unknown`. That is now, or earlier if a job's own time is already up.
        let in_doubt_from = batch.earliest_deadline().map_or(granted_at, |deadline| deadline.min(Instant::now()));
        // If that moment has passed, the commit must fail even within the read's own millisecond.
        let time_left = (in_doubt_from + WRITE_LIFETIME).checked_duration_since(granted_at);
        let deadline = Timestamp(read_at.0 + time_left.map_or(-1, |left| left.as_millis() as i64));
        match self.stored.commit(grant, &decision.writes, deadline).await {
            Ok(Released::Done) => self.acknowledge(batch, decision, read_at, granted_at),
            Err(_) if planted!("debit-in-doubt-is-credited") && decision.writes.events.is_empty() => {
                self.acknowledge(batch, decision, read_at, granted_at)
            }
            Err(StoreError::Unknown(_)) if planted!("unknown-is-taken-for-not-applied") => {
                batch.commit_was_not_applied()
            }
            // The lease ended, the rules changed or the commit came too late, so the decision is void.
            Ok(Released::Lost | Released::Declined) => batch.commit_was_not_applied(),
            Err(error @ StoreError::NotApplied(_)) => batch.commit_was_refused(error)?,
            Err(error @ StoreError::Unknown(_)) => {
                // The next grant voids this commit's stamp, so there is no time to wait out.
                batch.commit_is_unknown(&decision.outcomes, Timestamp::default());
                return Err(error.into());
            }
        }
        Ok(())
    }

    /// The batch goes on filling while it waits. `None` if every request timed out before the lock was granted.
    async fn lock_and_read(&self, batch: &mut Batch) -> Result<Option<(Grant, Snapshot)>, SaleError> {
        let mut reads = Reads::default();
        let add_reads = |call| {
            batch.refill(&self.queue, self.limits);
            reads = self.stored.rules.get(|rules| batch.reads(&rules.variants));
            (!batch.is_empty()).then(|| self.stored.with_reads(call, &reads))
        };
        match self.lock.acquire_with(Stored::lock_and_read_script(), &self.stored.keys.all(), add_reads).await? {
            Some((grant, reply)) => Ok(Some((grant, self.stored.snapshot_of(&reads, reply, Ack::Primary)?))),
            None if batch.is_empty() => Ok(None),
            None => Err(self.stored.missing()),
        }
    }

    fn refuse(&self, batch: &Batch, breach: Breach) -> SaleError {
        batch.commit_was_not_applied();
        self.metrics.breaches.increment(1);
        SaleError::Unbalanced { segment: self.stored.index, breach }
    }
}
