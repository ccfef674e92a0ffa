//! A segment's running totals.

use std::collections::BTreeMap;

use crate::ledger::{Mark, Restocks, SegmentIndex, VariantIndex};

/// A segment's running totals for one stock or variant, in units. All but the first three only ever rise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub available: u64,
    pub held: u64,
    pub sold: u64,
    /// Taken by orders.
    pub ordered: u64,
    /// Given back by orders.
    pub returned: u64,
    /// Put on sale here, at creation or later.
    pub stocked: u64,
    /// Taken off sale here.
    pub withdrawn: u64,
}

pub type CountersByVariant = BTreeMap<VariantIndex, Counters>;
/// The units of a variant that were ever sent to another segment, or credited from it.
pub type Transferred = BTreeMap<(VariantIndex, SegmentIndex), u64>;

impl Counters {
    pub fn sum<'a>(all: impl IntoIterator<Item = &'a Self> + Clone) -> Self {
        let sum = |field: fn(&Self) -> u64| all.clone().into_iter().map(field).fold(0, u64::saturating_add);
        Self {
            available: sum(|it| it.available),
            held: sum(|it| it.held),
            sold: sum(|it| it.sold),
            ordered: sum(|it| it.ordered),
            returned: sum(|it| it.returned),
            stocked: sum(|it| it.stocked),
            withdrawn: sum(|it| it.withdrawn),
        }
    }
}

/// All of a segment's totals, read at one instant.
#[derive(Debug, Default)]
pub struct Summary {
    pub counters: CountersByVariant,
    pub last_event: u64,
    pub mark: Mark,
    /// How many orders are stored.
    pub orders: u64,
    /// How many members the sorted set of holds has.
    pub holds: u64,
    /// How many members the sorted set of the line has.
    pub waiting: u64,
    pub sent: Transferred,
    pub received: Transferred,
    /// The variant and units of each restock; a withdrawal is negative.
    pub restocks: Restocks,
}
