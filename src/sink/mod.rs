//! Takes every product's orders to the shop: into a PostgreSQL table, or as webhooks.

mod lag;
mod progress;
pub mod table;
pub mod webhook;

use std::time::Duration;

pub use progress::{Progress, serve_metrics};

/// How soon a sink hears that a deletion waits for it.
const LISTENING_INTERVAL: Duration = Duration::from_millis(100);
/// Before a product that could not be read is tried again.
const FAILURE_PAUSE: Duration = Duration::from_secs(2);

/// Logs a failure once, however long it lasts.
#[derive(Default)]
struct Outage(Option<String>);

impl Outage {
    fn warn(&mut self, cause: String) {
        if self.0.as_ref() != Some(&cause) {
            tracing::warn!("{cause}");
            self.0 = Some(cause);
        }
    }
}
