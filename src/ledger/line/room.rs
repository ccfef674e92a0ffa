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

    /// For a segment in which a proof has found this many entries and events, before it found room in the whole line.
    pub fn after_a_proof(self, entries: u64, events: u64) -> RoomGrant {
        if self.share >= LARGE_SHARE {
            return RoomGrant { entries: self.share + self.step, until_event: None };
        }
        RoomGrant { entries: entries + self.step, until_event: Some(events + self.step) }
    }
}

/// How many entries a proof lets one segment have.
#[derive(Clone, Copy, Debug)]
pub struct RoomGrant {
    entries: u64,
    /// A request can be held up while its segment empties and the others fill, so the grant ends with this event.
    until_event: Option<u64>,
}

impl RoomGrant {
    pub fn entries_at(self, last_event: u64) -> u64 {
        let has_lapsed = self.until_event.is_some_and(|end| last_event >= end);
        if has_lapsed && !planted!("line-room-outlives-its-proof") { 0 } else { self.entries }
    }

    /// If so, a later proof can give the segment more.
    pub fn lapses(self) -> bool {
        self.until_event.is_some()
    }
}
