//! Reaching Redis: which primary owns a slot, a pool for each, and what "durable" means.
//!
//! A single Redis is a map of one shard, so nothing above this module tells it from a cluster.

#[cfg(feature = "service")]
mod admitting;
mod call;
mod channel;
mod error;
#[cfg(feature = "service")]
mod fitness;
mod info;
mod node;
mod pipeliner;
mod policy;
mod poll;
mod pool;
mod replicas;
mod round_trip;
mod seeds;
mod sentinel;
mod server;
mod server_id;
mod slot;
mod subscriptions;
mod topology;
mod view;
mod watcher;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use redis::{FromRedisValue, Value};
use tokio::time::{Instant, sleep, timeout};

#[cfg(feature = "service")]
pub use call::Receipt;
pub use call::{Ack, Call, Script};
pub use channel::Listener;
pub use error::StoreError;
pub use node::Node;
#[cfg(feature = "service")]
pub use policy::Servers;
pub use policy::{Durability, Policy, SettingNames};
pub use seeds::{Seeds, Tls};
pub use server_id::ServerId;
pub use slot::Slot;
pub use topology::Topology;

use crate::threads::Threads;
use round_trip::Progress;
use watcher::Watchers;

/// A call that Redis refused without running is sent at most this many times, unless its slot is moving or
/// its server waits to be admitted.
const MAX_ATTEMPTS: u32 = 8;
/// Grows with each attempt, to 280 ms in all: enough to follow a redirect, not to outlast a failover.
const RETRY_PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Store {
    watchers: Arc<Watchers>,
    policy: Policy,
}

impl Store {
    /// Starts looking for Redis on `threads`, and keeps looking for as long as a clone lives.
    pub fn open(seeds: Seeds, policy: Policy, threads: Threads) -> Self {
        Self { watchers: Watchers::start(seeds, policy.names, threads), policy }
    }

    pub fn threads(&self) -> &Threads {
        &self.watchers.threads
    }

    pub fn topology(&self) -> Arc<Topology> {
        self.watchers.topology()
    }

    /// Succeeds while any primary answers, since one dead shard does not stop the others.
    pub fn check_reachable(&self) -> Result<(), StoreError> {
        let topology = self.topology();
        let answering = topology.primaries().iter().filter(|node| node.health().is_ok());
        let usable = answering.map(|node| self.policy.server_to_use(node).map(drop)).reduce(Result::or);
        usable.unwrap_or_else(|| Err(self.watchers.why_no_primary()))
    }

    /// Some primary's clock, in ms.
    #[cfg(feature = "service")]
    pub fn clock(&self) -> Result<i64, StoreError> {
        let topology = self.topology();
        let known =
            topology.primaries().iter().filter_map(|node| node.health_and_clock()).find(|(health, _)| health.is_ok());
        known.map(|(_, clock)| clock(Instant::now())).ok_or_else(|| self.watchers.why_no_primary())
    }

    /// The clock of the primary of `key`, in ms, as the last poll suggests. It lags by that poll's way back.
    #[cfg(feature = "service")]
    pub fn clock_of(&self, key: &str) -> Option<i64> {
        let (health, clock) = self.topology().owner(Slot::of(key))?.health_and_clock()?;
        health.is_ok().then(|| clock(Instant::now()))
    }

    /// Waits until every primary has answered, or for `patience` and then until one has.
    pub async fn wait_until_reachable(&self, patience: Duration) -> Result<(), StoreError> {
        let is_usable = |node: &Arc<Node>| node.health().is_ok() && self.policy.server_to_use(node).is_ok();
        let all_answer = || self.topology().primaries().iter().all(is_usable);
        let polling = async {
            while self.check_reachable().is_err() || !all_answer() {
                sleep(RETRY_PAUSE).await;
            }
        };
        timeout(patience, polling).await.or_else(|_| self.check_reachable())
    }

    /// Whether the primary of `key` has the replicas that it needs to take orders, and will not evict them.
    #[cfg(feature = "service")]
    pub fn check_takes_writes(&self, key: &str) -> Result<(), StoreError> {
        let topology = self.topology();
        let counted = topology.owner(Slot::of(key)).and_then(|node| Some((node, node.health().ok()?)));
        counted.map_or(Ok(()), |(node, healthy)| self.policy.check_takes_writes(node, healthy))
    }

