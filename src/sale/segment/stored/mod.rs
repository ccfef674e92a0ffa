//! A segment as Redis has it: its keys, the bytes in them, and the scripts that read and write them.

mod codec;
mod holds;
mod keys;
mod lanes;
mod last_event;
mod layout;
mod packer;
mod reads;
mod setup;
mod writes;

use std::sync::Arc;

use redis::Value;

pub use holds::{Due, Holds};
pub use keys::{Keys, key_of};
pub use lanes::Depth;
pub use last_event::last_event_calls;
pub use reads::{PAGE, pages_up_to};

use crate::ledger::SegmentIndex;
use crate::sale::error::SaleError;
use crate::sale::terms::{Blueprint, KnownRules};
use crate::store::Store;
use layout::Layout;

/// Reads and writes one segment's keys. It has no queue and no task, and keeps nothing that it reads but the rules.
///
/// Its methods lie by subject: [`reads`], [`lanes`] for the line, [`writes`] for commits, and [`setup`] for
/// the writes that need no batch.
pub struct Stored {
    pub index: SegmentIndex,
    pub blueprint: Arc<Blueprint>,
    pub rules: Arc<KnownRules>,
    pub keys: Keys,
    layout: Layout,
    store: Store,
}

impl Stored {
    pub fn new(blueprint: &Arc<Blueprint>, index: SegmentIndex, rules: &Arc<KnownRules>, store: &Store) -> Self {
        let (keys, layout) = (Keys::of(blueprint, index), Layout::of(&blueprint.settings));
        Self { index, blueprint: Arc::clone(blueprint), rules: Arc::clone(rules), keys, layout, store: store.clone() }
    }

    pub fn missing(&self) -> SaleError {
        SaleError::SegmentMissing { product: self.blueprint.id.clone(), segment: self.index }
    }

    /// A script answers nil for a missing segment, which must never be read as an empty one.
    fn present(&self, reply: Value) -> Result<Value, SaleError> {
        if reply == Value::Nil { Err(self.missing()) } else { Ok(reply) }
    }
}
