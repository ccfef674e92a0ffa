//! An instance's latest commits, for when Redis loses them.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::ledger::{Edition, Mark, SegmentIndex};

/// What a commit takes beside its writes: itself, its texts and its place in the ring.
const OVERHEAD: usize = 256;

/// A ring. It has every commit that Redis is known to have applied, acknowledged or not, since each is the
/// predecessor of the next.
pub struct Journal {
    most_bytes: usize,
    ring: Mutex<Ring>,
}

#[derive(Default)]
struct Ring {
    commits: VecDeque<Arc<Commit>>,
    bytes: usize,
}

pub struct Commit {
    pub edition: Edition,
    pub segment: SegmentIndex,
    /// The `position` of `apply.lua` that it followed.
    pub before: Box<[u8]>,
    pub after: Mark,
    /// As they were sent.
    pub writes: Box<[u8]>,
    /// The changes of a guess's counters. Empty for a commit under the lock.
    pub variants: Box<[u8]>,
}

impl Journal {
    pub fn new(most_bytes: usize) -> Self {
        Self { most_bytes, ring: Mutex::default() }
    }

    pub fn keep(&self, commit: Commit) {
        let mut ring = self.ring.lock();
        ring.bytes += commit.size();
        ring.commits.push_back(commit.into());
        while ring.bytes > self.most_bytes
            && let Some(oldest) = ring.commits.pop_front()
        {
            ring.bytes -= oldest.size();
        }
    }

    /// The oldest first.
    pub fn commits_of(&self, edition: Edition, segment: SegmentIndex) -> Vec<Arc<Commit>> {
        self.ring.lock().commits.iter().filter(|it| (it.edition, it.segment) == (edition, segment)).cloned().collect()
    }
}

impl Commit {
    pub fn size(&self) -> usize {
        OVERHEAD + self.after.as_str().len() + self.writes.len() + self.variants.len()
    }
}
