//! What a product is created with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::in_force::is_false;
use super::variants::{check_count, check_ids};
use crate::ledger::{
    BatchSize, Counters, CountersByVariant, HoldSeconds, Invalid, Line, LineSettings, Rules, Seed, SegmentCount,
    SegmentIndex, Stock, Timestamp, UserLimit, Variant, VariantId, VariantIndex,
};

/// It has either `stock` or `variants`.
// It is stored too, and format 1 refuses an unknown field. So a newer one is left out while it is unused.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stock: Option<Stock>,
    /// In place of `stock`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 500))]
    pub variants: Option<Vec<VariantSettings>>,
    /// Without it, one for each Redis primary, and at least 2.
    pub segments: Option<SegmentCount>,
    /// The most purchases in one commit. Without it, 256.
    pub batch: Option<BatchSize>,
    /// The most held and confirmed units that one user may have, of all variants together.
    pub limit_per_user: Option<UserLimit>,
    /// How long an order waits for payment. Without it, an order is confirmed at once.
    pub hold_seconds: Option<HoldSeconds>,
    pub opens_at: Option<Timestamp>,
    pub closes_at: Option<Timestamp>,
    /// Whether buyers may change the items of their held orders.
    #[serde(default, skip_serializing_if = "is_false")]
    pub amendable: bool,
    /// From when buyers with priority may buy, before `opens_at`. Not with a line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_opens_at: Option<Timestamp>,
    /// Makes each purchase an entry that waits its turn. It needs `limit_per_user`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<LineSettings>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VariantSettings {
    pub id: VariantId,
    pub stock: Stock,
    /// The most held and confirmed units of this variant that one user may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_per_user: Option<UserLimit>,
}

impl Settings {
    #[cfg(feature = "tools")]
    pub fn with_stock(stock: Stock) -> Self {
        Self { stock: Some(stock), ..Self::default() }
    }

    pub fn batch(&self) -> BatchSize {
        self.batch.unwrap_or(BatchSize::clamped(256))
    }

    /// Each variant's stock at creation.
    pub fn stocks(&self) -> impl Iterator<Item = u64> {
        self.stock.into_iter().chain(self.variants.iter().flatten().map(|variant| variant.stock)).map(Stock::get)
    }

    pub fn check(&self) -> Result<(), Invalid> {
        match (&self.stock, &self.variants) {
            (None, None) => return Err(Invalid::new("missing field `stock`, or `variants` in its place")),
            (Some(_), Some(_)) => return Err(Invalid::new("variants: each has its own stock, so leave `stock` out")),
            (Some(_), None) => {}
            (None, Some(variants)) => {
                check_count(variants.len(), self.segments.map_or(1, |segments| segments.get() as usize))?;
                check_ids(variants.iter().map(|variant| &variant.id))?;
            }
        }
        if self.stocks().sum::<u64>() > Stock::MAX.get() {
            return Err(Invalid(format!("variants: their stock adds up to more than {}", Stock::MAX.get())));
        }
        let rules = self.first_rules([0; 32]);
        rules.check_window().and(rules.check_line_and_priority())
    }

    /// `random` becomes the seed, if there is a draw.
    pub fn first_rules(&self, random: [u8; 32]) -> Rules {
        let Self { limit_per_user, hold_seconds, opens_at, closes_at, amendable, priority_opens_at, .. } = *self;
        let variant = |it: &VariantSettings| Variant { id: it.id.clone(), limit_per_user: it.limit_per_user };
        let variants = self.variants.iter().flatten().map(variant).collect::<Vec<_>>().into();
        let seed = opens_at.map(|_| Seed::new(random));
        let line = self.line.map(|settings| Line {
            settings,
            seed,
            drawn: false,
            closing: false,
            closed: false,
            has_no_spares: true,
        });
        Rules {
            version: 1,
            limit_per_user,
            hold_seconds,
            opens_at,
            closes_at,
            amendable,
            variants,
            priority_opens_at,
            line,
            ..Rules::default()
        }
    }

    /// A segment's counters at creation. Each variant's remainder begins one segment further on, so
    /// that scarce variants do not all lie in the first.
    pub fn opening_counters(&self, segment: SegmentIndex, segments: usize) -> CountersByVariant {
        let counters = |(variant, stock): (VariantIndex, u64)| {
            let (segments, first) = (segments as u64, u64::from(variant) % segments as u64);
            let place = (u64::from(segment) + segments - first) % segments;
            let share = stock / segments + u64::from(place < stock % segments);
            (variant, Counters { available: share, stocked: share, ..Counters::default() })
        };
        (0..).zip(self.stocks()).map(counters).collect()
    }
}
