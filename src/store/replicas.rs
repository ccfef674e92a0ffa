//! How many replicas a write must reach: every one that could be promoted.

use std::time::Duration;

use tokio::time::Instant;

/// With no cluster or Sentinel to mark it failed, a replica counts for this long after its link drops.
const GRACE: Duration = Duration::from_secs(5);

/// A primary's replicas, as that primary sees them.
#[derive(Debug, Default)]
pub struct Replicas {
    pub online: u32,
    /// Still in a full sync.
    pub syncing: u32,
    /// The addresses of both kinds.
    pub linked: Vec<String>,
    /// The addresses that the cluster or the Sentinels know, and have not marked failed.
    pub expected: Vec<String>,
    pub detector: FailureDetector,
}

/// What those who may mark a replica failed have said.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FailureDetector {
    /// The cluster or the Sentinels have left this many replicas unmarked.
    NotFailed(u32),
    /// Too few of the Sentinels answer.
    Unheard,
    /// There is no cluster and no Sentinel.
    #[default]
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
    /// `None` while the primary may be one that was deposed.
    pub fn observe(&mut self, seen: &Replicas, now: Instant) -> Option<u32> {
        let count = match seen.detector {
            FailureDetector::NotFailed(not_failed) => {
                // At the first poll, a replica without a link counts, since it may have had one a moment ago.
                let before = self.count.unwrap_or(not_failed.saturating_sub(seen.syncing));
                let before = if planted!("dropped-link-lowers-the-count") { 0 } else { before };
                // A frozen replica keeps its link, so one that is marked failed is left out even if it is `online`.
                before.max(seen.online).min(not_failed)
            }
            // A primary that is cut off with a minority of the Sentinels would pass for one with no replica.
            FailureDetector::Unheard if self.count.is_none() => return (seen.online > 0).then_some(seen.online),
            FailureDetector::Nobody if self.short_since.is_some_and(|since| now - since >= GRACE) => seen.online,
            FailureDetector::Nobody | FailureDetector::Unheard => self.count.unwrap_or(0).max(seen.online),
        };
        self.count = Some(count);
        self.short_since = (seen.online < count).then(|| self.short_since.unwrap_or(now));
        Some(count)
    }
}

#[cfg(test)]
mod tests {
    use super::FailureDetector::{Nobody, NotFailed, Unheard};
    use super::*;

    /// Each step is (second, online, syncing, the detector, the expected count).
    fn check(steps: &[(u64, u32, u32, FailureDetector, u32)]) {
        let (mut count, start) = (ReplicaCount::default(), Instant::now());
        for &(second, online, syncing, detector, expected) in steps {
            let seen = Replicas { online, syncing, detector, ..Replicas::default() };
            assert_eq!(count.observe(&seen, start + Duration::from_secs(second)), Some(expected), "at {second} s");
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
        let alone = Replicas { detector: Unheard, ..Replicas::default() };
        assert_eq!(ReplicaCount::default().observe(&alone, Instant::now()), None);
        check(&[(1, 0, 0, NotFailed(0), 0), (2, 0, 0, Unheard, 0)]);
    }

    #[test]
    fn elsewhere_a_link_counts_for_five_seconds_after_it_is_seen_to_drop() {
        check(&[(0, 2, 0, Nobody, 2), (60, 1, 0, Nobody, 2), (64, 1, 0, Nobody, 2), (65, 1, 0, Nobody, 1)]);
    }
}
