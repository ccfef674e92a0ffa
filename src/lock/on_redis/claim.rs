use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use rand::RngExt;
use redis::Value;
use tokio::time::Instant;

use super::Client;
use super::client::Owner;
use super::terms::Terms;
use crate::lock::release::{self, Release};
use crate::lock::watchdog::Watchdog;
use crate::lock::{Error, Guard};
use crate::random;
use crate::store::{Call, StoreError};

/// One release in this many does not wake our own next waiter early, which gives Redisson's waiters a chance.
const OPEN_HAND_OVER_EVERY: u32 = 8;

/// One owner's claim on a lock, from its first attempt to its release. Dropping it gives back
/// whatever it may have, be that the lock or a place in the queue. So every future that owns one is
/// safe to cancel.
pub struct Claim {
    pub terms: Arc<Terms>,
    pub owner: Arc<Owner>,
    /// Redis may have something of this owner's, now or once a late request arrives.
    pub needs_release: bool,
    /// How many acquires got no reply. Each acquire carries the count, and so voids those before it.
    unanswered: u32,
}

pub enum Answer {
    Granted {
        token: u64,
        asked_at: Instant,
        /// What a caller's script added to the reply.
        #[cfg(feature = "service")]
        rest: Vec<Value>,
    },
    /// Worth asking again after this many messages, or once a lease has ended.
    Taken { messages: u64, lease_left: Duration },
    /// The caller had nothing left to ask, or its script declined.
    Withdrawn,
}

impl Claim {
    pub fn new(terms: &Arc<Terms>) -> Self {
        terms.client.count_claim(1);
        let owner = terms.client.new_owner(&terms.keys).into();
        Self { terms: Arc::clone(terms), owner, needs_release: false, unanswered: 0 }
    }

    /// One attempt, sent again if its reply is lost. If the lock is taken, the owner keeps a place in
    /// the queue for `keep_place`.
    pub async fn ask(
        &mut self,
        mut next_call: impl FnMut(&Owner) -> Option<Call>,
        keep_place: Duration,
    ) -> Result<Answer, StoreError> {
        let Terms { client, keys, lease, grant_ack, .. } = &*self.terms;
        let mut resends = 0..Client::RESENDS;
        loop {
            let Some(call) = next_call(&self.owner) else { return Ok(Answer::Withdrawn) };
            let call = client.add_prelude(call, keys, &self.owner, [lease.length, keep_place], self.unanswered);
            // Set before the send, since this future may be dropped while it waits.
            let (asked_at, needed_release) = (Instant::now(), std::mem::replace(&mut self.needs_release, true));
            self.needs_release &= needed_release || !planted!("cancelled-acquire-keeps-the-lock");
            match client.store.run(call, *grant_ack).await {
                Ok(reply) => {
                    let answer = Answer::of(reply, asked_at);
                    self.needs_release = matches!(answer, Answer::Granted { .. }) || !keep_place.is_zero();
                    return Ok(answer);
                }
                Err(error @ StoreError::NotApplied(_)) => {
                    self.needs_release = needed_release;
                    return Err(error);
                }
                Err(error) => {
                    self.unanswered += 1;
                    resends.next().ok_or(error)?;
                }
            }
        }
    }

    pub fn start_watchdog(&self, asked_at: Instant) -> Watchdog {
        let (terms, owner) = (Arc::clone(&self.terms), Arc::clone(&self.owner));
        if !terms.kind.expires {
            return Watchdog::default();
        }
        let renew = move || Arc::clone(&terms).renew(Arc::clone(&owner));
        Watchdog::start(self.terms.client.store.threads(), self.terms.lease, asked_at, renew)
    }

    pub fn into_guard<T: Clone>(self, asked_at: Instant, token: T) -> Guard<T> {
        let watchdog = self.start_watchdog(asked_at);
        Guard::new(self, watchdog, token)
    }

    /// Whether it had the lock.
    pub async fn end(mut self) -> Result<bool, StoreError> {
        let had_the_lock = self.needs_release && self.terms.release(&self.owner).await?;
        self.needs_release = false;
        Ok(had_the_lock)
    }

    /// If the next waiter is in this process, its acquire travels right behind the release, which
    /// saves a round trip. Should the acquire arrive first, it waits for the message as usual.
    fn wake_the_next_waiter(&self) {
        if self.terms.kind.counts_messages
            && !random::draw(|random| random.random_ratio(1, OPEN_HAND_OVER_EVERY))
            && let Some(listener) = self.terms.client.store.listener(&self.terms.keys.channel)
        {
            listener.wake_the_next_early();
        }
    }
}

impl Answer {
    fn of(reply: Vec<Value>, asked_at: Instant) -> Self {
        match reply[..] {
            [Value::BulkString(ref word), Value::Int(token), ..] if word == b"granted" => Self::Granted {
                token: token.unsigned_abs(),
                asked_at,
                #[cfg(feature = "service")]
                rest: reply.into_iter().skip(2).collect(),
            },
            [_, Value::Int(messages), Value::Int(lease_left)] => {
                let lease_left = u64::try_from(lease_left).map_or(Duration::MAX, Duration::from_millis);
                Self::Taken { messages: messages.unsigned_abs(), lease_left }
            }
            _ => Self::Withdrawn,
        }
    }
}

impl Release for Claim {
    fn release(self: Box<Self>) -> BoxFuture<'static, Result<(), Error>> {
        self.wake_the_next_waiter();
        release::in_time(self.end().map_err(Error::unavailable).map(|ended| Error::unless_held(ended?)))
    }

    fn owner(&self) -> Option<&str> {
        Some(&self.owner.name)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.needs_release {
            return self.terms.client.count_claim(-1);
        }
        let (terms, owner) = (Arc::clone(&self.terms), Arc::clone(&self.owner));
        self.terms.client.store.threads().spawn(async move {
            let _left_to_the_lease = terms.release(&owner).await;
            terms.client.count_claim(-1);
        });
    }
}
