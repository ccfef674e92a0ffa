use std::sync::{Arc, LazyLock};
use std::time::Duration;

use redis::Value;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::hold::Hold;
use super::keys::Keys;
use super::{AcquireScript, Client, Error, FencingToken, Guard};
use crate::store::{Ack, Call, Script, StoreError};

static PLAIN_ACQUIRE: LazyLock<AcquireScript> = LazyLock::new(|| AcquireScript::new("return 1"));

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const LONGEST_LEASE: Duration = Duration::from_hours(24);
/// A lease that runs out sends no message, and messages get lost, so a waiter also asks this often.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A waiter that has not asked for this long loses its place, so a dead one delays others no longer.
const TURN_KEPT_FOR: Duration = Duration::from_millis(250);
/// Asking again is safe, since an owner that already holds the lock is granted it once more.
const MAX_LOST_REPLIES: u32 = 2;

/// An exclusive lock whose every grant carries a [`FencingToken`].
///
/// Waiters are served in order of arrival. A watchdog renews the lease for as long as the
/// [`Guard`] lives. The lock is not reentrant: each acquire is a new owner. All of its futures
/// are safe to cancel.
#[derive(Clone, Debug)]
pub struct FencedLock {
    pub(super) client: Client,
    pub(super) keys: Arc<Keys>,
    pub(super) lease: Duration,
    pub(super) grant_ack: Ack,
}

pub enum Acquired {
    /// With the reply of the script's body.
    Granted(Guard, Value),
    Declined,
    GaveUp,
}

impl FencedLock {
    pub(super) fn new(client: Client, keys: Keys) -> Self {
        Self { client, keys: Arc::new(keys), lease: DEFAULT_LEASE, grant_ack: Ack::Replicas }
    }

    /// Sets how long the lock outlives a holder that died: 30 s by default, and kept between
    /// 100 ms and 24 h.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.lease = lease.clamp(SHORTEST_LEASE, LONGEST_LEASE);
        self
    }

    /// The lock's Redis key.
    pub fn name(&self) -> &str {
        &self.keys.lock
    }

    /// Takes the lock if it is free and nobody waits for it.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if Redis does not answer.
    pub async fn try_acquire(&self) -> Result<Option<Guard>, Error> {
        let mut first_attempt = true;
        let once = || std::mem::take(&mut first_attempt).then(|| self.acquire_call(&PLAIN_ACQUIRE, &[]));
        match self.contend(once, Duration::ZERO).await.map_err(Error::unavailable)? {
            Acquired::Granted(guard, _) => Ok(Some(guard)),
            Acquired::Declined | Acquired::GaveUp => Ok(None),
        }
    }

    /// Waits in line for the lock. It asks at least once, however short the wait.
    ///
    /// # Errors
    /// [`Error::TimedOut`] after `wait`; [`Error::Unavailable`] if Redis does not answer.
    pub async fn acquire_within(&self, wait: Duration) -> Result<Guard, Error> {
        let (started, mut first_attempt) = (Instant::now(), true);
        let in_time = || {
            let may_ask = std::mem::take(&mut first_attempt) || started.elapsed() < wait;
            may_ask.then(|| self.acquire_call(&PLAIN_ACQUIRE, &[]))
        };
        match self.acquire_with(in_time).await.map_err(Error::unavailable)? {
            Acquired::Granted(guard, _) => Ok(guard),
            Acquired::Declined | Acquired::GaveUp => Err(Error::TimedOut),
        }
    }

    /// Reports a grant without waiting for replicas. That is safe for a holder that writes only
    /// through [`Guard::release_with`]: a failover that loses the grant also refuses the write.
    #[must_use]
    pub(crate) fn with_unreplicated_grants(mut self) -> Self {
        self.grant_ack = Ack::Primary;
        self
    }

    /// Every key that the lock may leave in Redis.
    pub(crate) fn stored_keys(&self) -> [&str; 4] {
        self.keys.stored()
    }

    /// Begins a call for [`Self::acquire_with`]; add the body's arguments to it.
    pub(crate) fn acquire_call(&self, script: &'static AcquireScript, keys: &[&str]) -> Call {
        self.framed_call(&script.0, keys)
    }

    /// Waits in line for as long as `next_call` gives a call to try, so each attempt can read
    /// what is wanted by then.
    pub(crate) async fn acquire_with(&self, next_call: impl FnMut() -> Option<Call>) -> Result<Acquired, StoreError> {
        self.contend(next_call, TURN_KEPT_FOR).await
    }

    pub(super) fn framed_call(&self, script: &'static Script, keys: &[&str]) -> Call {
        Call::script(script, &[keys, &self.keys.stored()].concat())
    }

    async fn contend(
        &self,
        mut next_call: impl FnMut() -> Option<Call>,
        keep_turn: Duration,
    ) -> Result<Acquired, StoreError> {
        let Some(mut call) = next_call() else { return Ok(Acquired::GaveUp) };
        let mut hold = Hold::begin(self);
        let mut releases = None;
        loop {
            if self.client.is_closed() {
                return Err(StoreError::not_applied("the service is stopping"));
            }
            let asked_at = Instant::now();
            let framed = call.arg(&hold.owner).arg(self.lease.as_millis()).arg(keep_turn.as_millis());
            match self.attempt(framed).await?.as_mut_slice() {
                [_granted, Value::Int(token), reply] => {
                    let guard = Guard::new(hold, FencingToken(token.unsigned_abs()), asked_at);
                    return Ok(Acquired::Granted(guard, std::mem::take(reply)));
                }
                [Value::BulkString(word)] if word == b"declined" => {
                    hold.settled = true;
                    return Ok(Acquired::Declined);
                }
                _ if keep_turn.is_zero() => hold.settled = true,
                _ => self.wait_for_release(&mut releases).await,
            }
            let Some(next) = next_call() else { return Ok(Acquired::GaveUp) };
            call = next;
        }
    }

    async fn attempt(&self, call: Call) -> Result<Vec<Value>, StoreError> {
        let (calls, mut lost_replies) = ([call], 0);
        loop {
            match self.client.store.run_all(&calls, self.grant_ack).await.remove(0) {
                Err(StoreError::Unknown(_)) if lost_replies < MAX_LOST_REPLIES => lost_replies += 1,
                reply => return reply,
            }
        }
    }

    async fn wait_for_release(&self, releases: &mut Option<watch::Receiver<()>>) {
        if let Some(receiver) = releases {
            if let Ok(Err(_closed)) = timeout(POLL_INTERVAL, receiver.changed()).await {
                *releases = None;
            }
            return;
        }
        // A new subscription returns at once: the release may have come just before it.
        match timeout(TURN_KEPT_FOR / 2, self.client.store.subscribe(&self.keys.channel)).await {
            Ok(None) => tokio::time::sleep(POLL_INTERVAL).await,
            subscribed => *releases = subscribed.unwrap_or(None),
        }
    }
}
