//! The names of a segment's keys.

use crate::ledger::SegmentIndex;
use crate::sale::terms::Blueprint;

/// A segment's keys. They share a hash tag, so one script can change them all.
pub struct Keys {
    /// Hash: the format, the counters and the rules.
    pub stock: String,
    /// Hash: each user's account.
    pub users: String,
    /// Hash: each order as it now stands.
    pub orders: String,
    /// Hash: the units ever sent to and received from each other segment, and each restock.
    pub transfers: String,
    /// Stream: one entry for each batch that changed an order, whose id is the number of its last event.
    pub events: String,
    /// Sorted set: the held orders, by when they expire.
    pub holds: String,
    /// Sorted set: the waiting entries, in the order of their bytes, which is by lane and then by rank.
    pub line: String,
}

/// A key's index in [`Keys::all`], counted from 1 as Lua does.
#[derive(Clone, Copy)]
pub enum Key {
    Stock = 1,
    Users,
    Orders,
    Transfers,
    Events,
    Holds,
    Line,
}

/// A key has no text that a caller chose, and differs for each creation and each restore of a product.
pub fn key_of(blueprint: &Blueprint, index: SegmentIndex, name: &str) -> String {
    format!("seckill:{{{}}}:{}:{index}:{name}", blueprint.tags[usize::from(index)], blueprint.edition())
}

impl Keys {
    pub fn of(blueprint: &Blueprint, index: SegmentIndex) -> Self {
        let key = |name: &str| key_of(blueprint, index, name);
        Self {
            stock: key("stock"),
            users: key("users"),
            orders: key("orders"),
            transfers: key("transfers"),
            events: key("events"),
            holds: key("holds"),
            line: key("line"),
        }
    }

    /// In the order that the scripts take them.
    pub fn all(&self) -> [&str; 7] {
        [&self.stock, &self.users, &self.orders, &self.transfers, &self.events, &self.holds, &self.line]
    }
}
