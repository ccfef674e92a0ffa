//! The locks of a product. Each lies in the slot of a segment, beside the data that it guards.

use std::time::Duration;

use super::stored::key_of;
use crate::ledger::SegmentIndex;
use crate::lock::{Client, RedisLock};
use crate::sale::terms::Blueprint;

/// How long a dead instance stalls a segment. It can be this short because the commit checks
/// its grant: a lease that ends too soon costs a retry, never a unit.
const LEASE: Duration = Duration::from_secs(1);
const HAS_A_TAG: &str = "a segment's keys have a hash tag";

pub fn segment_lock(locks: &Client, blueprint: &Blueprint, index: SegmentIndex) -> RedisLock {
    locks.fenced_lock(&key_of(blueprint, index, "lock")).expect(HAS_A_TAG).with_lease(LEASE).for_checked_writes()
}

/// A lock for work on the whole product. It only keeps instances from undoing each other's work,
/// so it needs no token. Its key is in the first segment's slot.
pub fn product_lock(locks: &Client, blueprint: &Blueprint, name: &str) -> RedisLock<()> {
    locks.lock(&key_of(blueprint, 0, name)).expect(HAS_A_TAG).with_lease(LEASE).for_checked_writes().even_when_full()
}
