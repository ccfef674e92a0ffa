//! Every business rule of a sale, as pure functions: no IO, no clock and no randomness.

mod checks;
mod deciding;
mod line;
mod recovery;
mod rules;
mod stock;
mod values;

#[cfg(test)]
mod properties;

pub use checks::balance::Breach;
pub use checks::recount::{Recount, Violation, ViolationCode};
pub use checks::summing::{Figures, Summing, TimeStep};
pub use deciding::command::{
    Amendment, Change, Command, Confirmation, Credit, OrderRef, Outcome, Purchase, Restock, Serve, Turn, Wish,
};
pub use deciding::decide::{Decision, decide};
pub use deciding::guess::{Conditions, Guess, guess, likely_snapshot};
pub use deciding::snapshot::{Reads, Scope, Snapshot, Writes};
pub use line::entry::{Entry, Lane, Place, Rank, Waiting};
pub use line::places::{Places, Run, Tally};
pub use line::polls::{Prospect, seconds_between_polls};
pub use line::room::{Room, RoomGrant};
pub use line::serving::{LaneHead, Round, Standing, Survey, Winner};
pub use line::settings::{Line, LineChange, LineSettings, Seed};
pub use recovery::halt::{Halt, HaltCause, Loss};
pub use recovery::mark::Mark;
pub use recovery::merge::{merge, recency};
pub use recovery::settle::{Restocks, settle};
pub use rules::in_force::{RuleChange, Rules, State, is_false, present};
pub use rules::pools::{FIRST_POOL, NewPool, PoolSettings, Pools, Uses};
pub use rules::presale::{Pass, PresaleCode, PresaleCodes, PriorityClaim};
pub use rules::settings::{Settings, VariantSettings};
pub use rules::variants::{MOST_SHARES, MOST_VARIANTS, Variant, VariantChange, Variants};
pub use stock::proof::Levels;
pub use stock::transfer::{Demand, Transfer, plan};
pub use values::cart::{Cart, Item};
pub use values::counters::{Counters, CountersByVariant, Summary, Transferred};
pub use values::metadata::{Metadata, MetadataChange};
pub use values::order::{Account, Event, EventKind, Order, Status, Unshown};
pub use values::order_id::{CreationId, Edition, OrderId, OrderKey, RestockKey, Secret};
pub use values::refusal::{Invalid, Refusal};
pub use values::text::{ClaimValue, IdempotencyKey, PoolId, ProductId, Reference, UserId, VariantId};
pub use values::time::Timestamp;
pub use values::units::Units;
pub use values::whole::{
    BatchSize, Capacity, EntriesPerUser, FeedLimit, HoldSeconds, Pace, Quantity, SegmentCount, Stock, UserLimit, Whole,
};

/// A segment's place in its product. A product has at most 256.
pub type SegmentIndex = u8;
/// A variant's place in its product, which never changes. A product without variants has only 0.
pub type VariantIndex = u16;
/// Names the counters of a variant, by the variant's own index, or those of a pool.
pub type StockIndex = u16;
