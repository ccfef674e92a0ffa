//! How many entries each segment may take, so that together they keep close to the line's capacity.

use crate::ledger::Capacity;

/// From this share on, chance does not put a tenth more than its share on any segment.
const LARGE_SHARE: u64 = 2_500;

/// A line's capacity, over its segments. They pass it by at most a tenth, or by one for each segment.
///
/// A large line gives each segment its share at once, and a tenth more while the whole line has room. In a small one the
/// segments fill unevenly. So each may only go one *step* past what a proof found there, and only if that proof found
/// room. The last of those proofs then saw all but one step of each segment.
#[derive(Clone, Copy)]
pub struct Room {
    share: u64,
    step: u64,
}

impl Room {
    pub fn of(capacity: Capacity, segments: u64) -> Self {
        let share = capacity.get() / segments;
        Self { share, step: (share / 10).max(1) }
    }

    /// The most entries that a segment may have, whatever the others have.
    pub fn without_a_proof(self) -> u64 {
        if self.share >= LARGE_SHARE { self.share } else { self.step }
    }

    /// The same, once a proof has found this many in the segment, and then found room in the whole line.
    pub fn after_a_proof(self, found: u64) -> u64 {
        self.step + if self.share >= LARGE_SHARE { self.share } else { found }
    }

    /// Whether a later proof could give a segment more.
    pub fn grows(self) -> bool {
        self.share < LARGE_SHARE
    }
}
