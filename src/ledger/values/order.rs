//! What a segment stores. The order of an enum's variants is part of the stored format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{Metadata, OrderKey, Place, Reference, Timestamp, Units, UserId, Waiting, is_false};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Held,
    Confirmed,
    Cancelled,
    Expired,
    Waiting,
    Missed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    /// The user's order before this one, so that a write costs the same however many they have.
    pub previous: Option<OrderKey>,
    pub key: OrderKey,
    pub user: UserId,
    pub units: Units,
    /// What its purchase asked for, once it has been changed. A retry is compared with that.
    pub first_units: Option<Units>,
    /// The version that last changed its items, where that is stored. See [`Order::items_version`].
    pub items_changed_in: Option<u32>,
    pub status: Status,
    /// 1 when made, and one more for each change.
    pub version: u32,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Set while it is held, and kept if it expires.
    pub expires_at: Option<Timestamp>,
    pub reference: Option<Reference>,
    pub metadata: Metadata,
    /// It was cancelled after it had been confirmed.
    pub refunded: bool,
    /// It was an entry, and was cancelled because another of its user's was served.
    pub superseded: bool,
    /// It was refunded, and its units did not go back on sale.
    pub written_off: bool,
    /// Its units of variants that were `staff_only` when it last got its items. The product's limit leaves them out.
    pub staff_units: u64,
    /// Set if it began as an entry to a line.
    pub place: Option<Place>,
}

/// How many units one user has. It is kept even without a limit, since one can be set later.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Account {
    pub newest: Option<OrderKey>,
    /// Held and confirmed units.
    pub units: Units,
    /// How many of those the product's limit leaves out.
    pub staff_units: u64,
    /// How many entries they have ever made.
    pub entries: u8,
    pub waiting: Vec<Waiting>,
    /// The number of the last event of the batch that last changed this, so that it can be audited during a sale.
    pub as_of: u64,
}

/// One change in a segment's history. Events are numbered from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: EventKind,
    /// As it stood after the change.
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    Made,
    NewStatus,
    Amended,
    /// A restore had none of the order's earlier versions.
    FirstRestored,
    /// A restore had some earlier version, but not the one just before.
    LaterRestored,
}

/// What the sink's columns do not show of an order, and a restore needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unshown {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_units: Option<Units>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items_changed_in: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub written_off: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub staff_units: Option<u64>,
}

impl Account {
    /// The units that count toward the product's limit.
    pub fn limited_units(&self) -> u64 {
        self.units.total().saturating_sub(self.staff_units)
    }
}

impl EventKind {
    /// Whether the segment's history has no earlier event of the order.
    pub fn is_first(self) -> bool {
        matches!(self, Self::Made | Self::FirstRestored)
    }
}

impl Order {
    /// The version since which the order has had its present items. Format 2 did not store that, so
    /// an order that it changed counts from its present version.
    pub fn items_version(&self) -> u32 {
        self.items_changed_in.unwrap_or(if self.first_units.is_some() { self.version } else { 1 })
    }

    /// `None` for most orders.
    pub fn unshown(&self) -> Option<Unshown> {
        let (Self { items_changed_in, place, written_off, .. }, first_units) = (self, self.first_units.clone());
        let staff_units = Some(self.staff_units).filter(|units| *units > 0);
        Some(Unshown {
            first_units,
            items_changed_in: *items_changed_in,
            place: *place,
            written_off: *written_off,
            staff_units,
        })
        .filter(|it| *it != Unshown::default())
    }

    /// Whether it is a hold whose time is up.
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.status == Status::Held && self.expires_at <= Some(now)
    }
}

impl Status {
    pub fn has_units(self) -> bool {
        matches!(self, Self::Held | Self::Confirmed)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Confirmed => "confirmed",
            Self::Cancelled => "cancelled",
            Self::Expired => "expired",
            Self::Waiting => "waiting",
            Self::Missed => "missed",
        }
    }
}
