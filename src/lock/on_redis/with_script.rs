//! What the sale needs of a fenced lock: its own Lua, run inside the script that takes or releases it.
//!
//! The body sees its own keys and arguments from index 1, and Redis's clock in ms as `now`. It
//! returns its reply, or nothing to decline. It must not write before it declines.

use std::sync::Arc;
use std::time::Duration;

use redis::Value;

use super::RedisLock;
use super::claim::{Answer, Claim};
use super::kind::{EXCLUSIVE_SOURCE, PLAIN_EVEN_WHEN_FULL, WhenFull, script_that};
use crate::lock::watchdog::Watchdog;
use crate::store::{Ack, Call, Script, StoreError};

/// Runs its body once the lock is known to be free for the caller, and before taking it.
pub struct AcquireScript(Script);

/// Runs its body only if the grant still stands, and then releases the lock.
pub struct ReleaseScript(Script);

impl AcquireScript {
    pub fn new(body: &str) -> Self {
        Self(script_that(
            WhenFull::Run,
            EXCLUSIVE_SOURCE,
            &format!("unless_superseded(acquire_by, with_stamp, function()\n{body}\nend)"),
        ))
    }
}

impl ReleaseScript {
    pub fn new(body: &str, when_full: WhenFull) -> Self {
        Self(script_that(when_full, EXCLUSIVE_SOURCE, &format!("release_with(function()\n{body}\nend)")))
    }
}

/// A granted lock, which may run a body as it is released.
pub struct Grant {
    _watchdog: Watchdog,
    claim: Claim,
    /// Names this one grant; see `exclusive.lua`.
    stamp: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Released {
    Done,
    /// The body declined. The lock is released all the same.
    Declined,
    /// The grant had ended, and the body did not run.
    Lost,
}

impl RedisLock<()> {
    /// Lets an exclusive lock be taken on a Redis that has reached its `maxmemory`.
    #[must_use]
    pub(crate) fn even_when_full(mut self) -> Self {
        Arc::make_mut(&mut self.terms).kind = &PLAIN_EVEN_WHEN_FULL;
        self
    }
}

impl<T> RedisLock<T> {
    /// Reports a grant without waiting for replicas, and an outage without waiting for its end.
    /// That is safe for a holder that writes only through [`Grant::release_with`]: a failover that
    /// loses the grant also refuses the write.
    #[must_use]
    pub(crate) fn for_checked_writes(mut self) -> Self {
        Arc::make_mut(&mut self.terms).grant_ack = Ack::Primary;
        Self { waits_out_outages: false, ..self }
    }

    /// Every key that the lock may leave in Redis for good.
    pub(crate) fn stored_keys(&self) -> Vec<&str> {
        self.terms.keys.stored.iter().map(String::as_str).collect()
    }

    /// For a lock that will not be used again.
    pub(crate) fn unsubscribe(&self) {
        self.terms.client.store.unsubscribe(&self.terms.keys.channel);
    }

    /// Waits for the lock, and returns it with the body's reply. `add_arguments` is called for each
    /// attempt, so that each can read what is wanted by then. `None` once that gives up, or if the
    /// body declines.
    pub(crate) async fn acquire_with(
        &self,
        script: &'static AcquireScript,
        keys: &[&str],
        mut add_arguments: impl FnMut(Call) -> Option<Call>,
    ) -> Result<Option<(Grant, Value)>, StoreError> {
        let mut claim = Claim::new(&self.terms);
        let next_call = |owner: &_| add_arguments(self.terms.keys.call(&script.0, keys, owner));
        let Answer::Granted { asked_at, rest, .. } = self.contend(&mut claim, Duration::MAX, next_call).await? else {
            return Ok(None);
        };
        let Ok([Value::BulkString(stamp), reply]) = <[Value; 2]>::try_from(rest) else {
            return Err(StoreError::unknown("Redis granted a lock without a stamp"));
        };
        Ok(Some((Grant { _watchdog: claim.start_watchdog(asked_at), claim, stamp }, reply)))
    }
}

impl Grant {
    /// Runs the body and releases the lock in one atomic step, then waits for the replicas. The
    /// release is a real write, so this is also a barrier for all that was read under the lock.
    pub async fn release_with(
        mut self,
        script: &'static ReleaseScript,
        keys: &[&str],
        add_arguments: impl FnOnce(Call) -> Call,
    ) -> Result<Released, StoreError> {
        let Claim { terms, owner, .. } = &self.claim;
        let call = add_arguments(terms.keys.call(&script.0, keys, owner)).arg(&self.stamp[..]);
        let ack = if planted!("commit-does-not-wait") { Ack::Primary } else { Ack::Replicas };
        let reply: Vec<Value> = terms.client.store.run(terms.add_prelude(call, owner), ack).await?;
        let released = match reply.first() {
            Some(Value::BulkString(word)) if word == b"done" => Released::Done,
            Some(Value::BulkString(word)) if word == b"declined" => Released::Declined,
            _ => Released::Lost,
        };
        self.claim.needs_release = released == Released::Lost;
        Ok(released)
    }
}

/// The body's reply within that of a release or an elision. `None` unless the body ran and accepted.
pub fn reply_of_body(reply: &Value) -> Option<&Value> {
    match reply.as_sequence()? {
        [Value::BulkString(word), reply] if word == b"done" => Some(reply),
        _ => None,
    }
}
