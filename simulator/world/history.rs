//! When each event was stored. A caller knows that only roughly, and the judge is the sharper for knowing it exactly.

use std::collections::HashMap;

use super::World;
use crate::redis::keyspace::{Data, Keyspace};
use crate::redis::reply::Bytes;
use crate::trace::{self, Moment};

/// By a stream's key, the number of an entry's last event, and the entry. A failover can give two entries one number.
#[derive(Default)]
pub struct History(HashMap<(Bytes, u64, Vec<Bytes>), Moment>);

fn entries<'a>(keyspace: &'a Keyspace, key: &'a Bytes) -> impl DoubleEndedIterator<Item = (Bytes, u64, Vec<Bytes>)> {
    let stream =
        keyspace.items.get(key).and_then(|item| if let Data::Stream(it) = &*item.data { Some(it) } else { None });
    stream.into_iter().flatten().map(|(id, fields)| (key.clone(), id.0, fields.clone()))
}

impl World {
    /// Call after each command, before its writes are replicated.
    pub(super) fn note_new_events(&mut self, server: usize) {
        let keyspace = &self.servers[server].keyspace;
        for entry in keyspace.written.iter().filter_map(|key| entries(keyspace, key).next_back()) {
            self.history.0.entry(entry).or_insert_with(trace::moment);
        }
    }

    pub fn primaries(&self) -> impl Iterator<Item = &Keyspace> {
        self.map.shards.iter().map(|servers| &self.servers[servers[0]].keyspace)
    }

    /// When each event that a segment now has was stored.
    pub fn moments_of_events(&self, segment: u32) -> Vec<Moment> {
        let (name, mut moments) = (format!(":{segment}:events"), Vec::new());
        for keyspace in self.primaries() {
            let own = keyspace.items.keys().filter(|key| key.ends_with(name.as_bytes()));
            for entry in own.flat_map(|key| entries(keyspace, key)) {
                moments.resize(entry.1 as usize, self.history.0[&entry]);
            }
        }
        moments
    }
}
