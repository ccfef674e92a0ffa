//! Whether a product is in use.

use std::time::Duration;

use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::time::Instant;

/// Upkeep fills this in, from this instance's own writes and from what the others announce.
#[derive(Default)]
pub struct Activity {
    until: Mutex<Option<Instant>>,
    pub last_announcement: Mutex<Option<(Instant, Announcing)>>,
}

/// Completes once the first of an unbroken series of announcements is durable, or has taken too long.
pub type Announcing = Shared<BoxFuture<'static, ()>>;

impl Activity {
    /// Until when some instance may write to the product. `None` if none has said so.
    pub fn until(&self) -> Option<Instant> {
        *self.until.lock()
    }

    pub fn goes_on(&self) -> bool {
        self.until() > Some(Instant::now())
    }

    pub fn note_use_for(&self, time: Duration) {
        let mut until = self.until.lock();
        *until = Some(Instant::now() + time).max(*until);
    }
}
