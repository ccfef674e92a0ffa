//! Serving a batch under the lock, in two round trips: lock and read, then commit and release.

use std::sync::LazyLock;

use tokio::time::{Instant, sleep};

use super::batch::Batch;
use super::writes::{self, CommitScripts};
use super::{Segment, codec};
use crate::ledger::{self, Breach, Outcome, Reads, Snapshot, Timestamp};
use crate::lock::{AcquireScript, Grant, ReleaseScript, Released};
use crate::sale::{SaleError, WRITE_LIFETIME};
use crate::store::StoreError;

static LOCK_AND_READ: LazyLock<AcquireScript> = LazyLock::new(|| AcquireScript::new(include_str!("read.lua")));
static COMMIT_AND_UNLOCK: LazyLock<CommitScripts<ReleaseScript>> =
    LazyLock::new(|| CommitScripts::new(|when_full| ReleaseScript::new(include_str!("commit.lua"), when_full)));

impl Segment {
    /// Answers the batch, or leaves it to be run again.
    pub(super) async fn serve_under_lock(&self, batch: &mut Batch) -> Result<(), SaleError> {
        let Some((grant, snapshot)) = self.lock_and_read(batch).await? else { return Ok(()) };
        if batch.must_read_again(&snapshot) {
            return Ok(());
        }
        let (read_at, granted_at) = (snapshot.now, self.enter_commit(batch));
        let snapshot = Snapshot { is_full: batch.redis_is_full(), ..snapshot };
        let decision = ledger::decide(snapshot, batch.credits(), batch.commands());
        let decision = decision.map_err(|breach| self.refuse(batch, breach))?;
        self.simulate_work(&decision.outcomes).await;

        // The commit must land within `WRITE_LIFETIME` of the first moment at which a caller could be
        // told `outcome_unknown`. That is now, or earlier if a job's own time is already up.
        let in_doubt_from = batch.earliest_deadline().map_or(granted_at, |deadline| deadline.min(Instant::now()));
        let deadline = Timestamp(read_at.0 + (in_doubt_from + WRITE_LIFETIME - granted_at).as_millis() as i64);
        let arguments = writes::for_commit(self.layout, &decision.writes, deadline);
        match grant
            .release_with(COMMIT_AND_UNLOCK.for_storing(&decision.writes), &self.keys.all(), |call| call.arg(arguments))
            .await
        {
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
            reads = batch.reads();
            (!batch.is_empty()).then(|| codec::push_reads(call, &reads))
        };
        match self.lock.acquire_with(&LOCK_AND_READ, &self.keys.all(), add_reads).await? {
            Some((grant, reply)) => Ok(Some((grant, self.snapshot_of(&reads, reply)?))),
            None if batch.is_empty() => Ok(None),
            None => Err(self.missing()),
        }
    }

    fn refuse(&self, batch: &Batch, breach: Breach) -> SaleError {
        batch.commit_was_not_applied();
        self.metrics.breaches.increment(1);
        SaleError::Unbalanced { segment: self.index, breach }
    }

    async fn simulate_work(&self, outcomes: &[Outcome]) {
        if !self.limits.simulated_work.is_zero() {
            for _ in outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Created(_))) {
                sleep(self.limits.simulated_work).await;
            }
        }
    }
}
