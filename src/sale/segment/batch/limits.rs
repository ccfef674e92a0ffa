//! How large a batch may be, and how much time a request needs to be taken into one.

use std::time::Duration;

use super::simulated_work::SimulatedWork;
use crate::sale::resources::Options;

/// A request with less time than this left is told `busy`, rather than risk an unknown outcome.
const COMMIT_ALLOWANCE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, Default)]
pub struct BatchLimits {
    /// The most orders in one batch.
    pub batch: usize,
    /// A batch of 1, and work inside the lock, are the classic lock that the benchmarks compare with.
    pub allow_guesses: bool,
    /// While more requests wait than a batch takes, a purchase needs this much more time to be taken.
    /// Otherwise an overloaded segment would spend itself on buyers who are about to give up.
    pub spare_time: Duration,
    pub work: Option<SimulatedWork>,
}

impl BatchLimits {
    pub fn new(batch: usize, options: &Options) -> Self {
        let work = SimulatedWork::new(options.simulated_work);
        Self {
            batch: work.map_or(batch, |work| work.largest_batch().min(batch)),
            allow_guesses: batch > 1 && work.is_none(),
            spare_time: options.request_timeout / 8,
            work,
        }
    }

    /// The least time in which a batch of this many orders is committed.
    pub fn time_for(self, orders: usize) -> Duration {
        COMMIT_ALLOWANCE + self.work.map_or(Duration::ZERO, |work| work.time_for(orders))
    }
}
