//! The sinks that Redis was seen to know. If Redis forgot one, a deletion would not wait for that sink.

use std::collections::BTreeMap;

use parking_lot::Mutex;

/// By each id, the time until which deletions wait for that sink, in ms.
#[derive(Default)]
pub struct SeenSinks(Mutex<BTreeMap<String, i64>>);

impl SeenSinks {
    /// Takes the index of sinks, where a score below 0 marks one that was forgotten on purpose.
    pub fn note(&self, index: Vec<(String, f64)>, now: i64) {
        let mut all = self.0.lock();
        all.extend(index.into_iter().map(|(id, known_until)| (id, known_until as i64)));
        all.retain(|_, known_until| *known_until >= now);
    }

    pub fn forget(&self, id: &str) {
        self.0.lock().remove(id);
    }

    pub fn index(&self) -> BTreeMap<String, i64> {
        self.0.lock().clone()
    }
}
