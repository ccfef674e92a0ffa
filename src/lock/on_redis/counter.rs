use std::sync::LazyLock;
use std::time::Duration;

use redis::FromRedisValue;

use super::Client;
use super::keys::Keys;
use super::kind::script;
use crate::lock::Error;
use crate::store::{Ack, Call, Script};

const SOURCE: &str = include_str!("counter.lua");
pub static START: LazyLock<Script> = LazyLock::new(|| script(SOURCE, "once(start)"));
pub static ADD: LazyLock<Script> = LazyLock::new(|| script(SOURCE, "once(add)"));
pub static COUNT_DOWN: LazyLock<Script> = LazyLock::new(|| script(SOURCE, "once(count_down)"));

/// Redisson reads these numbers as Java's `int`.
const MAX_AMOUNT: u32 = i32::MAX.unsigned_abs();

/// The number behind a semaphore or a latch.
#[derive(Clone, Debug)]
pub struct Counter {
    pub client: Client,
    pub keys: Keys,
}

impl Counter {
    pub async fn change<T: FromRedisValue>(&self, script: &'static Script, arguments: &[u32]) -> Result<T, Error> {
        if let Some(amount) = arguments.iter().find(|amount| **amount > MAX_AMOUNT) {
            return Err(Error::InvalidInput(format!("{amount} is more than the largest count, {MAX_AMOUNT}")));
        }
        let id = self.client.new_owner();
        let call = Call::script(script, &[self.keys.name(), &format!("{}:change:{id}", self.keys.tagged)]);
        self.run(self.finish(call.arg(arguments), &id), Ack::Replicas).await
    }

    pub fn finish(&self, call: Call, id: &str) -> Call {
        self.client.finish(call, &self.keys, id, Duration::ZERO, Duration::ZERO)
    }

    pub async fn run<T: FromRedisValue>(&self, call: Call, ack: Ack) -> Result<T, Error> {
        let reply = self.client.insist(call, ack).await;
        reply.map(|(reply, _)| reply).map_err(|error| Error::of_store(&error, self.keys.name()))
    }
}
