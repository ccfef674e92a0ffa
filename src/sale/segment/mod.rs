//! One segment of a product: its keys, its lock, and the queue in front of them.

mod backlog;
mod batch;
mod codec;
mod expiry;
mod hold;
mod keys;
mod reads;
mod setup;
mod ticket;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub use batch::Pace;
pub use expiry::sweep;
pub use reads::{PAGE, pages_up_to};
pub use ticket::Delivery;

use super::SaleError;
use super::batcher::Batcher;
use super::queue::Queue;
use super::record::Record;
use crate::ledger::{Command, Order, OrderKey, Outcome, ProductId, SegmentIndex, UserId};
use crate::lock::{self, Lock, RedisLock};
use crate::store::{Slot, Store};
use crate::telemetry::ProductMetrics;
use backlog::Backlog;
use keys::{Keys, key_prefix};
use ticket::{GaveUp, Ticket};

/// A request that finds this many waiting is told `busy` at once.
pub const MAX_WAITING: usize = 2_000;
/// How long a dead instance stalls a segment. It can be this short because the commit checks
/// the hold: a lease that ends too soon costs a retry, never a unit.
const LEASE: Duration = Duration::from_secs(1);

pub struct Segment {
    pub index: SegmentIndex,
    product: ProductId,
    keys: Keys,
    store: Store,
    lock: RedisLock,
    pace: Pace,
    queue: Queue<Ticket>,
    backlog: Backlog,
    look_ups: Batcher<OrderKey, Option<Order>>,
    user_look_ups: Batcher<UserId, Vec<Order>>,
    /// Why the last batch failed, if it did.
    trouble: Mutex<Option<SaleError>>,
    metrics: Arc<ProductMetrics>,
}

impl Segment {
    pub fn new(
        record: &Record,
        index: SegmentIndex,
        store: &Store,
        locks: &lock::Client,
        pace: Pace,
        metrics: &Arc<ProductMetrics>,
    ) -> Self {
        Self {
            index,
            product: record.id.clone(),
            keys: Keys::new(&key_prefix(record, index)),
            store: store.clone(),
            lock: lock_named(locks, record, index, "lock"),
            pace,
            queue: Queue::new(MAX_WAITING),
            backlog: Backlog::default(),
            look_ups: Batcher::default(),
            user_look_ups: Batcher::default(),
            trouble: Mutex::default(),
            metrics: Arc::clone(metrics),
        }
    }

    pub fn stock_key(&self) -> &str {
        &self.keys.stock
    }

    pub fn lock_key(&self) -> &str {
        self.lock.name()
    }

    pub fn queue_depth(&self) -> usize {
        self.queue.len()
    }

    /// Runs a command under the lock, and returns its outcome once that is durable.
    pub async fn submit(
        self: &Arc<Self>,
        command: Command,
        delivery: Option<Delivery>,
        deadline: Instant,
    ) -> Result<Outcome, SaleError> {
        // A whole round of transfers waits for these, so they go first.
        let is_for_a_transfer = delivery.is_some() || matches!(command, Command::Give { .. });
        let (ticket, stub) = Ticket::new(command, delivery, deadline);
        let worker = || Arc::clone(self).work();
        if is_for_a_transfer {
            self.queue.push_front(ticket, worker);
        } else {
            self.backlog.admit(self.queue_depth(), self.pace, deadline)?;
            self.queue.push(ticket, worker)?;
        }
        stub.outcome().await.unwrap_or_else(|gave_up| Err(self.explain(gave_up)))
    }

    fn explain(&self, gave_up: GaveUp) -> SaleError {
        let topology = self.store.topology();
        let outage = topology.owner(Slot::of(&self.keys.stock)).and_then(|node| node.check_responsive().err());
        let trouble = outage.map(SaleError::from).or_else(|| self.trouble.lock().clone());
        match (gave_up, trouble) {
            (GaveUp::BeforeAnyCommit, trouble) => trouble.unwrap_or(SaleError::TOO_LATE),
            (GaveUp::InDoubt, Some(trouble)) => SaleError::OutcomeUnknown(trouble.to_string()),
            (GaveUp::InDoubt, None) => SaleError::OutcomeUnknown("its commit was not confirmed in time".into()),
        }
    }

    fn missing(&self) -> SaleError {
        SaleError::SegmentMissing { product: self.product.clone(), segment: self.index }
    }
}

/// A lock among a segment's keys.
pub fn lock_named(locks: &lock::Client, record: &Record, index: SegmentIndex, name: &str) -> RedisLock {
    let lock = locks.fenced_lock(&format!("{}:{name}", key_prefix(record, index)));
    lock.expect("a segment's keys have a hash tag").with_lease(LEASE).impatient()
}
