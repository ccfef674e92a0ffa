use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::ReleaseScript;
use super::hold::{Hold, Released};
use crate::lock::Guard;
use crate::lock::watchdog::Watchdog;
use crate::store::{Ack, Call, StoreError};

/// A hold that was granted, and that may still run a body as it is released.
pub struct Grant {
    watchdog: Watchdog,
    hold: Hold,
    token: u64,
}

impl Grant {
    pub(super) fn new(hold: Hold, token: u64, asked_at: Instant) -> Self {
        let (terms, owner) = (Arc::clone(&hold.terms), Arc::clone(&hold.owner));
        let watchdog = if terms.kind.expires {
            Watchdog::leased(terms.lease, asked_at, move || Arc::clone(&terms).renew(Arc::clone(&owner)))
        } else {
            Watchdog::until(std::future::pending())
        };
        Self { watchdog, hold, token }
    }

    pub(super) fn into_guard<T: Clone>(self, token: fn(u64) -> T) -> Guard<T> {
        Guard::new(self.hold, self.watchdog, token(self.token))
    }

    /// Begins a call for [`Self::release_with`]; add the body's arguments to it.
    pub fn release_call(&self, script: &'static ReleaseScript, keys: &[&str]) -> Call {
        self.hold.terms.keys.call(&script.0, keys)
    }

    /// Runs the call's body and releases the lock in one atomic step, then waits for the
    /// replicas. The release is a real write, so this is also a barrier for all that the hold read.
    pub async fn release_with(mut self, call: Call) -> Result<Released, StoreError> {
        let terms = &self.hold.terms;
        let call = terms.finish(call, &self.hold.owner, Duration::ZERO);
        let word: String = terms.client.store.run(call, Ack::Replicas).await?;
        self.hold.settled = true;
        Ok(Released::of(&word))
    }
}
