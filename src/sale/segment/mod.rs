//! One segment of a product: what Redis stores of it ([`stored`]), and the queue in front of that ([`batch`]).

mod batch;
mod locks;
mod look_ups;
mod stored;

use std::sync::Arc;

pub use batch::{Delivery, MAX_WAITING, Served};
pub use locks::product_lock;
pub use stored::{
    Condition, Due, Finding, Holds, PAGE, Page, Step, Stored, Wanted, key_of, last_event_calls, pages_up_to,
};

use super::resources::Resources;
use crate::telemetry::LazyMetrics;
use batch::Worker;
use look_ups::LookUps;

/// A share of a product's stock, with the orders of the users whose home it is. All its keys lie in one
/// slot, so one script can change them together.
///
/// Reads go straight to `stored`, or through `look_ups` where a crowd may ask. Every change of counters or
/// orders is a command for the `worker`.
pub struct Segment {
    pub stored: Arc<Stored>,
    pub look_ups: Arc<LookUps>,
    pub worker: Arc<Worker>,
}

impl Segment {
    pub fn new(stored: Stored, resources: &Arc<Resources>, metrics: &Arc<LazyMetrics>) -> Self {
        let (lock, stored) = (locks::segment_lock(&resources.locks, &stored.blueprint, stored.index), Arc::new(stored));
        let (look_ups, worker) = (LookUps::new(&stored, resources), Worker::new(&stored, lock, resources, metrics));
        Self { stored, look_ups: look_ups.into(), worker: worker.into() }
    }
}
