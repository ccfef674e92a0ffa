//! One segment of a product: its keys, its lock, and the queue in front of them.

mod admission;
mod batch;
mod codec;
mod guessed;
mod holds;
mod job;
mod keys;
mod lanes;
mod last_event;
mod layout;
mod locked;
mod packer;
mod reads;
mod setup;
mod worker;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub use holds::{Due, Holds};
pub use job::{Delivery, Served};
pub use lanes::Depth;
pub use last_event::last_event_calls;
pub use reads::{PAGE, pages_up_to};

use super::SaleError;
use super::known_rules::KnownRules;
use super::queue::Queue;
use super::record::Record;
use super::resources::Resources;
use super::shared_reads::SharedReads;
use crate::ledger::{Command, Order, OrderKey, ProductId, Rules, SegmentIndex, UserId};
use crate::lock::{Lock, RedisLock};
use crate::store::Slot;
use crate::telemetry::LazyMetrics;
use admission::Admission;
use batch::BatchLimits;
use job::{GaveUp, Job};
use keys::{Keys, key_prefix};
use layout::Layout;
use reads::Glance;

/// A purchase that finds this many waiting is told `busy` at once. Other requests have as much room again.
pub const MAX_WAITING: usize = 2_000;
/// How long a dead instance stalls a segment. It can be this short because the commit checks
/// its grant: a lease that ends too soon costs a retry, never a unit.
const LEASE: Duration = Duration::from_secs(1);
const HAS_A_TAG: &str = "a segment's keys have a hash tag";

pub struct Segment {
    pub index: SegmentIndex,
    product: ProductId,
    keys: Keys,
    layout: Layout,
    known_rules: Arc<KnownRules>,
    resources: Arc<Resources>,
    lock: RedisLock,
    limits: BatchLimits,
    queue: Queue<Job>,
    admission: Admission,
    look_ups: SharedReads<OrderKey, Option<Order>>,
    glances: SharedReads<Glance, Option<Order>>,
    user_look_ups: SharedReads<UserId, Vec<Order>>,
    /// The rules as last read, for as long as buyers are new and there is stock for them.
    likely_rules: Mutex<Option<Rules>>,
    /// Why the last batch failed, if it did.
    trouble: Mutex<Option<SaleError>>,
    metrics: Arc<LazyMetrics>,
}

impl Segment {
    pub fn new(
        record: &Record,
        index: SegmentIndex,
        resources: &Arc<Resources>,
        known_rules: &Arc<KnownRules>,
        metrics: &Arc<LazyMetrics>,
    ) -> Self {
        Self {
            index,
            product: record.id.clone(),
            keys: Keys::new(&key_prefix(record, index)),
            layout: Layout::of(&record.settings),
            known_rules: Arc::clone(known_rules),
            resources: Arc::clone(resources),
            lock: resources.locks.fenced_lock(&lock_key(record, index, "lock")).map(for_a_segment).expect(HAS_A_TAG),
            limits: BatchLimits::new(record.settings.batch().get() as usize, &resources.options),
            queue: Queue::new(MAX_WAITING, resources),
            admission: Admission::default(),
            look_ups: SharedReads::new(resources),
            glances: SharedReads::new(resources),
            user_look_ups: SharedReads::new(resources),
            likely_rules: Mutex::default(),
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

    pub fn unsubscribe(&self) {
        self.lock.unsubscribe();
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
        // The commands of a transfer or a turn go to the front of the queue, since many buyers wait for each.
        let goes_first =
            delivery.is_some() || matches!(command, Command::Debit { .. } | Command::Fence(_) | Command::Serve(_));
        let is_purchase = command.is_purchase();
        let (job, handle) = Job::new(command, delivery, deadline);
        let worker = || Arc::clone(self).work();
        if goes_first {
            self.queue.push_front(job, worker);
        } else if is_purchase {
            self.admission.admit(self.queue_depth(), self.limits, deadline)?;
            self.queue.push(job, worker)?;
        } else {
            // Those who have paid go first.
            self.queue.push_urgent(job, worker)?;
        }
        handle.outcome().await.unwrap_or_else(|gave_up| Err(self.explain(gave_up)))
    }

    fn explain(&self, gave_up: GaveUp) -> SaleError {
        let topology = self.resources.store.topology();
        let slot = Slot::of(&self.keys.stock);
        let outage = topology.owner(slot).and_then(|node| node.check_serving(slot).err());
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

/// A lock for work on the whole product. It only keeps instances from undoing each other's work,
/// so it needs no token. Its key is in the first segment's slot.
pub fn product_lock(resources: &Resources, record: &Record, name: &str) -> RedisLock<()> {
    resources.locks.lock(&lock_key(record, 0, name)).map(for_a_segment).expect(HAS_A_TAG).even_when_full()
}

fn lock_key(record: &Record, index: SegmentIndex, name: &str) -> String {
    format!("{}:{name}", key_prefix(record, index))
}

fn for_a_segment<T>(lock: RedisLock<T>) -> RedisLock<T> {
    lock.with_lease(LEASE).for_checked_writes()
}
