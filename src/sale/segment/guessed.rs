//! Serving a batch without taking the lock, so that instances do not queue for it.
//!
//! The batch is decided on a guess, and one script checks the guess and commits. In a flash sale
//! the guess needs no read, and that is the only round trip. Otherwise the guess is what a read just found.

use std::sync::LazyLock;

use super::Segment;
use super::batch::Batch;
use super::writes::{self, CommitScripts};
use crate::ledger::{self, Command, Outcome, Snapshot, Timestamp};
use crate::lock::{Elided, ElisionScript};
use crate::sale::SaleError;
use crate::store::{Ack, StoreError};

static CHECK_AND_COMMIT: LazyLock<CommitScripts<ElisionScript>> =
    LazyLock::new(|| CommitScripts::new(|when_full| ElisionScript::new(include_str!("guess.lua"), when_full)));

/// After this many the batch queues for the lock, where it is sure of its turn.
const MOST_GUESSES: usize = 4;
/// Redis declines a guess that is older, in ms. It is within `WRITE_LIFETIME`, and bounds how much
/// earlier than its commit an order says it was made.
const GUESS_LIFETIME: i64 = 500;

impl Segment {
    /// False if the batch is left for the lock.
    pub(super) async fn serve_by_guess(&self, batch: &mut Batch) -> Result<bool, SaleError> {
        for _ in 0..MOST_GUESSES {
            batch.refill(&self.queue, self.limits);
            if batch.is_empty() || batch.needs_the_lock() {
                break;
            }
            let snapshot = Snapshot { is_full: batch.redis_is_full(), ..self.likely_or_read(batch).await? };
            if batch.must_read_again(&snapshot) {
                continue;
            }
            batch.drop_overdue();
            let (now, sent_at) = (snapshot.now, self.enter_commit(batch));
            let Some(guess) = ledger::guess(snapshot, Timestamp(now.0 + GUESS_LIFETIME), batch.commands()) else {
                batch.commit_was_not_applied();
                break;
            };
            let arguments = writes::for_guess(self.layout, &guess);
            match self
                .lock
                .elide(CHECK_AND_COMMIT.for_storing(&guess.decision.writes), &self.keys.all(), |call| {
                    call.arg(arguments)
                })
                .await
            {
                Ok(Elided::Done) => {
                    self.metrics.record_guess("right");
                    if guess
                        .decision
                        .outcomes
                        .iter()
                        .any(|outcome| matches!(outcome, Outcome::Short(_) | Outcome::Crowded))
                    {
                        *self.likely_rules.lock() = None;
                    }
                    self.acknowledge(batch, guess.decision, now, sent_at);
                    break;
                }
                Ok(Elided::Declined) => {
                    batch.commit_was_not_applied();
                    self.metrics.record_guess("wrong");
                    *self.likely_rules.lock() = None;
                }
                // If it joined the waiters, one restock would put every instance in the queue for good.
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

    async fn likely_or_read(&self, batch: &Batch) -> Result<Snapshot, SaleError> {
        let known = self.likely_rules.lock().clone().zip(self.resources.store.clock_of(&self.keys.stock));
        let likely = known.and_then(|(rules, now)| ledger::likely_snapshot(&rules, Timestamp(now), batch.commands()));
        if let Some(snapshot) = likely {
            return Ok(snapshot);
        }
        // No barrier, since the commit checks all that was read, and waits for the replicas.
        let reads = batch.reads();
        let snapshot =
            self.snapshot_of(&reads, self.resources.store.run(self.read_call(&reads), Ack::Primary).await?)?;
        let is_back = |it: &Command| matches!(it, Command::Purchase(it) if snapshot.accounts.contains_key(&it.user));
        *self.likely_rules.lock() = (!batch.commands().any(is_back)).then(|| snapshot.rules.clone());
        Ok(snapshot)
    }
}
