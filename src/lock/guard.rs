use std::fmt;

use futures_util::future::BoxFuture;

use super::Error;
use super::watchdog::Watchdog;

/// A number that is higher for each grant of a lock.
///
/// On Redis, a failover that loses a grant can make one repeat. That takes `Durability::Primary`,
/// or a primary with no healthy replica.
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

/// What a back end has to give back. Dropped before its release has ended, it releases in the
/// background.
pub(super) trait Held: Send + Sync + 'static {
    fn release(self: Box<Self>) -> BoxFuture<'static, Result<(), Error>>;

    /// The holder's name on the server, where another hold may need it.
    fn owner(&self) -> Option<&str> {
        None
    }
}

/// A held lock. Dropping it releases the lock in the background, so before a program exits,
/// await [`Guard::release`].
#[must_use = "the lock is released when the guard is dropped"]
pub struct Guard<T = FencingToken> {
    // Dropped first, so that nothing renews a hold that is being released.
    pub(super) watchdog: Watchdog,
    pub(super) held: Box<dyn Held>,
    token: T,
}

impl<T: Clone> Guard<T> {
    pub(super) fn new(held: impl Held, watchdog: Watchdog, token: T) -> Self {
        Self { watchdog, held: Box::new(held), token }
    }

    /// This grant's token.
    pub fn token(&self) -> T {
        self.token.clone()
    }

    /// Completes once the lock is known to be gone, or its lease ran out with no renewal confirmed.
    pub async fn lost(&self) {
        self.watchdog.gave_up().await;
    }

    /// Whether [`Guard::lost`] has completed. `false` proves nothing: only a token checked at the
    /// write does.
    pub fn is_lost(&self) -> bool {
        self.watchdog.has_given_up()
    }

    /// Releases the lock and wakes the next waiter. It is safe to cancel.
    ///
    /// # Errors
    /// [`Error::Lost`] if the hold had already ended; [`Error::Unavailable`] if the server does not answer.
    pub async fn release(self) -> Result<(), Error> {
        drop(self.watchdog);
        self.held.release().await
    }
}

impl<T: fmt::Debug> fmt::Debug for Guard<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").field("token", &self.token).finish_non_exhaustive()
    }
}
