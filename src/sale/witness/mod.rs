//! What an instance remembers of Redis, so that it can tell when Redis has forgotten, and put that back.

mod journal;
pub mod roll;
mod sinks;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

pub use journal::{Commit, Journal};
use roll::Rolls;
use sinks::SeenSinks;

use crate::ledger::{CreationId, Edition, Mark};

pub struct Witness {
    pub journal: Journal,
    pub rolls: Rolls,
    pub sinks: SeenSinks,
    /// For each segment of each product. They stay while the product is unloaded.
    marks: Mutex<HashMap<Edition, Arc<[Seen]>>>,
    suspects: Mutex<BTreeSet<CreationId>>,
    /// Told of each new suspect.
    pub alarm: Notify,
}

/// The furthest mark of one segment that the replicas are known to have had.
#[derive(Default)]
pub struct Seen(Mutex<Mark>);

impl Witness {
    pub fn new(journal_bytes: usize) -> Self {
        let (rolls, sinks, marks, suspects, alarm) = Default::default();
        Self { journal: Journal::new(journal_bytes), rolls, sinks, marks, suspects, alarm }
    }

    pub fn seen_of(&self, edition: Edition, segments: usize) -> Arc<[Seen]> {
        Arc::clone(self.marks.lock().entry(edition).or_insert_with(|| (0..segments).map(|_| Seen::default()).collect()))
    }

    /// Drops the marks of the products that are neither listed nor in use.
    pub fn forget_unless(&self, is_listed: impl Fn(Edition) -> bool) {
        self.marks.lock().retain(|edition, seen| Arc::strong_count(seen) > 1 || is_listed(*edition));
    }

    /// Asks for a closer look at a product. Whoever calls this need not be sure.
    pub fn suspect(&self, creation: CreationId) {
        if self.suspects.lock().insert(creation) {
            self.alarm.notify_one();
        }
    }

    pub fn take_suspects(&self, can_be_taken: impl Fn(&CreationId) -> bool) -> Vec<CreationId> {
        self.suspects.lock().extract_if(.., can_be_taken).collect()
    }
}

impl Seen {
    pub fn get(&self) -> Mark {
        self.0.lock().clone()
    }

    /// Only for a mark that has passed `WAIT`. False if it contradicts what was seen before, and so is not to be believed.
    pub fn note(&self, mark: &Mark) -> bool {
        let mut seen = self.0.lock();
        if mark.includes(&seen) {
            seen.clone_from(mark);
            return true;
        }
        seen.includes(mark)
    }

    /// Takes the word of an earlier witness over this instance's own. False if that is no news.
    pub fn recall(&self, mark: &Mark) -> bool {
        let mut seen = self.0.lock();
        (!seen.includes(mark)).then(|| seen.clone_from(mark)).is_some()
    }
}
