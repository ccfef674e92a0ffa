//! Giving a lock back, on any back end.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::timeout;

use super::Error;

/// How long a caller waits for a release. After that it goes on in the background.
const PATIENCE: Duration = Duration::from_secs(5);

/// What a guard has to give back. If it is dropped before its release has ended, it releases in
/// the background.
pub trait Release: Send + Sync + 'static {
    fn release(self: Box<Self>) -> BoxFuture<'static, Result<(), Error>>;

    /// The holder's name on Redis, which a downgrade needs.
    #[cfg(feature = "redis")]
    fn owner(&self) -> Option<&str> {
        None
    }
}

/// Waits for a release for as long as its caller should.
pub fn in_time(
    release: impl Future<Output = Result<(), Error>> + Send + 'static,
) -> BoxFuture<'static, Result<(), Error>> {
    let late =
        |_| Err(Error::Unavailable(format!("the release was not answered in {PATIENCE:?}, and is still being tried")));
    async move { timeout(PATIENCE, release).await.unwrap_or_else(late) }.boxed()
}

/// Starts a release on `threads` at once, so it needs no runtime where it is called and cannot be cancelled.
#[cfg(any(feature = "postgres", feature = "zookeeper"))]
pub fn spawn(
    threads: &crate::threads::Threads,
    release: impl Future<Output = Result<(), Error>> + Send + 'static,
) -> BoxFuture<'static, Result<(), Error>> {
    let flatten = |ran: Result<_, _>| ran.unwrap_or_else(|gone| Err(Error::unavailable(gone)));
    threads.run(in_time(threads.run(release).map(flatten))).map(flatten).boxed()
}

/// Repeats a request that is safe to repeat, until it succeeds, its failure is final, or `patience` has passed.
#[cfg(any(feature = "redis", feature = "postgres"))]
pub async fn keep_trying<T, E, F>(
    patience: Duration,
    is_final: impl Fn(&E) -> bool,
    request: impl Fn() -> F,
) -> Result<T, E>
where
    F: Future<Output = Result<T, E>>,
{
    const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
    const LONGEST_PAUSE: Duration = Duration::from_millis(250);
    let started = tokio::time::Instant::now();
    loop {
        match request().await {
            Err(error) if !is_final(&error) && started.elapsed() < patience && !planted!("release-is-not-retried") => {}
            result => return result,
        }
        tokio::time::sleep(started.elapsed().clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
    }
}

#[cfg(all(test, feature = "redis"))]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_request_that_fails_at_once_is_not_repeated_without_a_pause() {
        let tries = std::cell::Cell::new(0);
        let fail = || async { Err::<(), _>(tries.replace(tries.get() + 1)) };
        let last_try = keep_trying(Duration::from_secs(1), |number| *number == 100, fail).await.unwrap_err();
        assert!(last_try < 20, "{last_try}");
    }
}
