use serde::{Deserialize, Serialize};

use super::{BatchSize, Refusal, SegmentCount, Stock, UserLimit};

/// What a product is created with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub stock: Stock,
    /// Without it, a number suited to the cluster.
    pub segments: Option<SegmentCount>,
    /// The most orders served in one hold of a lock.
    pub batch: Option<BatchSize>,
    pub limit_per_user: Option<UserLimit>,
}

impl Settings {
    pub fn with_stock(stock: Stock) -> Self {
        Self { stock, segments: None, batch: None, limit_per_user: None }
    }

    pub fn batch(&self) -> BatchSize {
        self.batch.unwrap_or(BatchSize::clamped(256))
    }

    pub fn first_rules(&self) -> Rules {
        Rules { version: 1, limit_per_user: self.limit_per_user, deleting: false }
    }
}

/// What can change during a sale. Each segment has a copy, and takes only a higher version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub version: u64,
    pub limit_per_user: Option<UserLimit>,
    /// Sales stop while a deletion counts the orders.
    pub deleting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    SoldOut,
}

impl Rules {
    /// Why nobody may buy, whatever the stock.
    pub fn refusal(&self) -> Option<Refusal> {
        self.deleting.then_some(Refusal::Deleting)
    }

    pub fn state(&self, available: u64) -> State {
        if available == 0 { State::SoldOut } else { State::Open }
    }
}
