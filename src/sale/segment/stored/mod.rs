//! A segment as Redis has it: its keys, the bytes in them, and the scripts that read and write them.

mod codec;
mod guard;
mod healing;
mod holds;
mod keys;
mod lanes;
mod last_event;
mod layout;
mod packer;
mod reads;
mod restoring;
mod setup;
mod summary;
mod writes;

use std::sync::Arc;

pub use healing::{Condition, Finding};
pub use holds::{Due, Holds};
pub use keys::{Keys, key_of};
pub use lanes::{Page, Wanted};
pub use last_event::last_event_calls;
pub use reads::{PAGE, pages_up_to};
pub use restoring::Step;

use crate::ledger::{OrderId, OrderKey, SegmentIndex};
use crate::sale::resources::Resources;
use crate::sale::terms::{Blueprint, KnownRules};
use crate::sale::witness::{Seen, Witness};
use crate::store::Store;
use layout::Layout;

/// Reads and writes one segment's keys. It has no queue and no task, and keeps nothing that it reads but the rules
/// and the segment's mark.
///
/// Its methods lie by subject: [`reads`], [`lanes`] for the line, [`writes`] for commits, and [`setup`] for
/// the writes that need no batch. [`guard`], [`healing`] and [`restoring`] are for when Redis forgets.
pub struct Stored {
    pub index: SegmentIndex,
    pub blueprint: Arc<Blueprint>,
    pub rules: Arc<KnownRules>,
    pub keys: Keys,
    layout: Layout,
    store: Store,
    witness: Arc<Witness>,
    seen_of_all: Arc<[Seen]>,
}

impl Stored {
    pub fn new(
        blueprint: &Arc<Blueprint>,
        index: SegmentIndex,
        rules: &Arc<KnownRules>,
        resources: &Resources,
    ) -> Self {
        Self {
            index,
            blueprint: Arc::clone(blueprint),
            rules: Arc::clone(rules),
            keys: Keys::of(blueprint, index),
            layout: Layout::of(&blueprint.settings),
            store: resources.store.clone(),
            witness: Arc::clone(&resources.witness),
            seen_of_all: resources.witness.seen_of(blueprint.edition(), blueprint.segment_count()),
        }
    }

    pub fn id_of(&self, key: OrderKey) -> OrderId {
        OrderId { creation: self.blueprint.creation, segment: self.index, key }
    }

    /// Every segment of a product, without the queues of a loaded one.
    pub fn all(blueprint: &Arc<Blueprint>, rules: &Arc<KnownRules>, resources: &Resources) -> Vec<Self> {
        blueprint.segment_indexes().map(|index| Self::new(blueprint, index, rules, resources)).collect()
    }
}
