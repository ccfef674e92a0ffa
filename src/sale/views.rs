//! What the sale shows of itself. These are the API's JSON.

use serde::{Deserialize, Serialize};

use crate::ledger::{
    BatchSize, OrderId, ProductId, Quantity, Reference, SegmentCount, SegmentIndex, State, Status, Stock, Timestamp,
    UserId, UserLimit, Violation,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrderView {
    pub order_id: OrderId,
    pub product_id: ProductId,
    pub user_id: UserId,
    pub quantity: Quantity,
    pub status: Status,
    pub segment: SegmentIndex,
    pub version: u32,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub reference: Option<Reference>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProductView {
    pub id: ProductId,
    pub stock: Stock,
    pub segments: SegmentCount,
    pub batch: BatchSize,
    pub limit_per_user: Option<UserLimit>,
    pub state: State,
    pub paused: bool,
    pub total: u64,
    pub available: u64,
    pub held: u64,
    pub sold: u64,
    pub server_time: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SegmentView {
    pub index: SegmentIndex,
    pub stock_key: String,
    pub lock_key: String,
    pub slot: u16,
    /// The primary that serves it, as `host:port`.
    pub node: String,
    pub available: u64,
    pub held: u64,
    pub sold: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditReport {
    pub ok: bool,
    pub violations: Vec<Violation>,
}
