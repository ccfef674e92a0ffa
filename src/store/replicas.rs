//! How many replicas a write must reach: every one that could be promoted.

use std::time::{Duration, Instant};

use super::view::Replicas;

/// With no cluster to mark it failed, a replica counts for this long after its link drops.
const GRACE: Duration = Duration::from_secs(5);

/// One primary's count, fed only by that primary's own view. Its peers' view would let a
/// deposed primary acknowledge writes with `WAIT 0`.
#[derive(Default)]
pub struct ReplicaCount {
    /// The count, and when that many were last online.
    last: Option<(u32, Instant)>,
}

impl ReplicaCount {
    pub fn observe(&mut self, seen: Replicas, now: Instant) -> u32 {
        // At first sight, a replica without a link may well have had one a moment ago.
        let assumed = seen.not_failed.unwrap_or(0).saturating_sub(seen.syncing);
        let (before, since) = self.last.unwrap_or((assumed, now));
        let still_owed = match seen.not_failed {
            Some(not_failed) => before.min(not_failed),
            None if now - since < GRACE => before,
            None => 0,
        };
        // A frozen replica keeps its link, so the cluster's mark outranks `online`.
        let online = seen.online.min(seen.not_failed.unwrap_or(u32::MAX));
        let count = online.max(still_owed);
        self.last = Some((count, if online == count { now } else { since }));
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is (second, online, syncing, not failed, the expected count).
    fn check(steps: &[(u64, u32, u32, Option<u32>, u32)]) {
        let (mut count, start) = (ReplicaCount::default(), Instant::now());
        for &(second, online, syncing, not_failed, expected) in steps {
            let seen = Replicas { online, syncing, not_failed };
            assert_eq!(count.observe(seen, start + Duration::from_secs(second)), expected, "at {second} s");
        }
    }

    #[test]
    fn in_a_cluster_only_the_mark_of_failure_lowers_the_count() {
        check(&[(0, 1, 0, Some(1), 1), (60, 0, 0, Some(1), 1), (61, 0, 0, Some(0), 0)]);
        check(&[(0, 1, 0, Some(1), 1), (3, 1, 0, Some(0), 0)]);
    }

    #[test]
    fn a_replica_that_rejoins_counts_from_the_end_of_its_sync() {
        check(&[(0, 0, 0, Some(0), 0), (1, 0, 0, Some(1), 0), (2, 0, 1, Some(1), 0), (3, 1, 0, Some(1), 1)]);
    }

    #[test]
    fn a_new_instance_counts_a_replica_whose_link_is_down() {
        check(&[(0, 0, 0, Some(1), 1)]);
        check(&[(0, 0, 1, Some(1), 0)]);
    }

    #[test]
    fn outside_a_cluster_a_dropped_link_counts_for_five_seconds() {
        check(&[(0, 2, 0, None, 2), (10, 2, 0, None, 2), (14, 1, 0, None, 2), (15, 1, 0, None, 1)]);
    }
}
