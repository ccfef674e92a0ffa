//! What an instance keeps of every product.

use std::cmp::Ordering;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::activity::Activity;
use super::record::{Phase, Record};
use crate::sale::product::Product;
use crate::sale::resources::Resources;
use crate::sale::terms::{Blueprint, KnownRules};

/// One creation of a product in the catalog's copy. It is small and runs no task, since a shop has thousands that
/// are idle. The [`Product`], with its queues, locks and metrics, is loaded only when a request needs it.
///
/// The copy drops the listing when the product is deleted. Background work holds it weakly, and so ends then.
pub struct Listing {
    pub blueprint: Arc<Blueprint>,
    pub rules: Arc<KnownRules>,
    /// When it was added to the catalog's copy.
    pub since: Instant,
    pub activity: Activity,
    /// At upkeep's last look, an entry could have been served, or the line could not be read.
    pub line_has_work: AtomicBool,
    /// A hash of the record's text, as last seen at rest.
    record_hash: Mutex<Option<u64>>,
    loaded: Mutex<Option<Arc<Product>>>,
    resources: Arc<Resources>,
}

impl Listing {
    pub fn new(record: &Record, resources: &Arc<Resources>) -> Self {
        let (blueprint, rules) = (Arc::clone(&record.blueprint), KnownRules::new(&record.rules));
        let (activity, line_has_work, record_hash, loaded) = Default::default();
        let (since, resources) = (Instant::now(), Arc::clone(resources));
        Self { blueprint, rules, since, activity, line_has_work, record_hash, loaded, resources }
    }

    /// Only for a record that was read through the barrier.
    pub(super) fn learn(&self, record: &Record) {
        self.rules.learn(&record.rules);
        *self.record_hash.lock() = record.is_at_rest().then(|| hash_of(record.stored_as.as_bytes()));
    }

    /// Whether this is the text of a record at rest that holds nothing new.
    pub(super) fn knows(&self, record: &[u8]) -> bool {
        *self.record_hash.lock() == Some(hash_of(record))
    }

    /// Whether a read through the barrier, begun at `asked_at`, found less under this product's id than the listing knew
    /// by then. Unless the product was deleted, Redis has then forgotten.
    pub fn is_ahead_of(&self, found: Option<&Record>, asked_at: Instant) -> bool {
        let is_behind = |record: &Record| match record.blueprint.era.cmp(&self.blueprint.era) {
            Ordering::Less => true,
            Ordering::Equal if record.is_on_sale() => self.rules.outdate(record.rules.version, asked_at),
            Ordering::Equal => record.phase == Phase::Creating,
            Ordering::Greater => false,
        };
        self.since < asked_at
            && found.filter(|record| record.creation() == self.blueprint.creation).is_none_or(is_behind)
    }

    /// The record as this instance would put it back. Its phase has upkeep finish whatever change was under way.
    pub fn as_record(&self) -> Record {
        let rules = self.rules.get(Clone::clone);
        let phase = if rules.deleting { Phase::Stopping } else { Phase::Changing };
        Record::unstored(Arc::clone(&self.blueprint), rules, phase)
    }

    /// Loads the product, if need be, and keeps it.
    pub fn product(&self) -> Arc<Product> {
        Arc::clone(self.loaded.lock().get_or_insert_with(|| self.build()))
    }

    /// For one use, after which the product takes no memory.
    pub fn product_in_passing(&self) -> Arc<Product> {
        self.loaded().unwrap_or_else(|| self.build())
    }

    pub fn loaded(&self) -> Option<Arc<Product>> {
        self.loaded.lock().clone()
    }

    /// Work that outlives its request goes on with the old queues, as if it were on another instance.
    pub fn unload_unless_in_use(&self) {
        self.loaded.lock().take_if(|product| Arc::strong_count(product) == 1);
    }

    fn build(&self) -> Arc<Product> {
        Arc::new(Product::new(Arc::clone(&self.blueprint), Arc::clone(&self.rules), &self.resources))
    }
}

fn hash_of(text: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}
