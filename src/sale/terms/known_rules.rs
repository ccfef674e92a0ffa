//! An instance's one copy of a product's rules.

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::ledger::{Refusal, Rules, Variants};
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

    /// Turns the index of the variant that a refusal is about into its name.
    pub fn name_variant(&self, refusal: Refusal) -> SaleError {
        let name = self.get(|rules| Some(rules.variants.at(refusal.variant()?)?.id.clone()));
        name.map_or(refusal.into(), |name| SaleError::RefusedForVariant(name, refusal))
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
