//! Lock elision: work that fits in one script runs without taking the lock, whenever that is free.

use std::time::Duration;

use redis::Value;

use super::RedisLock;
use super::kind::WhenFull;
use super::wait::{Wait, Wakeup};
use crate::store::{Ack, Call, Script, StoreError};

/// The body returns its reply, after a real write, or declines before any write.
pub struct ElisionScript(Script);

impl ElisionScript {
    pub fn new(body: &str, when_full: WhenFull) -> Self {
        let (shebang, frame) = (when_full.shebang(), include_str!("elision.lua"));
        Self(Script::new(format!("{shebang}\n{frame}return unless_taken(function()\n{body}\nend)")))
    }
}

pub enum Elided<'a> {
    /// The replicas have its writes.
    Done,
    Declined,
    /// The body did not run, since the lock has a holder or waiters.
    Taken(Others<'a>),
}

/// Those who have the lock or wait for it.
pub struct Others<'a> {
    wait: Wait,
    wakeup: Wakeup<'a>,
    count: u64,
}

impl Others<'_> {
    /// Waits, for one poll interval at most, without joining their queue.
    pub async fn let_finish(self) {
        self.wait.listen(self.wakeup, self.count, Duration::MAX).await;
    }
}

impl<T> RedisLock<T> {
    pub(crate) async fn elide(
        &self,
        script: &'static ElisionScript,
        keys: &[&str],
        add_arguments: impl FnOnce(Call) -> Call,
    ) -> Result<Elided<'_>, StoreError> {
        let (store, own) = (&self.terms.client.store, &self.terms.keys);
        let [lock, _token, queue, _deadlines] = &own.stored[..] else { unreachable!("it is an exclusive lock") };
        let call = add_arguments(Call::script(&script.0, &[keys, &[lock, queue]].concat()));
        let wakeup = Wakeup::new(store, &own.channel);
        let ack = if planted!("guess-does-not-wait") { Ack::Primary } else { Ack::Replicas };
        Ok(match &store.run::<Vec<Value>>(call, ack).await?[..] {
            [Value::BulkString(word), _] if word == b"done" => Elided::Done,
            [_, Value::Int(count)] => {
                let wait = Wait::new(Duration::MAX, self.terms.lease.poll_interval());
                Elided::Taken(Others { wait, wakeup, count: count.unsigned_abs() })
            }
            _ => Elided::Declined,
        })
    }
}
