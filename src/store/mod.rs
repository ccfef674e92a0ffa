//! Reaching Redis: which primary owns a slot, a pool for each, and what "durable" means.
//!
//! A single Redis is a map of one shard, so nothing above this module tells it from a cluster.

mod call;
mod channel;
mod convoy;
mod error;
mod exchange;
mod fitness;
mod node;
mod pool;
mod replicas;
mod seeds;
mod sentinel;
mod slot;
mod subscriptions;
mod threads;
mod topology;
mod view;
mod watcher;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use redis::{FromRedisValue, Value};

pub use call::{Ack, Call, Script};
pub use channel::Listener;
pub use error::StoreError;
pub use node::Node;
pub use seeds::Seeds;
pub use slot::Slot;
pub use threads::{let_callers_catch_up, set_threads_aside, spawn};
pub use topology::Topology;
pub use view::Info;

use exchange::Answer;
use watcher::Watchers;

/// A call that Redis turned away untouched is sent at most this often.
const MAX_ATTEMPTS: u32 = 8;
/// Grows with each attempt, to 280 ms in all: enough for a slot to move, not for a failover.
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// When a write counts as done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// Once every healthy replica has it, so that it survives a failover.
    #[default]
    Replicated,
    /// Once the primary has it. A failover may lose it.
    Primary,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub durability: Durability,
    /// A primary with fewer healthy replicas takes no call with [`Ack::Replicas`].
    pub min_replicas: u32,
}

impl Policy {
    fn check_replicas(self, node: &Node, healthy: u32) -> Result<(), StoreError> {
        let (address, needed) = (node.address(), self.min_replicas);
        if healthy < needed {
            let cause = format!("Redis at {address} has {healthy} healthy replicas, and --min-replicas is {needed}");
            return Err(StoreError::not_applied(cause));
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Store {
    watchers: Arc<Watchers>,
    policy: Policy,
}

impl Store {
    /// Starts looking for Redis, and keeps looking for as long as a clone lives.
    pub fn open(seeds: Seeds, policy: Policy) -> Self {
        Self { watchers: Watchers::start(seeds), policy }
    }

    pub fn topology(&self) -> Arc<Topology> {
        self.watchers.topology()
    }

    /// Passes while any primary answers: one dead shard does not stop the others.
    pub fn check_reachable(&self) -> Result<(), StoreError> {
        if self.topology().primaries().iter().any(|node| node.health().is_ok()) {
            return Ok(());
        }
        Err(self.watchers.why_no_primary())
    }

    /// Waits until every primary has answered, or for `patience` and then until one has.
    pub async fn wait_until_reachable(&self, patience: Duration) -> Result<(), StoreError> {
        let all_answer = || self.topology().primaries().iter().all(|node| node.health().is_ok());
        let polling = async {
            while self.check_reachable().is_err() || !all_answer() {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        };
        tokio::time::timeout(patience, polling).await.or_else(|_| self.check_reachable())
    }

    /// Whether the primary of `key` has the replicas that it needs to take orders.
    pub fn check_replicas(&self, key: &str) -> Result<(), StoreError> {
        let topology = self.topology();
        let counted = topology.owner(Slot::of(key)).and_then(|node| Some((node, node.health().ok()?)));
        counted.map_or(Ok(()), |(node, healthy)| self.policy.check_replicas(node, healthy))
    }

    pub async fn run<T: FromRedisValue>(&self, call: Call, ack: Ack) -> Result<T, StoreError> {
        self.run_all(&[call], ack).await.remove(0)
    }

    /// Runs the calls in one round trip to each primary, and gives each call its own result.
    /// A call that may have been applied is never sent again.
    pub async fn run_all<T: FromRedisValue>(&self, calls: &[Call], ack: Ack) -> Vec<Result<T, StoreError>> {
        let mut answers: Vec<Answer> = calls.iter().map(|_| Answer::Unsent).collect();
        for attempt in 0..MAX_ATTEMPTS {
            if answers.iter().any(Answer::is_misrouted) {
                self.watchers.look_again();
                tokio::time::sleep(RETRY_PAUSE * attempt).await;
            }
            self.send_pending(calls, ack, &mut answers).await;
            if !answers.iter().any(Answer::is_pending) {
                break;
            }
        }
        answers.into_iter().map(|answer| answer.into_result().and_then(parse)).collect()
    }

    async fn send_pending(&self, calls: &[Call], ack: Ack, answers: &mut [Answer]) {
        let topology = self.topology();
        let mut shares: Vec<Vec<(&Call, &mut Answer)>> = topology.primaries().iter().map(|_| Vec::new()).collect();
        for (call, answer) in calls.iter().zip(answers).filter(|(_, answer)| answer.is_pending()) {
            match topology.owner_index(call.slot) {
                Some(owner) => shares[owner].push((call, answer)),
                None => *answer = Answer::Final(Err(self.watchers.why_no_primary())),
            }
        }
        let busy = topology.primaries().iter().zip(shares).filter(|(_, share)| !share.is_empty());
        join_all(busy.map(|(node, share)| exchange::exchange(node, share, ack, self.policy))).await;
    }

    /// Tells whether it succeeded.
    pub async fn subscribe(&self, channel: &str) -> bool {
        let topology = self.topology();
        let Some(node) = topology.owner(Slot::of(channel)) else { return false };
        node.subscriptions.subscribe(channel, topology.is_cluster()).await.is_ok()
    }

    /// On a channel that is subscribed to. Messages can be lost, so a listener also polls.
    pub fn listener(&self, channel: &str) -> Option<Listener> {
        self.topology().owner(Slot::of(channel))?.subscriptions.get(channel)
    }

    /// The command that reaches [`Self::subscribe`], and Redisson's waiters too.
    pub fn publish_command(&self) -> &'static str {
        if self.topology().is_cluster() { "SPUBLISH" } else { "PUBLISH" }
    }
}

fn parse<T: FromRedisValue>(value: Value) -> Result<T, StoreError> {
    T::from_redis_value(value).map_err(|_| StoreError::unknown("Redis sent a reply of an unexpected shape"))
}
