use std::fmt;

use tokio::time::Instant;

use super::hold::Hold;
use super::watchdog::Watchdog;
use super::{Error, ReleaseScript};
use crate::store::{Ack, Call, StoreError};

/// A number that is higher for each grant of a lock.
///
/// With [`Durability::Primary`](super::Durability::Primary), a failover can make one repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FencingToken(pub(super) u64);

impl FencingToken {
    /// The number, to store beside what the lock guards.
    pub fn get(self) -> u64 {
        self.0
    }
}

impl fmt::Display for FencingToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A held lock. Dropping it releases the lock in the background.
#[derive(Debug)]
#[must_use = "the lock is released when the guard is dropped"]
pub struct Guard {
    watchdog: Watchdog,
    hold: Hold,
    token: FencingToken,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Released {
    Done,
    /// The script's body declined. The lock is released all the same.
    Declined,
    /// The hold had ended, and the body did not run.
    Lost,
}

impl Guard {
    pub(super) fn new(hold: Hold, token: FencingToken, asked_at: Instant) -> Self {
        Self { watchdog: Watchdog::start(&hold, asked_at), hold, token }
    }

    /// This grant's token.
    pub fn token(&self) -> FencingToken {
        self.token
    }

    /// Completes once the lock is gone, or its lease ran out with no renewal confirmed.
    pub async fn lost(&self) {
        self.watchdog.gave_up().await;
    }

    /// Releases the lock and wakes the next waiter.
    ///
    /// # Errors
    /// [`Error::Lost`] if the hold had already ended; [`Error::Unavailable`] if Redis does not answer.
    pub async fn release(mut self) -> Result<(), Error> {
        // A release that a failover undoes only delays the next holder, so no replica is awaited.
        match self.send_release(self.hold.plain_release_call(), Ack::Primary).await {
            Ok(Released::Lost) => Err(Error::Lost),
            Ok(_) => Ok(()),
            // If the first one arrived, the second finds no hold, and that is no loss.
            Err(StoreError::Unknown(_)) => {
                let again = self.send_release(self.hold.plain_release_call(), Ack::Primary).await;
                again.map(drop).map_err(Error::unavailable)
            }
            Err(error) => Err(Error::unavailable(error)),
        }
    }

    /// Begins a call for [`Self::release_with`]; add the body's arguments to it.
    pub(crate) fn release_call(&self, script: &'static ReleaseScript, keys: &[&str]) -> Call {
        self.hold.lock.framed_call(&script.0, keys)
    }

    /// Runs the call's body and releases the lock in one atomic step, then waits for the
    /// replicas. The release is a real write, so this is also a barrier for all that the hold read.
    pub(crate) async fn release_with(mut self, call: Call) -> Result<Released, StoreError> {
        self.send_release(self.hold.finish_release_call(call), Ack::Replicas).await
    }

    async fn send_release(&mut self, call: Call, ack: Ack) -> Result<Released, StoreError> {
        let word: String = self.hold.lock.client.store.run(call, ack).await?;
        self.hold.settled = true;
        Ok(match word.as_str() {
            "done" => Released::Done,
            "declined" => Released::Declined,
            _ => Released::Lost,
        })
    }
}
