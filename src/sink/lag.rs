//! How many events a sink has yet to store or deliver. A sink that cannot tell says so, since 0 would read as "done".

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::ledger::ProductId;

/// A sink looks for news at least once a second, unless it is stuck.
const LOOK_HOLDS_FOR: Duration = Duration::from_secs(3);

/// Clones share one count.
#[derive(Clone, Default)]
pub struct Lag(Arc<Mutex<Parts>>);

#[derive(Default)]
struct Parts {
    /// Only the products that have unread events. `None` if their number is unknown.
    unread: HashMap<ProductId, Option<u64>>,
    undelivered: u64,
    knew_every_product_at: Option<Instant>,
}

impl Lag {
    pub fn get(&self) -> Option<u64> {
        let parts = self.0.lock();
        parts.knew_every_product_at.filter(|at| at.elapsed() < LOOK_HOLDS_FOR)?;
        parts.unread.values().copied().chain([Some(parts.undelivered)]).sum()
    }

    pub fn set_unread(&self, product: &ProductId, events: Option<u64>) {
        let unread = &mut self.0.lock().unread;
        match events {
            Some(0) => unread.remove(product),
            _ => unread.insert(product.clone(), events),
        };
    }

    pub fn set_undelivered(&self, events: u64) {
        self.0.lock().undelivered = events;
    }

    /// Call after each look, once what it found has been set.
    pub fn note_look(&self, knows_every_product: bool) {
        self.0.lock().knew_every_product_at = knows_every_product.then(Instant::now);
    }

    /// For a sink that has stopped working, and will begin afresh.
    pub fn forget(&self) {
        *self.0.lock() = Parts::default();
    }
}
