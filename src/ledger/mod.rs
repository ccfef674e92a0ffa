//! Every business rule of a sale, as pure functions: no IO, no clock and no randomness.

mod balance;
mod cart;
mod change;
mod command;
mod counters;
mod decide;
mod entry;
mod guess;
mod line;
mod line_commands;
mod metadata;
mod order;
mod order_id;
mod proof;
mod recount;
mod refusal;
mod rules;
mod serving;
mod settings;
mod snapshot;
mod text;
mod time;
mod transfer;
mod units;
mod variants;
mod whole;

#[cfg(test)]
mod properties;

pub use balance::Breach;
pub use cart::{Cart, Item};
pub use command::{
    Amendment, Change, Command, Confirmation, Credit, OrderRef, Outcome, Purchase, Restock, Serve, Turn, Wish,
};
pub use counters::{Counters, CountersByVariant, Summary, Transferred};
pub use decide::{Decision, decide};
pub use entry::{Entry, Lane, Place, Rank, Waiting};
pub use guess::{Conditions, Guess, guess, likely_snapshot};
pub use line::{Line, LineChange, LineSettings, Seed};
pub use metadata::{Metadata, MetadataChange};
pub use order::{Account, Event, EventKind, Order, Status};
pub use order_id::{CreationId, OrderId, OrderKey, RestockKey, Secret};
pub use proof::Levels;
pub use recount::{Recount, Violation, ViolationCode};
pub use refusal::{Invalid, Refusal};
pub use rules::{RuleChange, Rules, State, is_false, present};
pub use serving::{LaneHead, Survey};
pub use settings::{Settings, VariantSettings};
pub use snapshot::{Reads, Scope, Snapshot, Writes};
pub use text::{IdempotencyKey, ProductId, Reference, UserId, VariantId};
pub use time::Timestamp;
pub use transfer::{Demand, Transfer, plan};
pub use units::Units;
pub use variants::{MOST_SHARES, MOST_VARIANTS, Variant, VariantChange, Variants};
pub use whole::{
    BatchSize, Capacity, EntriesPerUser, FeedLimit, HoldSeconds, Pace, Quantity, SegmentCount, Stock, UserLimit, Whole,
};

/// A segment's place in its product. A product has at most 256.
pub type SegmentIndex = u8;
/// A variant's place in its product, which never changes. A product without variants has only 0.
pub type VariantIndex = u16;
