//! `--simulate-work`: a sleep inside the lock for each order, which stands for a shop's own work in benchmarks.

use std::time::Duration;

use tokio::time::sleep;

use crate::ledger::Outcome;

/// What tokio's timer may add to a sleep.
const TIMER_SLACK: Duration = Duration::from_micros(1_500);
/// The most work in one batch of several orders, so that a confirm on another instance soon gets the lock.
const LONGEST_WORK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub struct SimulatedWork(Duration);

impl SimulatedWork {
    pub fn new(for_each_order: Duration) -> Option<Self> {
        (!for_each_order.is_zero()).then_some(Self(for_each_order))
    }

    pub fn time_for(self, orders: usize) -> Duration {
        (self.0 + TIMER_SLACK) * orders as u32
    }

    pub fn largest_batch(self) -> usize {
        (LONGEST_WORK.div_duration_f64(self.time_for(1)) as usize).max(1)
    }

    pub async fn perform(self, outcomes: &[Outcome]) {
        for _ in outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Created(_))) {
            sleep(self.0).await;
        }
    }
}
