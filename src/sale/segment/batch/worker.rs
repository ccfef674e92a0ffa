//! The heart of the service: it serves a segment's queue, a whole batch with each commit.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::job::{Delivery, GaveUp, Job, Served};
use super::jobs::Batch;
use super::limits::BatchLimits;
use super::overload::Overload;
use crate::ledger::{Command, Decision, EventKind, Outcome, Timestamp};
use crate::lock::RedisLock;
use crate::sale::error::SaleError;
use crate::sale::queue::Queue;
use crate::sale::resources::Resources;
use crate::sale::segment::stored::Stored;
use crate::store::Slot;
use crate::telemetry::LazyMetrics;

/// A purchase that finds this many waiting is told `busy` at once. Other requests have as much room again.
pub const MAX_WAITING: usize = 2_000;
/// Between tries of a batch whose outcome is unknown.
const RETRY_PAUSE: Duration = Duration::from_millis(25);

/// This instance's only writer of one segment's counters and orders.
///
/// [`Self::submit`] queues a command, and starts the worker's task if none is running. The task ends
/// once the queue is empty, so an idle segment costs nothing.
pub struct Worker {
    pub lock: RedisLock,
    pub(super) stored: Arc<Stored>,
    pub(super) resources: Arc<Resources>,
    pub(super) limits: BatchLimits,
    pub(super) queue: Queue<Job>,
    /// Before a batch is again guessed without a read.
    pub(super) reads_to_make: AtomicU8,
    pub(super) metrics: Arc<LazyMetrics>,
    overload: Overload,
    /// Why the last batch failed, if it did.
    trouble: Mutex<Option<SaleError>>,
}

impl Worker {
    pub fn new(stored: &Arc<Stored>, lock: RedisLock, resources: &Arc<Resources>, metrics: &Arc<LazyMetrics>) -> Self {
        Self {
            lock,
            stored: Arc::clone(stored),
            resources: Arc::clone(resources),
            limits: BatchLimits::new(stored.blueprint.settings.batch().get() as usize, &resources.options),
            queue: Queue::new(MAX_WAITING, resources),
            reads_to_make: AtomicU8::new(1),
            metrics: Arc::clone(metrics),
            overload: Overload::default(),
            trouble: Mutex::default(),
        }
    }

    pub fn queue_depth(&self) -> usize {
        self.queue.len()
    }

    /// Runs a command in a batch, and returns its outcome once that is durable.
    pub async fn submit(
        self: &Arc<Self>,
        command: Command,
        delivery: Option<Delivery>,
        deadline: Instant,
    ) -> Result<Served, SaleError> {
        let (goes_first, is_purchase) = (delivery.is_some() || command.goes_first(), command.is_purchase());
        let (job, handle) = Job::new(command, delivery, deadline);
        let worker = || Arc::clone(self).work();
        if goes_first {
            self.queue.push_front(job, worker);
        } else if is_purchase {
            self.overload.check_has_time(self.queue.len(), self.limits, deadline)?;
            self.queue.push(job, worker)?;
        } else {
            // A buyer who has paid must not wait behind the crowd.
            self.queue.push_urgent(job, worker)?;
        }
        handle.outcome().await.unwrap_or_else(|gave_up| Err(self.explain(gave_up)))
    }

    /// What to tell a caller whose time ran out.
    fn explain(&self, gave_up: GaveUp) -> SaleError {
        let topology = self.resources.store.topology();
        let slot = Slot::of(&self.stored.keys.stock);
        let outage = topology.owner(slot).and_then(|node| node.check_serving(slot).err());
        let trouble = outage.map(SaleError::from).or_else(|| self.trouble.lock().clone());
        match (gave_up, trouble) {
            (GaveUp::BeforeAnyCommit, trouble) => trouble.unwrap_or(SaleError::TOO_LATE),
            (GaveUp::InDoubt, Some(trouble)) => SaleError::OutcomeUnknown(trouble.to_string()),
            (GaveUp::InDoubt, None) => SaleError::OutcomeUnknown("its commit was not confirmed in time".into()),
        }
    }

    async fn work(self: Arc<Self>) {
        let mut batch = Batch::default();
        while !batch.is_empty() || self.queue.has_work() {
            self.queue.let_fill(self.limits.batch).await;
            let hindrance = self.check_can_commit().err();
            let is_hindered = hindrance.is_some() && !planted!("doubt-outlasts-a-halt");
            let trouble = if hindrance.is_some() { hindrance } else { self.serve(&mut batch).await.err() };
            self.overload.set_being_served(0);
            self.note_trouble(trouble.as_ref());
            if let Some(error) = trouble {
                if batch.is_empty() || is_hindered {
                    // No job was taken from the queue, and those jobs need an answer too. A job in doubt must not keep
                    // them out, since a halt never lets that job learn its outcome.
                    batch.refill(&self.queue, self.limits);
                }
                batch.fail(&error);
            }
            if batch.is_in_doubt() {
                sleep(RETRY_PAUSE).await;
            }
        }
    }

    fn check_can_commit(&self) -> Result<(), SaleError> {
        self.stored.rules.check_not_halted()?;
        Ok(self.resources.store.check_takes_writes(&self.stored.keys.stock)?)
    }

    /// Answers the batch, or leaves it to be run again.
    async fn serve(&self, batch: &mut Batch) -> Result<(), SaleError> {
        let (began_at, answered_before) = (Instant::now(), batch.answered);
        if !(self.limits.allow_guesses && self.serve_by_guess(batch).await?) {
            self.serve_under_lock(batch).await?;
        }
        if let answered @ 1.. = batch.answered - answered_before {
            self.overload.learn(batch.is_full.then(|| began_at.elapsed() / answered as u32));
        }
        Ok(())
    }

    /// From the moment that this returns, the batch's callers cannot be told that nothing happened.
    pub(super) fn enter_commit(&self, batch: &mut Batch) -> Instant {
        batch.enter_commit();
        self.overload.set_being_served(batch.len());
        Instant::now()
    }

    /// Answers a batch whose commit is durable. It was decided at `decided_at`, which was `now` by Redis's clock.
    pub(super) fn acknowledge(&self, batch: &mut Batch, decision: Decision, now: Timestamp, decided_at: Instant) {
        batch.waiting_since().inspect(|since| self.metrics.lock_wait.record(decided_at - *since));
        self.metrics.lock_hold.record(decided_at.elapsed());
        self.metrics.batch_size.record(batch.len() as f64);
        let changed = decision.writes.events.iter().filter(|event| event.kind == EventKind::NewStatus);
        changed.for_each(|event| self.metrics.record_order_change(event.order.status.name()));
        let orders = decision.outcomes.iter().filter_map(Outcome::order);
        self.resources.recent_orders.keep(orders.map(|order| (self.stored.id_of(order.key), order)));
        batch.answer(decision.outcomes, now);
    }

    /// Remembers why the last batch failed, and logs a failure only if the batch before it succeeded.
    fn note_trouble(&self, trouble: Option<&SaleError>) {
        let before = std::mem::replace(&mut *self.trouble.lock(), trouble.cloned());
        if let (None, Some(error)) = (before, trouble) {
            tracing::warn!(product = ?&*self.stored.blueprint.id, segment = self.stored.index, "a batch failed: {error}");
        }
    }
}
