use std::sync::LazyLock;

use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::FencedLock;
use super::hold::Hold;
use crate::store::{Call, Script};

static RENEW: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("renew.lua")));

/// Renews a lease each time that a third of it has passed, so a short hold costs no renewal.
#[derive(Debug)]
pub struct Watchdog {
    task: AbortHandle,
    /// Closes when the task ends.
    running: watch::Receiver<()>,
}

impl Watchdog {
    /// The lease counts from when it was asked for, which errs on the early side.
    pub fn start(hold: &Hold, asked_at: Instant) -> Self {
        let (alive, running) = watch::channel(());
        let (lock, owner) = (hold.lock.clone(), hold.owner.clone());
        let task = tokio::spawn(async move {
            let mut lease_began = asked_at;
            while let Ok(Some(renewed_at)) =
                timeout_at(lease_began + lock.lease, renew(&lock, &owner, lease_began)).await
            {
                lease_began = renewed_at;
            }
            drop(alive);
        });
        Self { task: task.abort_handle(), running }
    }

    pub async fn gave_up(&self) {
        let _closed = self.running.clone().changed().await;
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// When the new lease began, or `None` if the hold has ended. Keeps trying through failures.
async fn renew(lock: &FencedLock, owner: &str, lease_began: Instant) -> Option<Instant> {
    sleep_until(lease_began + lock.lease / 3).await;
    loop {
        let asked_at = Instant::now();
        let call = Call::script(&RENEW, &[lock.name()]).arg(owner).arg(lock.lease.as_millis()).urgent();
        match lock.client.store.run::<bool>(call, lock.grant_ack).await {
            Ok(renewed) => return renewed.then_some(asked_at),
            Err(_) => sleep(lock.lease / 20).await,
        }
    }
}
