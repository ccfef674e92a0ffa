//! Refuses what a segment cannot serve in time. A request that would time out in the queue is told so at once,
//! which also leaves the requests in the queue enough time to be served in full batches.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::limits::BatchLimits;
use crate::sale::error::SaleError;

/// The share of its time that a request may expect to wait. The rest allows for a wrong estimate.
const USABLE_SHARE: f64 = 0.8;

#[derive(Default)]
pub struct Overload(Mutex<State>);

#[derive(Default)]
struct State {
    being_served: usize,
    /// The time for each request in the last few full batches, waiting for the lock included.
    /// `check_has_time` uses the smallest, so that one stall is not taken for overload.
    recent: [Duration; 3],
}

impl Overload {
    pub fn check_has_time(&self, queued: usize, limits: BatchLimits, deadline: Instant) -> Result<(), SaleError> {
        let state = self.0.lock();
        let ahead = queued + state.being_served;
        let measured = state.recent.iter().min().copied().unwrap_or_default() * ahead as u32;
        let expected = measured.max(limits.time_for(ahead));
        if ahead > 0 && expected > deadline.saturating_duration_since(Instant::now()).mul_f64(USABLE_SHARE) {
            return Err(SaleError::TOO_LATE);
        }
        Ok(())
    }

    pub fn set_being_served(&self, requests: usize) {
        self.0.lock().being_served = requests;
    }

    /// Takes the time for each request of a full batch, or `None` if the batch had room and so there is no overload.
    pub fn learn(&self, time_for_each: Option<Duration>) {
        let recent = &mut self.0.lock().recent;
        *recent = [time_for_each.unwrap_or_default(), recent[0], recent[1]];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steadily_slow_segment_sheds_and_one_that_stalled_once_does_not() {
        let (overload, deadline) = (Overload::default(), Instant::now() + Duration::from_secs(100));
        let limits = BatchLimits::default();
        for _ in 0..3 {
            assert!(overload.check_has_time(500, limits, deadline).is_ok());
            overload.learn(Some(Duration::from_secs(1)));
        }
        assert!(
            overload.check_has_time(500, limits, deadline).is_err()
                && overload.check_has_time(50, limits, deadline).is_ok()
        );
    }
}
