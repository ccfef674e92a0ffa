//! Every business rule of a sale, as pure functions: no IO, no clock and no randomness.

mod command;
mod counters;
mod decide;
mod order;
mod order_id;
mod proof;
mod recount;
mod rules;
mod text;
mod time;
mod transfer;
mod whole;

#[cfg(test)]
mod properties;

pub use command::{Command, Credit, Outcome, Purchase, Refusal};
pub use counters::Counters;
pub use decide::{Decision, Reads, Snapshot, Writes, decide};
pub use order::{Account, Event, Order, Status};
pub use order_id::{CreationId, OrderId, OrderKey, Secret};
pub use proof::Counts;
pub use recount::{Recount, Violation, ViolationCode};
pub use rules::{Rules, Settings, State};
pub use text::{IdempotencyKey, ProductId, Reference, UserId};
pub use time::Timestamp;
pub use transfer::{Demand, Transfer, plan};
pub use whole::{BatchSize, Quantity, SegmentCount, Stock, UserLimit};

/// A segment's place in its product. A product has at most 256.
pub type SegmentIndex = u8;
