//! How many replicas a write must reach: every one that could be promoted.

use std::time::{Duration, Instant};

use super::view::Replicas;

/// With no cluster or Sentinel to mark it failed, a replica counts for this long after its link drops.
const GRACE: Duration = Duration::from_secs(5);

/// Who may say that a replica has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marks {
    /// The cluster or the Sentinels, and this many replicas are not marked.
    NotFailed(u32),
    /// The Sentinels, but too few of them answer.
    Unheard,
    Nobody,
}

/// One primary's count, fed only by that primary's own view. Its peers' view would let a
/// deposed primary acknowledge writes with `WAIT 0`.
#[derive(Default)]
pub struct ReplicaCount {
    count: Option<u32>,
    /// When fewer than the count were first seen online.
    short_since: Option<Instant>,
}

impl ReplicaCount {
    pub fn observe(&mut self, seen: &Replicas, now: Instant) -> u32 {
        let count = match seen.marks {
            Marks::NotFailed(not_failed) => {
                // At first sight, a replica without a link may well have had one a moment ago.
                let before = self.count.unwrap_or(not_failed.saturating_sub(seen.syncing));
                // A frozen replica keeps its link, so the mark outranks `online`.
                before.max(seen.online).min(not_failed)
            }
            // It may be a deposed primary, cut off with a minority of the Sentinels.
            Marks::Unheard if self.count.is_none() => return seen.online.max(1),
            Marks::Nobody if self.short_since.is_some_and(|since| now - since >= GRACE) => seen.online,
            Marks::Nobody | Marks::Unheard => self.count.unwrap_or(0).max(seen.online),
        };
        self.count = Some(count);
        self.short_since = (seen.online < count).then(|| self.short_since.unwrap_or(now));
        count
    }
}

#[cfg(test)]
mod tests {
    use super::Marks::{Nobody, NotFailed, Unheard};
    use super::*;

    /// Each step is (second, online, syncing, the marks, the expected count).
    fn check(steps: &[(u64, u32, u32, Marks, u32)]) {
        let (mut count, start) = (ReplicaCount::default(), Instant::now());
        for &(second, online, syncing, marks, expected) in steps {
            let seen = Replicas { online, syncing, marks, linked: Vec::new() };
            assert_eq!(count.observe(&seen, start + Duration::from_secs(second)), expected, "at {second} s");
        }
    }

    #[test]
    fn where_there_are_marks_only_a_mark_lowers_the_count() {
        check(&[
            (0, 1, 0, NotFailed(1), 1),
            (1, 0, 0, NotFailed(1), 1),
            (60, 0, 0, Unheard, 1),
            (61, 0, 0, NotFailed(0), 0),
        ]);
        check(&[(0, 1, 0, NotFailed(1), 1), (3, 1, 0, NotFailed(0), 0)]);
    }

    #[test]
    fn a_replica_that_rejoins_counts_from_the_end_of_its_sync() {
        check(&[
            (0, 0, 0, NotFailed(0), 0),
            (1, 0, 0, NotFailed(1), 0),
            (2, 0, 1, NotFailed(1), 0),
            (3, 1, 0, NotFailed(1), 1),
        ]);
    }

    #[test]
    fn a_new_instance_counts_a_replica_whose_link_is_down() {
        check(&[(0, 0, 0, NotFailed(1), 1)]);
        check(&[(0, 0, 1, NotFailed(1), 0)]);
    }

    #[test]
    fn a_primary_is_not_taken_to_be_alone_before_the_sentinels_have_said_so() {
        check(&[(0, 0, 0, Unheard, 1), (1, 0, 0, NotFailed(1), 1)]);
        check(&[(0, 0, 0, Unheard, 1), (1, 0, 0, NotFailed(0), 0), (2, 0, 0, Unheard, 0)]);
    }

    #[test]
    fn elsewhere_a_link_counts_for_five_seconds_after_it_is_seen_to_drop() {
        check(&[(0, 2, 0, Nobody, 2), (60, 1, 0, Nobody, 2), (64, 1, 0, Nobody, 2), (65, 1, 0, Nobody, 1)]);
    }
}
