use futures_util::FutureExt;
use futures_util::future::select_all;
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::lease::Lease;
use crate::threads::Threads;

/// Renews a lease and notices its end, until it is dropped. The default one has no lease to watch.
#[derive(Debug, Default)]
pub struct Watchdog {
    renewer: Option<AbortHandle>,
    /// When each lease ends, unless it is renewed. A channel closes once its lock is lost.
    lease_ends: Vec<watch::Receiver<Instant>>,
}

impl Watchdog {
    /// Renews each time that a third of the lease has passed, so a lock that is held briefly costs no renewal.
    /// `renew` says whether the lock was still ours. A lease counts from when it was asked for, so
    /// it ends here before it does on the server.
    pub fn start<F, E>(
        threads: &Threads,
        lease: Lease,
        asked_at: Instant,
        mut renew: impl FnMut() -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<bool, E>> + Send,
    {
        let (lease_end, watched) = watch::channel(asked_at + lease.length);
        let renewer = threads.spawn(async move {
            let mut next_try = asked_at + if lease.is_renewed { lease.length / 3 } else { lease.length };
            loop {
                let end = *lease_end.borrow();
                sleep_until(next_try.min(end)).await;
                let asked_at = Instant::now();
                if asked_at >= end {
                    return;
                }
                // An answer that comes after the end changes nothing, since `is_lost` may have said yes.
                let extend =
                    |end: &mut Instant| (Instant::now() < *end).then(|| *end = asked_at + lease.length).is_some();
                match timeout_at(end, renew()).await.map(Result::ok) {
                    Ok(Some(true)) if lease_end.send_if_modified(extend) => next_try = asked_at + lease.length / 3,
                    Ok(None) => next_try = Instant::now() + lease.length / 20,
                    _ => return,
                }
            }
        });
        Self { renewer: Some(renewer.abort_handle()), lease_ends: vec![watched] }
    }

    /// For a guard that stands on other guards. It is lost when any of them is.
    pub fn following<'a>(others: impl IntoIterator<Item = &'a Self>) -> Self {
        Self { renewer: None, lease_ends: others.into_iter().flat_map(|other| other.lease_ends.clone()).collect() }
    }

    pub async fn lost(&self) {
        let closed = |mut end: watch::Receiver<Instant>| async move { while end.changed().await.is_ok() {} }.boxed();
        let never = std::future::pending().boxed();
        select_all(self.lease_ends.iter().cloned().map(closed).chain([never])).await;
    }

    /// Reads the clock too, since the renewer does not run while its thread is blocked.
    pub fn is_lost(&self) -> bool {
        let has_passed = |end: Instant| end <= Instant::now() && !planted!("is-lost-ignores-the-clock");
        self.lease_ends.iter().any(|end| end.has_changed().is_err() || has_passed(*end.borrow()))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.renewer.iter().for_each(AbortHandle::abort);
    }
}
