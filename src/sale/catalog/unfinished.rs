//! The creations that this instance has begun and not seen finished. If Redis forgot the record of one, nothing would
//! lead to the keys of its segments.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::record::Record;
use crate::sale::terms::Blueprint;
use crate::sale::witness::Seen;

const REMEMBERED: usize = 100;
/// A call that makes a segment can arrive long after its sender has given up on it.
const OVERTAKEN_FOR: Duration = Duration::from_mins(1);

/// The latest first.
#[derive(Default)]
pub struct Unfinished(Mutex<VecDeque<Creation>>);

struct Creation {
    record: Record,
    /// When another product was found to have, or to have had, its id.
    overtaken_at: Option<Instant>,
    /// Keeps what this instance has seen of its segments. The creation may have ended with only its answer lost, and
    /// then no other instance need have seen them.
    _seen: Arc<[Seen]>,
}

impl Unfinished {
    /// Its segments are about to be made.
    pub fn note_begun(&self, record: &Record, seen: Arc<[Seen]>) {
        let record = Record::unstored(Arc::clone(&record.blueprint), record.rules.clone(), record.phase);
        let mut all = self.0.lock();
        all.retain(|it| it.record.creation() != record.creation());
        all.push_front(Creation { record, overtaken_at: None, _seen: seen });
        all.truncate(REMEMBERED);
    }

    /// For a product that has been listed or deleted. Its own creation is finished, and any other of its id is overtaken.
    pub fn note_id_taken_by(&self, blueprint: &Blueprint) {
        let mut all = self.0.lock();
        all.retain(|it| it.record.creation() != blueprint.creation);
        for rival in all.iter_mut().filter(|it| *it.record.id() == blueprint.id) {
            rival.overtaken_at.get_or_insert_with(Instant::now);
        }
    }

    /// Those that can still be finished.
    pub fn to_put_back(&self) -> Vec<Record> {
        self.0.lock().iter().filter(|it| it.overtaken_at.is_none()).map(|it| it.record.clone()).collect()
    }

    /// Those whose segments are of no use, unless the catalog has their record after all.
    pub fn overtaken(&self) -> Vec<Record> {
        let mut all = self.0.lock();
        all.retain(|it| it.overtaken_at.is_none_or(|at| at.elapsed() < OVERTAKEN_FOR));
        all.iter().filter(|it| it.overtaken_at.is_some()).map(|it| it.record.clone()).collect()
    }
}
