//! An instance's one copy of a product's rules.

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::ledger::{Refusal, Rules, Units, Variants};
use crate::sale::error::SaleError;

/// The newest rules of a product that this instance has seen, in the catalog or in any read of a segment.
///
/// They name the variants, tell the background work what to watch, and are what a batch is guessed with.
/// They may be out of date, and so never have the last word: each commit checks the version of the
/// segment's own copy.
pub struct KnownRules {
    known: ArcSwap<Known>,
    /// Told of each change.
    pub news: Arc<Notify>,
}

struct Known {
    rules: Rules,
    /// As a segment stores them.
    text: String,
    since: Instant,
}

impl Known {
    fn new(rules: &Rules) -> Self {
        Self { rules: rules.clone(), text: encode_rules(rules), since: Instant::now() }
    }
}

impl KnownRules {
    pub fn new(rules: &Rules) -> Arc<Self> {
        Arc::new(Self { known: ArcSwap::from_pointee(Known::new(rules)), news: Arc::default() })
    }

    pub fn get<T>(&self, part: impl FnOnce(&Rules) -> T) -> T {
        part(&self.known.load().rules)
    }

    /// Whether a read that began at `asked_at` should have found a later version than this.
    pub fn outdate(&self, version: u64, asked_at: Instant) -> bool {
        let known = self.known.load();
        known.rules.version > version && known.since < asked_at
    }

    pub fn is_halted(&self) -> bool {
        self.get(|rules| rules.halt.is_some())
    }

    pub fn check_not_halted(&self) -> Result<(), SaleError> {
        let halt =
            self.get(|rules| rules.halt.as_ref().map(|halt| halt.cause)).filter(|_| !planted!("halted-product-sells"));
        halt.map_or(Ok(()), |cause| Err(SaleError::Halted(cause)))
    }

    pub fn variants(&self) -> Variants {
        self.get(|rules| rules.variants.clone())
    }

    /// Gives a refusal the names of the variant and the pool that it is about. `items` are what was asked for.
    pub fn name_its_goods(&self, refusal: Refusal, items: &Units) -> SaleError {
        let Some(index) = refusal.variant() else { return refusal.into() };
        self.get(|Rules { variants, pools, .. }| match (variants.at(index), pools.at(index), refusal) {
            (Some(variant), _, Refusal::VariantHidden(_)) => SaleError::VariantNotFound(variant.id.clone()),
            (Some(variant), ..) => SaleError::RefusedForVariant(variant.id.clone(), refusal),
            (None, None, _) => refusal.into(),
            (None, Some(pool), _) => {
                let uses = items.iter().filter_map(|(variant, count)| Some((variants.at(variant)?, count)));
                let hungriest = uses.max_by_key(|(variant, count)| variant.uses.get(index) * count).map(|(it, _)| it);
                // What is left of the pool is told in units of that variant.
                let refusal = match (refusal, hungriest.map_or(1, |variant| variant.uses.get(index).max(1))) {
                    (Refusal::NotEnoughStock { variant, left }, each) if left < each => Refusal::SoldOut { variant },
                    (Refusal::NotEnoughStock { variant, left }, each) => {
                        Refusal::NotEnoughStock { variant, left: left / each }
                    }
                    _ => refusal,
                };
                SaleError::RefusedForPool { pool: pool.clone(), variant: hungriest.map(|it| it.id.clone()), refusal }
            }
        })
    }

    /// Only for rules that a failover cannot take back, or a variant's index could come to mean another.
    pub fn learn(&self, rules: &Rules) {
        let is_news = |known: &Known| rules.version >= known.rules.version && *rules != known.rules;
        if is_news(&self.known.load()) {
            let new = Arc::new(Known::new(rules));
            self.known.rcu(|known| Arc::clone(if is_news(known) { &new } else { known }));
            self.news.notify_waiters();
        }
    }

    /// Reads and learns a segment's rules. With hundreds of variants, parsing them each time would slow every read.
    pub fn decode(&self, text: &[u8]) -> Option<Rules> {
        let known = self.known.load();
        if known.text.as_bytes() == text {
            return Some(known.rules.clone());
        }
        serde_json::from_slice(text).ok().inspect(|rules| self.learn(rules))
    }
}

pub fn encode_rules(rules: &Rules) -> String {
    serde_json::to_string(rules).expect("rules are plain data")
}