    pub async fn run<T: FromRedisValue>(&self, call: Call, ack: Ack) -> Result<T, StoreError> {
        self.run_all(&[call], ack).await.remove(0)
    }

    /// Runs the calls in one round trip to each primary, and gives each call its own result.
    /// A call that may have been applied is sent again only with [`Ack::Barrier`].
    pub async fn run_all<T: FromRedisValue>(&self, calls: &[Call], ack: Ack) -> Vec<Result<T, StoreError>> {
        if let Err(gone) = self.threads().check_running() {
            return calls.iter().map(|_| Err(StoreError::not_applied(&gone))).collect();
        }
        let (started, mut progress) = (Instant::now(), vec![Progress::Unsent; calls.len()]);
        let (mut attempts, mut has_run) = (vec![0; calls.len()], vec![false; calls.len()]);
        for round in 1.. {
            self.send_pending(calls, ack, &mut progress).await;
            for (index, progress) in progress.iter_mut().enumerate().filter(|(_, progress)| progress.is_pending()) {
                has_run[index] |= matches!(progress, Progress::NeedsBarrier(_));
                attempts[index] += u32::from(!self.is_worth_waiting(&calls[index], progress, started));
                if attempts[index] == MAX_ATTEMPTS || calls[index].is_overdue() {
                    *progress = Progress::Final(progress.clone().into_result());
                }
            }
            if progress.iter().any(|progress| matches!(progress, Progress::Outdated(_))) {
                self.watchers.look_again();
            }
            if !progress.iter().any(Progress::is_pending) {
                break;
            } else if progress.iter().any(|progress| !matches!(progress, Progress::NeedsScript | Progress::Final(_))) {
                sleep(RETRY_PAUSE * round.min(MAX_ATTEMPTS)).await;
            }
        }
        let result = |(progress, has_run): (Progress, bool)| {
            progress.into_result().map_err(|error| if has_run { StoreError::unknown(error) } else { error })
        };
        progress.into_iter().zip(has_run).map(|call| result(call).and_then(parse)).collect()
    }

    fn is_worth_waiting(&self, call: &Call, progress: &Progress, started: Instant) -> bool {
        matches!(progress, Progress::Migrating(_) | Progress::NeedsBarrier(_) | Progress::Unadmitted(_))
            && started.elapsed() < self.policy.patience
            && !self.topology().owner(call.slot).is_some_and(|node| node.is_stuck_migrating(call.slot))
    }

    async fn send_pending(&self, calls: &[Call], ack: Ack, progress: &mut [Progress]) {
        let topology = self.topology();
        let mut by_node: Vec<Vec<(&Call, &mut Progress)>> = topology.primaries().iter().map(|_| Vec::new()).collect();
        for (call, progress) in calls.iter().zip(progress).filter(|(_, progress)| progress.is_pending()) {
            match topology.owner_index(call.slot) {
                Some(owner) => by_node[owner].push((call, progress)),
                None => *progress = Progress::Final(Err(self.watchers.why_no_primary())),
            }
        }
        let busy = topology.primaries().iter().zip(by_node).filter(|(_, calls)| !calls.is_empty());
        join_all(busy.map(|(node, calls)| round_trip::send(self, node, calls, ack))).await;
    }

    /// Returns whether the subscription was made.
    pub async fn subscribe(&self, channel: &str) -> bool {
        let topology = self.topology();
        let Some(node) = topology.owner(Slot::of(channel)) else { return false };
        // In a task of its own, since a waiter listens for less time than a connection may take to open.
        let subscribing = Arc::clone(&node.subscriptions).subscribe(channel.to_owned(), topology.is_cluster());
        matches!(self.threads().run(subscribing).await, Ok(Ok(())))
    }

    /// The `redis` crate cannot leave a sharded channel, so this drops the connection. Other listeners subscribe again.
    #[cfg(feature = "service")]
    pub fn unsubscribe(&self, channel: &str) {
        let topology = self.topology();
        let subscribed = topology.primaries().iter().filter(|node| node.subscriptions.get(channel).is_some());
        subscribed.for_each(|node| node.subscriptions.disconnect());
    }

    /// `None` unless the channel is subscribed to. Messages can be lost, so a listener must also poll.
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
