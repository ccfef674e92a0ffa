use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::place::{Place, ends_session};
use crate::lock::Error;
use crate::lock::guard::Held;

/// How long ZooKeeper may take to answer, once a wait is over or for a release.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

/// Owns a place. Dropping it deletes the node in the background, even if the node's creation was never answered.
pub struct Ticket {
    pub place: Place,
    runtime: Handle,
    is_given_back: bool,
}

impl Ticket {
    pub fn new(place: Place) -> Self {
        Self { place, runtime: Handle::current(), is_given_back: false }
    }
}

impl Held for Ticket {
    fn release(mut self: Box<Self>) -> BoxFuture<'static, Result<(), Error>> {
        self.is_given_back = true;
        // It goes on after the timeout, since the node would otherwise last as long as the session.
        let giving_back = self.runtime.spawn(self.place.clone().give_back());
        let judge = |outcome| match outcome {
            Ok(Ok(Ok(true))) => Ok(()),
            Ok(Ok(Ok(false))) => Err(Error::Lost),
            Ok(Ok(Err(error))) if ends_session(&error) => Err(Error::Lost),
            Ok(Ok(Err(error))) => Err(Error::Unavailable(format!("ZooKeeper says: {error}"))),
            Ok(Err(_)) | Err(_) => Err(silence()),
        };
        timeout(ANSWER_TIMEOUT, giving_back).map(judge).boxed()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if !self.is_given_back {
            self.runtime.spawn(self.place.clone().give_back());
        }
    }
}

pub fn silence() -> Error {
    Error::Unavailable("ZooKeeper did not answer in time".into())
}
