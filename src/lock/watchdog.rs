use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::lease::Lease;

/// Keeps a hold alive and notices its end, until it is dropped.
#[derive(Debug)]
pub struct Watchdog {
    task: AbortHandle,
    /// Closes when the task ends.
    running: watch::Receiver<()>,
}

impl Watchdog {
    /// For a hold that is lost once `loss` completes.
    pub fn until(loss: impl Future<Output = ()> + Send + 'static) -> Self {
        let (alive, running) = watch::channel(());
        let task = tokio::spawn(async move {
            loss.await;
            drop(alive);
        });
        Self { task: task.abort_handle(), running }
    }

    /// Renews each time that a third of the lease has passed, so a short hold costs no renewal.
    /// `renew` says whether the hold still stood. A lease counts from when it was asked for, which
    /// errs on the early side.
    pub fn leased<F, E>(lease: Lease, asked_at: Instant, mut renew: impl FnMut() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<bool, E>> + Send,
    {
        if !lease.is_renewed {
            return Self::until(sleep_until(asked_at + lease.length));
        }
        Self::until(async move {
            let (mut began, mut next_try) = (asked_at, asked_at + lease.length / 3);
            loop {
                sleep_until(next_try.min(began + lease.length)).await;
                let asked_at = Instant::now();
                if asked_at >= began + lease.length {
                    return;
                }
                match timeout_at(began + lease.length, renew()).await.map(Result::ok) {
                    Ok(Some(true)) => (began, next_try) = (asked_at, asked_at + lease.length / 3),
                    Ok(None) => next_try = Instant::now() + lease.length / 20,
                    Ok(Some(false)) | Err(_) => return,
                }
            }
        })
    }

    /// Also completes once the watchdog is dropped.
    pub fn gave_up(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut running = self.running.clone();
        async move {
            let _closed = running.changed().await;
        }
    }

    pub fn has_given_up(&self) -> bool {
        self.running.has_changed().is_err()
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.task.abort();
    }
}
