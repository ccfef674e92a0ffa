use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use redis::Value;
use tokio::time::Instant;

use super::hold::{Answer, Hold, Terms};
use super::keys::Keys;
use super::kind::Kind;
use super::waiter::{Mark, Waiter};
use super::{AcquireScript, Client, Grant};
use crate::lock::lease::Lease;
use crate::lock::{Error, FencingToken, Guard, Lock};
use crate::store::{Ack, Call, StoreError};

/// A waiter that misses three polls loses its place, but never sooner than this.
const SHORTEST_TURN: Duration = Duration::from_millis(250);

/// A [`Lock`] on Redis: an exclusive one, one side of an [`RwLock`](super::RwLock), or some
/// permits of a [`Semaphore`](super::Semaphore).
///
/// A waiter wakes by pub/sub, and also asks at least once a second. It keeps trying through an
/// outage or a failover until its time is up. One that dies delays our others by at most 4 s.
///
/// ```no_run
/// # use std::time::Duration;
/// # use seckill::lock::{Client, Error, Lock};
/// # async fn example(client: Client) -> Result<(), Error> {
/// let lock = client.fenced_lock("reindex")?.with_fixed_lease(Duration::from_secs(60));
/// if let Some(guard) = lock.try_acquire().await? {
///     println!("ours for a minute at most, with token {}", guard.token());
///     guard.release().await?;
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct RedisLock<T = FencingToken> {
    pub(super) terms: Arc<Terms>,
    token: fn(u64) -> T,
    fails_at_once: bool,
}

pub enum Acquired {
    /// With the reply of the script's body.
    Granted(Grant, Value),
    Declined,
    GaveUp,
}

impl<T> RedisLock<T> {
    pub(super) fn new(client: &Client, kind: &'static Kind, keys: Keys, token: fn(u64) -> T) -> Self {
        let (client, lease) = (client.clone(), Lease::DEFAULT);
        let terms = Terms { client, kind, keys, arguments: Vec::new(), lease, grant_ack: Ack::Replicas };
        Self { terms: Arc::new(terms), token, fails_at_once: false }
    }

    /// Sets how long the lock outlives a holder that died: 30 s by default, and kept between
    /// 100 ms and 24 h. A watchdog renews it for as long as the [`Guard`] lives.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        Arc::make_mut(&mut self.terms).lease = Lease::renewed(lease);
        self
    }

    /// Like [`RedisLock::with_lease`], but nothing renews it: a hold ends after `lease` at the latest.
    #[must_use]
    pub fn with_fixed_lease(mut self, lease: Duration) -> Self {
        Arc::make_mut(&mut self.terms).lease = Lease::fixed(lease);
        self
    }

    pub(super) fn with_arguments(mut self, arguments: &[&str]) -> Self {
        Arc::make_mut(&mut self.terms).arguments = arguments.iter().map(ToString::to_string).collect();
        self
    }

    /// Waits in line for as long as `wait` lasts and `next_call` gives a call to try.
    async fn contend(
        &self,
        wait: Duration,
        mut next_call: impl FnMut() -> Option<Call>,
    ) -> Result<Acquired, StoreError> {
        let Terms { client, kind, keys, lease, .. } = &*self.terms;
        let (mut hold, waiter) = (Hold::begin(&self.terms), Waiter::new(wait, lease.poll_interval()));
        let own_channel = || Cow::Owned(format!("{}:{}", keys.channel, hold.owner));
        let channel = if kind.has_a_channel_for_each_waiter { own_channel() } else { Cow::from(&keys.channel) };
        while let Some(call) = next_call() {
            if client.is_closed() {
                return Err(StoreError::not_applied("the service is stopping"));
            }
            let is_last = waiter.time_left().is_zero();
            let turn = if is_last { Duration::ZERO } else { SHORTEST_TURN.max(3 * lease.poll_interval()) };
            let (mark, asked_at) = (Mark::new(&client.store, &channel), Instant::now());
            match hold.ask(call, turn).await {
                Ok(Answer::Granted { token, reply }) => {
                    return Ok(Acquired::Granted(Grant::new(hold, token, asked_at), reply));
                }
                Ok(Answer::Declined) => return Ok(Acquired::Declined),
                Ok(Answer::Taken { .. }) if is_last => break,
                Ok(Answer::Taken { messages, lease_left }) => waiter.listen(mark, messages, lease_left).await,
                Err(error) if self.fails_at_once || waiter.time_left().is_zero() || error.is_wrong_type() => {
                    return Err(error);
                }
                Err(_) => waiter.pause().await,
            }
        }
        Ok(Acquired::GaveUp)
    }
}

/// What the sale needs of a fenced lock.
impl RedisLock {
    /// Reports a grant without waiting for replicas, and an outage without waiting for its end.
    /// That is safe for a holder that writes only through [`Grant::release_with`]: a failover that
    /// loses the grant also refuses the write.
    #[must_use]
    pub(crate) fn impatient(mut self) -> Self {
        Arc::make_mut(&mut self.terms).grant_ack = Ack::Primary;
        Self { fails_at_once: true, ..self }
    }

    /// Every key that the lock may leave in Redis.
    pub(crate) fn stored_keys(&self) -> Vec<&str> {
        self.terms.keys.stored.iter().map(String::as_str).collect()
    }

    /// Begins a call for [`Self::acquire_with`]; add the body's arguments to it.
    pub(crate) fn acquire_call(&self, script: &'static AcquireScript, keys: &[&str]) -> Call {
        self.terms.keys.call(&script.0, keys)
    }

    /// Waits in line for as long as `next_call` gives a call to try, so each attempt can read
    /// what is wanted by then.
    pub(crate) async fn acquire_with(&self, next_call: impl FnMut() -> Option<Call>) -> Result<Acquired, StoreError> {
        self.contend(Duration::MAX, next_call).await
    }
}

impl<T: Clone + Send + Sync + 'static> Lock for RedisLock<T> {
    type Token = T;

    fn name(&self) -> &str {
        self.terms.keys.name()
    }

    async fn acquire_within(&self, wait: Duration) -> Result<Guard<T>, Error> {
        match self.contend(wait, || Some(self.terms.call(&self.terms.kind.acquire))).await {
            Ok(Acquired::Granted(grant, _)) => Ok(grant.into_guard(self.token)),
            Ok(Acquired::Declined | Acquired::GaveUp) => Err(Error::TimedOut),
            Err(error) => Err(Error::of_store(&error, self.name())),
        }
    }
}

impl<T> fmt::Debug for RedisLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Terms { keys, lease, .. } = &*self.terms;
        f.debug_struct("RedisLock").field("name", &keys.name()).field("lease", lease).finish_non_exhaustive()
    }
}
