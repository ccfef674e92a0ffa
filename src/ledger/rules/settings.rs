//! What a product is created with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::in_force::is_false;
use crate::ledger::{
    BatchSize, ClaimValue, Counters, CountersByVariant, FIRST_POOL, HoldSeconds, Invalid, Line, LineSettings,
    PoolSettings, Pools, PresaleCodes, Rules, Seed, SegmentCount, SegmentIndex, Stock, StockIndex, Timestamp,
    UserLimit, Uses, VariantChange, VariantId, Variants, Whole,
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
    /// Stock that the variants share, by their `uses`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100))]
    pub pools: Option<Vec<PoolSettings>>,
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
    /// A purchase with one of these as its `code` has priority. Each has 6 to 64 characters, and only admins see them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_codes: Option<PresaleCodes>,
    /// In place of the value that `--jwt-priority-claim` looks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_claim: Option<ClaimValue>,
    /// Makes each purchase an entry that waits its turn. It needs `limit_per_user`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<LineSettings>,
}

/// It has `stock`, `uses` or both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VariantSettings {
    pub id: VariantId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stock: Option<Stock>,
    /// The units that each one takes from each pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uses: Option<Uses>,
    /// The most held and confirmed units of this variant that one user may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_per_user: Option<UserLimit>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub paused: bool,
    /// Within the product's window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opens_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closes_at: Option<Timestamp>,
    /// Only admins see it, and order it with `"staff": true`. The product's limit does not count it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub staff_only: bool,
}

impl VariantSettings {
    pub fn new(id: VariantId, stock: Option<Stock>) -> Self {
        let (uses, limit_per_user, paused, opens_at, closes_at, staff_only) = Default::default();
        Self { id, stock, uses, limit_per_user, paused, opens_at, closes_at, staff_only }
    }

    fn as_change(&self) -> Result<VariantChange, Invalid> {
        if self.stock.is_none() && self.uses.as_ref().is_none_or(Uses::is_empty) {
            return Err(Invalid(format!("variants: `{}` needs `stock`, `uses` or both", self.id)));
        }
        Ok(VariantChange {
            id: self.id.clone(),
            limit_per_user: Some(self.limit_per_user),
            uses: self.uses.clone(),
            stock: self.stock.map(|_| Whole::MIN),
            paused: Some(Some(self.paused)),
            opens_at: Some(self.opens_at),
            closes_at: Some(self.closes_at),
            staff_only: Some(Some(self.staff_only)),
        })
    }
}

impl Settings {
    #[cfg(feature = "tools")]
    pub fn with_stock(stock: Stock) -> Self {
        Self { stock: Some(stock), ..Self::default() }
    }

    pub fn batch(&self) -> BatchSize {
        self.batch.unwrap_or(BatchSize::clamped(256))
    }

    /// Each variant's and each pool's stock at creation.
    pub fn stocks(&self) -> impl Iterator<Item = (StockIndex, u64)> {
        let own = self.variants.iter().flatten().map(|variant| variant.stock.map_or(0, Stock::get));
        let pools = self.pools.iter().flatten().map(|pool| pool.stock.get());
        (0..StockIndex::MAX).zip(self.stock.map(Stock::get).into_iter().chain(own)).chain((FIRST_POOL..).zip(pools))
    }

    pub fn check(&self) -> Result<(), Invalid> {
        match (&self.stock, &self.variants) {
            (None, None) => return Err(Invalid::new("missing field `stock`, or `variants` in its place")),
            (Some(_), Some(_)) => return Err(Invalid::new("variants: each has its own stock, so leave `stock` out")),
            _ => self.goods()?,
        };
        if self.stocks().map(|(_, units)| units).sum::<u64>() > Stock::MAX.get() {
            return Err(Invalid(format!("variants: their stock adds up to more than {}", Stock::MAX.get())));
        }
        let rules = self.first_rules([0; 32]);
        rules.check_goods(self.segments.map_or(1, |segments| segments.get() as usize))?;
        rules.check_window().and(rules.check_line_and_priority())
    }

    fn goods(&self) -> Result<(Variants, Pools), Invalid> {
        let pools = Pools::default().with(self.pools.iter().flatten().map(|pool| &pool.id))?;
        let Some(variants) = &self.variants else { return Ok((Variants::default(), pools)) };
        let changes: Vec<_> = variants.iter().map(VariantSettings::as_change).collect::<Result<_, _>>()?;
        Ok((Variants::default().changed(&changes, &pools)?, pools))
    }

    /// Only for settings that pass [`Self::check`]. `random` becomes the seed, if there is a draw.
    pub fn first_rules(&self, random: [u8; 32]) -> Rules {
        let Self { limit_per_user, hold_seconds, opens_at, closes_at, amendable, priority_opens_at, .. } = *self;
        let (variants, pools) = self.goods().expect("the settings have been checked");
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
            pools,
            priority_opens_at,
            priority_codes: self.priority_codes.clone().unwrap_or_default(),
            priority_claim: self.priority_claim.clone(),
            line,
            ..Rules::default()
        }
    }

    /// A segment's counters at creation. Each stock's remainder begins one segment further on, so
    /// that scarce variants do not all lie in the first.
    pub fn opening_counters(&self, segment: SegmentIndex, segments: usize) -> CountersByVariant {
        let counters = |(variant, stock): (StockIndex, u64)| {
            let (segments, first) = (segments as u64, u64::from(variant) % segments as u64);
            let place = (u64::from(segment) + segments - first) % segments;
            let share = stock / segments + u64::from(place < stock % segments);
            (variant, Counters { available: share, stocked: share, ..Counters::default() })
        };
        self.stocks().map(counters).collect()
    }
}
