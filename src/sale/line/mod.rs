//! A product's line, across its segments. An entry is made like any order; this is what comes after.

mod places;
mod round;
mod turn;

use std::sync::Arc;

use super::segment;
use super::segments::Segments;
use super::stock::{Proofs, Transfers};
use crate::lock::RedisLock;
use places::AheadCounts;

/// Takes a lined product's units on behalf of this instance: for the entries that are next ([`round`]), or for a
/// change or a withdrawal ([`turn`]). It also tells an entry how many stand before it ([`places`]).
///
/// It runs no task of its own. Upkeep calls it when an entry can be served.
pub struct LineServer {
    pub lock: RedisLock<()>,
    segments: Arc<Segments>,
    proofs: Arc<Proofs>,
    transfers: Arc<Transfers>,
    places: AheadCounts,
}

impl LineServer {
    pub fn new(segments: &Arc<Segments>, proofs: &Arc<Proofs>, transfers: &Arc<Transfers>) -> Self {
        Self {
            lock: segment::product_lock(&segments.resources.locks, &segments.blueprint, "line_turn"),
            segments: Arc::clone(segments),
            proofs: Arc::clone(proofs),
            transfers: Arc::clone(transfers),
            places: AheadCounts::default(),
        }
    }
}
