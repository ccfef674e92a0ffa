//! A product's line, across its segments. An entry is made like any order; this is what comes after.

mod endings;
mod places;
mod round;
mod scan;
mod turn;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tokio::sync::Mutex;

use super::segment;
use super::segments::Segments;
use super::stock::{Proofs, Transfers};
use crate::lock::RedisLock;
pub use endings::Step;
use places::PlaceCounter;

/// Takes a lined product's units on behalf of this instance: for the entries that are next ([`round`]), or for a
/// change or a withdrawal ([`turn`]). It also ends the entries that will not be served ([`endings`]).
///
/// It runs no task of its own. Upkeep calls it when an entry can be served.
pub struct LineServer {
    pub lock: RedisLock<()>,
    pub places: Arc<PlaceCounter>,
    /// Lets one request at a time ask for the lock, so that a round waits behind at most one from each instance.
    gate: Mutex<()>,
    /// How much deeper than usual the next round reads each lane.
    extra_depth: AtomicU64,
    segments: Arc<Segments>,
    proofs: Arc<Proofs>,
    transfers: Arc<Transfers>,
}

impl LineServer {
    pub fn new(segments: &Arc<Segments>, proofs: &Arc<Proofs>, transfers: &Arc<Transfers>) -> Self {
        Self {
            lock: segment::product_lock(&segments.resources.locks, &segments.blueprint, "line_turn"),
            places: Arc::new(PlaceCounter::new(segments)),
            gate: Mutex::default(),
            extra_depth: AtomicU64::default(),
            segments: Arc::clone(segments),
            proofs: Arc::clone(proofs),
            transfers: Arc::clone(transfers),
        }
    }
}
