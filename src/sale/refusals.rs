//! How many purchases of each variant found no stock. It tells a shop what it could have sold, and nothing rests on it.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;

use super::error::SaleError;
use super::segment::key_of;
use super::segments::Segments;
use crate::ledger::{Refusal, Units, VariantIndex};
use crate::store::{Ack, Call, Script};

static ADD: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("refusals.lua")));

/// A crowd's refusals cost Redis one script in this time, from each instance.
const GATHERED_FOR: Duration = Duration::from_secs(1);

pub struct RefusalCounter {
    /// Hash, in the first segment's slot.
    pub key: String,
    segments: Arc<Segments>,
    unsent: Mutex<BTreeMap<VariantIndex, u64>>,
}

impl RefusalCounter {
    pub fn new(segments: &Arc<Segments>) -> Self {
        Self {
            key: key_of(&segments.blueprint, 0, "refused"),
            segments: Arc::clone(segments),
            unsent: Mutex::default(),
        }
    }

    /// It counts only a refusal for stock, and for the first of the items that needs that stock.
    pub fn count(self: &Arc<Self>, refusal: Refusal, items: &Units) {
        let (Refusal::SoldOut { variant: stock } | Refusal::NotEnoughStock { variant: stock, .. }) = refusal else {
            return;
        };
        let needs_it = |variant: &VariantIndex| {
            *variant == stock
                || self
                    .segments
                    .rules
                    .get(|rules| rules.variants.pools_of([*variant].into_iter()).any(|it| it == stock))
        };
        let Some(variant) = items.variants().find(needs_it) else { return };
        let mut unsent = self.unsent.lock();
        if unsent.is_empty() {
            self.segments.resources.spawn(Arc::clone(self).send_soon());
        }
        *unsent.entry(variant).or_default() += 1;
    }

    pub async fn read(&self) -> Result<BTreeMap<VariantIndex, u64>, SaleError> {
        Ok(self.segments.resources.store.run(Call::plain("HGETALL", &self.key), Ack::Primary).await?)
    }

    async fn send_soon(self: Arc<Self>) {
        sleep(GATHERED_FOR).await;
        let (counts, keys) =
            (std::mem::take(&mut *self.unsent.lock()), [&*self.segments.at(0).stored.keys.stock, &self.key]);
        let call = counts.into_iter().fold(Call::script(&ADD, &keys), Call::arg);
        let _only_an_estimate = self.segments.resources.store.run::<()>(call, Ack::Primary).await;
    }
}
