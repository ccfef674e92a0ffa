//! Serving a batch without taking the lock, so that instances do not queue for it.
//!
//! The batch is decided on a guess, and one script checks the guess and commits. In a flash sale
//! the guess needs no read, and that is the only round trip. Otherwise the guess is what a read just found.

use std::sync::atomic::Ordering;

use super::jobs::Batch;
use super::worker::Worker;
use crate::ledger::{self, Command, Outcome, Snapshot, Timestamp};
use crate::lock::Elided;
use crate::sale::error::SaleError;
use crate::store::{Ack, StoreError};

/// After this many guesses the batch queues for the lock, which it is sure to get.
const MOST_GUESSES: usize = 4;
/// Redis declines a guess that is older, in ms. It is within `WRITE_LIFETIME`, and bounds how much
/// earlier than its commit an order says it was made.
const GUESS_LIFETIME: i64 = 500;

impl Worker {
    /// False if the batch is left for the lock.
    pub(super) async fn serve_by_guess(&self, batch: &mut Batch) -> Result<bool, SaleError> {
        for _ in 0..MOST_GUESSES {
            batch.refill(&self.queue, self.limits);
            if batch.is_empty() || batch.needs_the_lock() {
                break;
            }
            let snapshot = Snapshot { is_full: batch.redis_is_full(), ..self.likely_or_read(batch).await? };
            self.stored.rules.check_not_halted()?;
            if batch.must_read_again(&snapshot) {
                continue;
            }
            batch.drop_overdue();
            let (now, sent_at) = (snapshot.now, self.enter_commit(batch));
            let Some(guess) = ledger::guess(snapshot, Timestamp(now.0 + GUESS_LIFETIME), batch.commands()) else {
                batch.commit_was_not_applied();
                break;
            };
            match self.stored.commit_guess(&self.lock, &guess).await {
                Ok(Elided::Done) => {
                    self.metrics.record_guess("right");
                    if guess.decision.outcomes.iter().any(|it| matches!(it, Outcome::Short(_) | Outcome::Crowded)) {
                        self.expects_newcomers.store(false, Ordering::Relaxed);
                    }
                    self.acknowledge(batch, guess.decision, now, sent_at);
                    break;
                }
                Ok(Elided::Declined) => {
                    batch.commit_was_not_applied();
                    self.metrics.record_guess("wrong");
                    self.expects_newcomers.store(false, Ordering::Relaxed);
                }
                // Wait without queueing for the lock. A guess fails whenever anyone is queued, so once instances
                // began to queue, each would keep the others from guessing.
                Ok(Elided::Taken(others)) => {
                    batch.commit_was_not_applied();
                    self.metrics.record_guess("lock_taken");
                    others.let_finish().await;
                }
                Err(error @ StoreError::NotApplied(_)) => batch.commit_was_refused(error)?,
                Err(error @ StoreError::Unknown(_)) => {
                    let lands_by =
                        if planted!("guess-in-doubt-is-settled-early") { now } else { guess.conditions.times.end };
                    batch.commit_is_unknown(&guess.decision.outcomes, lands_by);
                    return Err(error.into());
                }
            }
        }
        Ok(batch.is_empty())
    }

    /// The segment as it most likely is, or else as a read finds it.
    async fn likely_or_read(&self, batch: &Batch) -> Result<Snapshot, SaleError> {
        let (stored, store) = (&self.stored, &self.resources.store);
        if self.expects_newcomers.load(Ordering::Relaxed)
            && let Some(now) = store.clock_of(&stored.keys.stock)
            && let Some(snapshot) =
                stored.rules.get(|rules| ledger::likely_snapshot(rules, Timestamp(now), batch.commands()))
        {
            return Ok(snapshot);
        }
        // No barrier, since the commit checks all that was read, and waits for the replicas.
        let reads = batch.reads();
        let snapshot =
            stored.snapshot_of(&reads, store.run(stored.read_call(&reads), Ack::Primary).await?, Ack::Primary)?;
        let is_back = |it: &Command| matches!(it, Command::Purchase(it) if snapshot.accounts.contains_key(&it.user));
        self.expects_newcomers.store(!batch.commands().any(is_back), Ordering::Relaxed);
        Ok(snapshot)
    }
}
