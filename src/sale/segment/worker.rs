//! The heart of the service: it serves a segment's queue, a whole batch with each commit.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Segment;
use super::batch::Batch;
use crate::ledger::{Decision, EventKind, Timestamp};
use crate::sale::SaleError;

/// Between tries of a batch whose outcome is unknown.
const RETRY_PAUSE: Duration = Duration::from_millis(25);

impl Segment {
    pub(super) async fn work(self: Arc<Self>) {
        let mut batch = Batch::default();
        while !batch.is_empty() || self.queue.has_work() {
            self.queue.let_fill(self.limits.batch).await;
            let trouble = self.serve(&mut batch).await.err();
            self.admission.set_being_served(0);
            self.note_trouble(trouble.as_ref());
            if let Some(error) = trouble {
                if batch.is_empty() {
                    // It failed before it took any request in.
                    batch.refill(&self.queue, self.limits);
                }
                batch.fail(&error);
            }
            if batch.is_in_doubt() {
                sleep(RETRY_PAUSE).await;
            }
        }
    }

    /// Answers the batch, or leaves it to be run again.
    async fn serve(&self, batch: &mut Batch) -> Result<(), SaleError> {
        self.resources.store.check_takes_writes(&self.keys.stock)?;
        let (began_at, answered_before) = (Instant::now(), batch.answered);
        if !(self.limits.allow_guesses && self.serve_by_guess(batch).await?) {
            self.serve_under_lock(batch).await?;
        }
        if let answered @ 1.. = batch.answered - answered_before {
            self.admission.learn(batch.is_full.then(|| began_at.elapsed() / answered as u32));
        }
        Ok(())
    }

    /// From the moment that this returns, the batch's callers cannot be told that nothing happened.
    pub(super) fn enter_commit(&self, batch: &mut Batch) -> Instant {
        batch.enter_commit();
        self.admission.set_being_served(batch.len());
        Instant::now()
    }

    /// Answers a batch whose commit is durable. It was decided at `decided_at`, which was `now` by Redis's clock.
    pub(super) fn acknowledge(&self, batch: &mut Batch, decision: Decision, now: Timestamp, decided_at: Instant) {
        batch.waiting_since().inspect(|since| self.metrics.lock_wait.record(decided_at - *since));
        self.metrics.lock_hold.record(decided_at.elapsed());
        self.metrics.batch_size.record(batch.len() as f64);
        let changed = decision.writes.events.iter().filter(|event| event.kind == EventKind::NewStatus);
        changed.for_each(|event| self.metrics.record_order_change(event.order.status.name()));
        batch.answer(decision.outcomes, now);
    }

    /// Remembers why the last batch failed, and logs a failure only if the batch before it succeeded.
    fn note_trouble(&self, trouble: Option<&SaleError>) {
        let before = std::mem::replace(&mut *self.trouble.lock(), trouble.cloned());
        if let (None, Some(error)) = (before, trouble) {
            tracing::warn!(product = ?&*self.product, segment = self.index, "a batch failed: {error}");
        }
    }
}
