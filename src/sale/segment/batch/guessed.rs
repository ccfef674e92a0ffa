//! Serving a batch without taking the lock, so that instances do not queue for it.
//!
//! The batch is decided on a guess, and one script checks the guess and commits. In a flash sale
//! the guess needs no read, and that is the only round trip. Otherwise the guess is what a read just found.

use std::sync::atomic::Ordering;

use super::jobs::Batch;
use super::worker::Worker;
use crate::ledger::{self, Command, Outcome, Purchase, Snapshot, Timestamp};
use crate::lock::Elided;
use crate::sale::error::SaleError;
use crate::store::{Ack, StoreError};

/// After this many guesses the batch queues for the lock, which it is sure to get.
const MOST_GUESSES: usize = 4;
/// Redis declines a guess that is older, in ms. It is within `WRITE_LIFETIME`, and bounds how much
/// earlier than its commit an order says it was made.
const GUESS_LIFETIME: i64 = 500;
/// A wrong guess wastes a round trip. So after one, this many batches in a row must show that a guess would have been right.
const READS_AFTER_A_SURPRISE: u8 = 3;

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
                        self.reads_to_make.store(READS_AFTER_A_SURPRISE, Ordering::Relaxed);
                    }
                    self.acknowledge(batch, guess.decision, now, sent_at);
                    break;
                }
                Ok(Elided::Declined) => {
                    batch.commit_was_not_applied();
                    self.metrics.record_guess("wrong");
                    self.reads_to_make.store(READS_AFTER_A_SURPRISE, Ordering::Relaxed);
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
        let remembered = |key| self.resources.recent_orders.get(stored.id_of(key));
        if self.reads_to_make.load(Ordering::Relaxed) == 0
            && let Some(now) = store.clock_of(&stored.keys.stock)
            && let Some(snapshot) =
                stored.rules.get(|rules| ledger::likely_snapshot(rules, Timestamp(now), batch.commands(), remembered))
        {
            return Ok(snapshot);
        }
        // No barrier, since the commit checks all that was read, and waits for the replicas.
        let reads = stored.rules.get(|rules| batch.reads(&rules.variants));
        let snapshot =
            stored.snapshot_of(&reads, store.run(stored.read_call(&reads), Ack::Primary).await?, Ack::Primary)?;
        let is_back = |it: &Purchase| {
            snapshot.accounts.contains_key(&it.user)
                && snapshot.orders.get(&it.key).is_none_or(|order| remembered(it.key).as_ref() != Some(order))
        };
        let is_a_surprise = batch.commands().any(|it| matches!(it, Command::Purchase(it) if is_back(it)));
        let fewer = self.reads_to_make.load(Ordering::Relaxed).saturating_sub(1);
        self.reads_to_make.store(if is_a_surprise { READS_AFTER_A_SURPRISE } else { fewer }, Ordering::Relaxed);
        Ok(snapshot)
    }
}
