//! Holds back every delivery, while the receiver asks for that.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::StatusCode;
use tokio::time::{Instant, sleep_until};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// For a receiver that names no time.
const LONGEST_OWN_PAUSE: Duration = Duration::from_mins(1);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Brake(Mutex<State>);

#[derive(Default)]
struct State {
    until: Option<Instant>,
    /// It doubles with each pause, until a message is taken.
    own_pause: Duration,
}

impl Brake {
    pub async fn released(&self) {
        while let Some(until) = self.until() {
            sleep_until(until).await;
        }
    }

    fn until(&self) -> Option<Instant> {
        self.0.lock().until.filter(|until| *until > Instant::now())
    }

    pub fn apply(&self, status: StatusCode, retry_after: Option<Duration>) {
        let (mut state, now) = (self.0.lock(), Instant::now());
        // The attempts that were under way together are refused together, and count as one refusal.
        let is_new = state.until.is_none_or(|until| until <= now);
        if is_new {
            state.own_pause = (2 * state.own_pause).clamp(FIRST_PAUSE, LONGEST_OWN_PAUSE);
        }
        let pause = retry_after.map_or(state.own_pause, |asked| asked.clamp(FIRST_PAUSE, LONGEST_ASKED_PAUSE));
        state.until = state.until.max(Some(now + pause));
        if is_new {
            let hint =
                if status == StatusCode::GONE { "; if the URL has moved, start the sink with the new one" } else { "" };
            tracing::warn!("the receiver answered {status}, so all deliveries pause for {} s{hint}", pause.as_secs());
        }
    }

    pub fn note_delivery(&self) {
        self.0.lock().own_pause = Duration::ZERO;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn pause_after(brake: &Brake, retry_after: Option<u64>) -> u64 {
        let began = Instant::now();
        brake.apply(StatusCode::TOO_MANY_REQUESTS, retry_after.map(Duration::from_secs));
        brake.released().await;
        began.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn a_pause_is_what_was_asked_within_bounds_or_else_doubles_until_a_delivery() {
        let brake = Brake::default();
        for (retry_after, seconds) in [(None, 1), (None, 2), (Some(30), 30), (Some(0), 1), (Some(u64::MAX), 600)] {
            assert_eq!(pause_after(&brake, retry_after).await, seconds);
        }
        assert_eq!([pause_after(&brake, None).await, pause_after(&brake, None).await], [32, 60]);
        brake.note_delivery();
        assert_eq!(pause_after(&brake, None).await, 1);
    }
}
