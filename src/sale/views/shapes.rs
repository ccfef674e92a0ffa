//! The API's JSON. Their comments are its documentation in OpenAPI.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{
    BatchSize, Capacity, ClaimValue, EntriesPerUser, HoldSeconds, Line, LineSettings, Mark, Metadata, OrderId, Pace,
    PoolId, PresaleCodes, ProductId, Reference, Seed, SegmentCount, SegmentIndex, State, Status, Stock, Timestamp,
    Unshown, UserId, UserLimit, Uses, VariantId, Violation, is_false,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Order")]
pub struct OrderView {
    pub order_id: OrderId,
    pub product_id: ProductId,
    pub user_id: UserId,
    /// Of all its items together.
    pub quantity: u64,
    /// In the product's order. Absent if the product has no variants.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<ItemView>,
    pub status: Status,
    pub segment: SegmentIndex,
    pub version: u32,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub reference: Option<Reference>,
    /// It was cancelled after it had been confirmed.
    #[serde(default, skip_serializing_if = "is_false")]
    pub refunded: bool,
    /// It was an entry, and was cancelled because another of its user's was served and left it no room.
    #[serde(default, skip_serializing_if = "is_false")]
    pub superseded: bool,
    /// It was refunded, and its units did not go back on sale.
    #[serde(default, skip_serializing_if = "is_false")]
    pub written_off: bool,
    /// Only for admins.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
    /// It is an entry that stands before all others.
    #[serde(default, skip_serializing_if = "is_false")]
    pub priority: bool,
    /// Only for an entry: whether it came in time for the draw.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drawn: Option<bool>,
    /// Only when a waiting order is read by its id or from `/me`: about how many entries for its variant stand before
    /// it. It is null before the draw, at most 2 s old, and exact below 10.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ahead: Option<Option<u64>>,
    /// Beside `ahead`, if those before it have become fewer in the last minute.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimated_wait_seconds: Option<u64>,
}

/// All that a buyer's page shows.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Me")]
pub struct OwnView {
    pub product: ProductView,
    /// The user's 100 newest, newest first.
    pub orders: Vec<OrderView>,
    /// In seconds.
    #[serde(skip)]
    pub retry_after: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "OrderItem")]
pub struct ItemView {
    pub variant: VariantId,
    pub quantity: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Product")]
pub struct ProductView {
    pub id: ProductId,
    pub stock: Stock,
    pub segments: SegmentCount,
    pub batch: BatchSize,
    pub limit_per_user: Option<UserLimit>,
    pub hold_seconds: Option<HoldSeconds>,
    pub opens_at: Option<Timestamp>,
    pub closes_at: Option<Timestamp>,
    #[serde(default)]
    pub amendable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority_opens_at: Option<Timestamp>,
    /// It has `priority_codes`.
    #[serde(default, skip_serializing_if = "is_false")]
    pub takes_codes: bool,
    /// Only for admins.
    #[serde(default, skip_serializing_if = "PresaleCodes::is_empty")]
    pub priority_codes: PresaleCodes,
    /// Only for admins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority_claim: Option<ClaimValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<LineView>,
    pub state: State,
    pub paused: bool,
    /// `available + held + sold`. Restocking changes this, and not `stock`.
    pub total: u64,
    pub available: u64,
    pub held: u64,
    pub sold: u64,
    /// Redis's clock, which the sale's window and holds go by.
    pub server_time: Timestamp,
    /// In the order given. The product's `stock` and counts are the sums of its pools, and of the variants that use none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<VariantView>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<PoolView>,
    /// Only in the list, in the answer to a change, and while it is halted, for a product that has lost segments. With `partial`, those out of reach too. The counts leave them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost_segments: Vec<SegmentIndex>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Line")]
pub struct LineView {
    pub entries_from: Option<Timestamp>,
    pub entries_until: Option<Timestamp>,
    pub entries_per_user: EntriesPerUser,
    pub per_second: Option<Pace>,
    pub capacity: Capacity,
    pub waiting: u64,
    /// The hex SHA-256 of the seed's text. Null if there is no draw.
    pub seed_hash: Option<String>,
    /// Null until the draw has ended. Its order is ascending SHA-256 of this text followed by the `user_id`.
    pub seed: Option<Seed>,
}

impl LineView {
    pub fn of(Line { settings, seed, .. }: &Line, waiting: u64, is_drawn: bool) -> Self {
        let LineSettings { entries_from, entries_until, entries_per_user, per_second, capacity } = *settings;
        let (seed_hash, seed) = (seed.as_ref().map(Seed::hash), seed.clone().filter(|_| is_drawn));
        Self { entries_from, entries_until, entries_per_user, per_second, capacity, waiting, seed_hash, seed }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Variant")]
pub struct VariantView {
    pub id: VariantId,
    /// Null if it only uses pools.
    pub stock: Option<Stock>,
    #[serde(default, skip_serializing_if = "Uses::is_empty")]
    pub uses: Uses,
    pub limit_per_user: Option<UserLimit>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub paused: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opens_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closes_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub staff_only: bool,
    /// By its own rules and its stock. The product's state applies too.
    pub state: State,
    /// `available + held + sold`.
    pub total: u64,
    /// How many its own stock and its pools could supply now.
    pub available: u64,
    pub held: u64,
    pub sold: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Pool")]
pub struct PoolView {
    pub id: PoolId,
    pub stock: Stock,
    pub total: u64,
    pub available: u64,
    pub held: u64,
    pub sold: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Segment")]
pub struct SegmentView {
    pub index: SegmentIndex,
    pub stock_key: String,
    pub lock_key: String,
    pub slot: u16,
    /// The primary that serves it, as `host:port`.
    pub node: String,
    /// Only with `partial`: why it could not be read. Its counts are then 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How many were ever made here.
    pub orders: u64,
    pub available: u64,
    pub held: u64,
    pub sold: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditReport {
    pub ok: bool,
    pub violations: Vec<Violation>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RestoreReport {
    /// Paused, with the stock that is left.
    pub product: ProductView,
    pub added: Added,
    /// The variants whose orders exceeded their total, which has risen to match.
    pub raised: Vec<Raise>,
    /// The segments that may still lack orders or restocks. Empty without `accept_loss`.
    pub doubted_segments: Vec<SegmentIndex>,
}

/// What the sources had beyond what was left in Redis.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Added {
    pub orders: u64,
    /// Later versions of orders.
    pub changes: u64,
    pub restocks: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Raise {
    /// Null for a pool, and if the product has no variants.
    pub variant: Option<VariantId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<PoolId>,
    pub units: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Event")]
pub struct EventView {
    /// The order's status.
    #[serde(rename = "type")]
    pub kind: Status,
    /// The status is not new: the order's items, end or metadata changed.
    #[serde(default, skip_serializing_if = "is_false")]
    pub amended: bool,
    /// As it stood after this change.
    pub order: OrderView,
    #[serde(skip)]
    pub unshown: Option<Unshown>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EventPage {
    pub events: Vec<EventView>,
    /// The `after` of the next request.
    pub next: String,
    /// How many events were already waiting beyond this page, on the segments that could be read.
    pub remaining: u64,
    /// Then `remaining` counts only the segments that could be read.
    #[serde(skip)]
    pub missed_a_segment: bool,
    /// How far each segment had come. Empty for one that could not be read.
    #[serde(skip)]
    pub marks: Vec<Mark>,
}

impl EventPage {
    /// How many events were waiting beyond this page, if every segment told.
    pub fn lag(&self) -> Option<u64> {
        (!self.missed_a_segment).then_some(self.remaining)
    }
}
