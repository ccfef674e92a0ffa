use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use redis::Value;

use super::Client;
use super::keys::Keys;
use super::kind::Kind;
use crate::lock::Error;
use crate::lock::guard::Held;
use crate::lock::lease::Lease;
use crate::store::{Ack, Call, Script, StoreError};

/// One hand-over in this many waits for the message, which gives Redisson's waiters a chance.
const OPEN_HAND_OVER_EVERY: u32 = 8;

/// What is asked for, and of whom.
#[derive(Clone)]
pub struct Terms {
    pub client: Client,
    pub kind: &'static Kind,
    pub keys: Keys,
    /// The kind's own first arguments.
    pub arguments: Vec<String>,
    pub lease: Lease,
    pub grant_ack: Ack,
}

impl Terms {
    pub fn call(&self, script: &'static Script) -> Call {
        self.keys.call(script, &[]).arg(&self.arguments)
    }

    pub fn finish(&self, call: Call, owner: &str, turn: Duration) -> Call {
        self.client.finish(call, &self.keys, owner, self.lease.length, turn)
    }

    /// Whether the hold still stood.
    pub async fn renew(self: Arc<Self>, owner: Arc<str>) -> Result<bool, StoreError> {
        let call = self.finish(self.call(&self.kind.renew), &owner, Duration::ZERO);
        self.client.store.run(call.urgent(), self.grant_ack).await
    }

    async fn release(&self, owner: &str) -> Result<Released, StoreError> {
        // A release that a failover undoes only delays the next holder, unless no lease ends the hold.
        let ack = if self.kind.expires { Ack::Primary } else { Ack::Replicas };
        let call = self.finish(self.call(&self.kind.release), owner, Duration::ZERO);
        let (word, was_resent): (String, bool) = self.client.insist(call, ack).await?;
        // If the first one arrived, the second finds no hold, and that is no loss.
        Ok(if was_resent { Released::Done } else { Released::of(&word) })
    }

    /// If the next in line is in this process, its acquire travels right behind the release, which
    /// saves a round trip. Should it arrive first, it waits for the message as usual.
    fn call_the_next_in_line(&self) {
        if self.kind.has_a_line
            && !rand::random_ratio(1, OPEN_HAND_OVER_EVERY)
            && let Some(listener) = self.client.store.listener(&self.keys.channel)
        {
            listener.wake_the_next_early();
        }
    }
}

pub enum Answer {
    /// With the reply of the script's body.
    Granted {
        token: u64,
        reply: Value,
    },
    Declined,
    /// Worth asking again after this many messages, or once a lease has ended.
    Taken {
        messages: u64,
        lease_left: Duration,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Released {
    Done,
    /// The script's body declined. The lock is released all the same.
    Declined,
    /// The hold had ended, and the body did not run.
    Lost,
}

impl Released {
    pub(super) fn of(word: &str) -> Self {
        match word {
            "done" => Self::Done,
            "declined" => Self::Declined,
            _ => Self::Lost,
        }
    }
}

/// One owner's stake in a lock, from its first attempt to its release. Dropped unsettled, it
/// gives back whatever it has, be that the lock or a place in line, so every future that carries
/// one is safe to cancel.
pub struct Hold {
    pub terms: Arc<Terms>,
    pub owner: Arc<str>,
    /// Redis is known to have nothing of this hold.
    pub settled: bool,
}

impl Hold {
    pub fn begin(terms: &Arc<Terms>) -> Self {
        terms.client.begin_hold();
        Self { terms: Arc::clone(terms), owner: terms.client.new_owner().into(), settled: true }
    }

    /// One attempt. If the lock is taken, the owner keeps a place in line for `turn`.
    pub async fn ask(&mut self, call: Call, turn: Duration) -> Result<Answer, StoreError> {
        let terms = &self.terms;
        self.settled = false;
        let (mut reply, _): (Vec<Value>, _) =
            terms.client.insist(terms.finish(call, &self.owner, turn), terms.grant_ack).await?;
        Ok(match reply.as_mut_slice() {
            [Value::BulkString(word), Value::Int(token), body @ ..] if word == b"granted" => {
                let reply = body.first_mut().map(std::mem::take).unwrap_or_default();
                Answer::Granted { token: token.unsigned_abs(), reply }
            }
            [_taken, Value::Int(messages), Value::Int(lease_left)] => {
                self.settled = turn.is_zero();
                let lease_left = u64::try_from(*lease_left).map_or(Duration::MAX, Duration::from_millis);
                Answer::Taken { messages: messages.unsigned_abs(), lease_left }
            }
            _ => {
                self.settled = true;
                Answer::Declined
            }
        })
    }

    pub async fn end(mut self) -> Result<Released, StoreError> {
        let released = if self.settled { Released::Lost } else { self.terms.release(&self.owner).await? };
        self.settled = true;
        Ok(released)
    }
}

impl Held for Hold {
    fn release(self: Box<Self>) -> BoxFuture<'static, Result<(), Error>> {
        let judge = |released| match released {
            Ok(Released::Lost) => Err(Error::Lost),
            Ok(_) => Ok(()),
            Err(error) => Err(Error::unavailable(error)),
        };
        self.terms.call_the_next_in_line();
        self.end().map(judge).boxed()
    }

    fn owner(&self) -> Option<&str> {
        Some(&self.owner)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // Without a runtime, or if this release fails, the lease ends the hold.
        if !self.settled
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (terms, owner) = (Arc::clone(&self.terms), Arc::clone(&self.owner));
            runtime.spawn(async move {
                let _left_to_the_lease = terms.release(&owner).await;
                terms.client.end_hold();
            });
        } else {
            self.terms.client.end_hold();
        }
    }
}
