use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Client;
use super::claim::{Answer, Claim};
use super::client::Owner;
use super::keys::Keys;
use super::kind::Kind;
use super::terms::Terms;
use super::wait::{Wait, Wakeup};
use crate::lock::lease::Lease;
use crate::lock::{Error, FencingToken, Guard, Lock};
use crate::store::{Ack, Call, StoreError};

/// A waiter that misses three polls loses its place, but never sooner than this.
const PLACE_KEPT_AT_LEAST: Duration = Duration::from_millis(250);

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
    pub(super) token: fn(u64) -> T,
    pub(super) waits_out_outages: bool,
}

impl<T> RedisLock<T> {
    pub(super) fn new(client: &Client, kind: &'static Kind, keys: Keys, token: fn(u64) -> T) -> Self {
        let (client, lease) = (client.clone(), Lease::DEFAULT);
        let grant_ack = if planted!("grant-is-not-replicated") { Ack::Primary } else { Ack::Replicas };
        let terms = Terms { client, kind, keys, arguments: Vec::new(), lease, grant_ack };
        Self { terms: Arc::new(terms), token, waits_out_outages: true }
    }

    /// Sets how long the lock outlives a holder that died: 30 s by default, and kept between
    /// 100 ms and 24 h. A watchdog renews it for as long as the [`Guard`] lives.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        Arc::make_mut(&mut self.terms).lease = Lease::renewed(lease);
        self
    }

    /// Like [`RedisLock::with_lease`], but nothing renews it: the lock is lost after `lease` at the latest.
    #[must_use]
    pub fn with_fixed_lease(mut self, lease: Duration) -> Self {
        Arc::make_mut(&mut self.terms).lease = Lease::fixed(lease);
        self
    }

    pub(super) fn with_arguments(mut self, arguments: &[&str]) -> Self {
        Arc::make_mut(&mut self.terms).arguments = arguments.iter().map(ToString::to_string).collect();
        self
    }

    /// Asks until the lock is granted, `patience` runs out, or `next_call` has nothing to ask.
    pub(super) async fn contend(
        &self,
        claim: &mut Claim,
        patience: Duration,
        mut next_call: impl FnMut(&Owner) -> Option<Call>,
    ) -> Result<Answer, StoreError> {
        let Terms { client, kind, keys, lease, .. } = &*self.terms;
        let wait = Wait::new(patience, lease.poll_interval());
        let own_channel = || Cow::Owned(format!("{}:{}", keys.channel, claim.owner.name));
        let channel = if kind.has_a_channel_for_each_waiter { own_channel() } else { Cow::from(&keys.channel) };
        while !client.is_closed() {
            let is_last = wait.time_left().is_zero();
            let keep_place = if is_last { Duration::ZERO } else { PLACE_KEPT_AT_LEAST.max(3 * lease.poll_interval()) };
            let wakeup = Wakeup::new(&client.store, &channel);
            match claim.ask(&mut next_call, keep_place).await {
                Ok(Answer::Taken { messages, lease_left }) if !is_last => {
                    wait.listen(wakeup, messages, lease_left).await
                }
                Err(error) if self.waits_out_outages && !wait.time_left().is_zero() && !client.is_hopeless(&error) => {
                    wait.pause().await;
                }
                answer => return answer,
            }
        }
        Err(StoreError::not_applied("the service is stopping"))
    }
}

impl<T: Clone + Send + Sync + 'static> Lock for RedisLock<T> {
    type Token = T;

    fn name(&self) -> &str {
        self.terms.keys.name()
    }

    async fn acquire_within(&self, wait: Duration) -> Result<Guard<T>, Error> {
        let mut claim = Claim::new(&self.terms);
        match self.contend(&mut claim, wait, |owner| Some(self.terms.call(&self.terms.kind.acquire, owner))).await {
            Ok(Answer::Granted { token, asked_at, .. }) => Ok(claim.into_guard(asked_at, (self.token)(token))),
            Ok(Answer::Taken { .. } | Answer::Withdrawn) => Err(Error::TimedOut),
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
