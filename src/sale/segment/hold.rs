//! The two round trips of a hold.

use std::sync::LazyLock;

use super::batch::Batch;
use super::{Segment, codec};
use crate::ledger::{Reads, Snapshot, Writes};
use crate::lock::{AcquireScript, Acquired, Grant, ReleaseScript, Released};
use crate::sale::SaleError;
use crate::store::StoreError;

static LOCK_AND_READ: LazyLock<AcquireScript> = LazyLock::new(|| AcquireScript::new(include_str!("read.lua")));
static COMMIT_AND_UNLOCK: LazyLock<ReleaseScript> = LazyLock::new(|| ReleaseScript::new(include_str!("commit.lua")));

impl Segment {
    /// The batch goes on filling while it waits for the lock. `None` once nobody is left in it.
    pub(super) async fn lock_and_read(&self, batch: &mut Batch) -> Result<Option<(Grant, Snapshot)>, SaleError> {
        if let Err(too_few) = self.store.check_replicas(&self.keys.stock) {
            batch.refill(&self.queue, self.pace);
            return Err(too_few.into());
        }
        let mut reads = Reads::default();
        let next_call = || {
            batch.refill(&self.queue, self.pace);
            reads = batch.reads();
            let call = || codec::push_reads(self.lock.acquire_call(&LOCK_AND_READ, &self.keys.all()), &reads);
            (!batch.is_empty()).then(call)
        };
        match self.lock.acquire_with(next_call).await? {
            Acquired::Granted(grant, reply) => Ok(Some((grant, self.snapshot_of(&reads, reply)?))),
            Acquired::Declined => Err(self.missing()),
            Acquired::GaveUp => Ok(None),
        }
    }

    pub(super) async fn commit_and_unlock(&self, grant: Grant, writes: &Writes) -> Result<Released, StoreError> {
        let call = grant.release_call(&COMMIT_AND_UNLOCK, &self.keys.all());
        grant.release_with(codec::push_writes(call, writes)).await
    }
}
