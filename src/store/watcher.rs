//! Keeps the topology fresh. Each seed and primary is polled by a task of its own, so a frozen
//! one delays no news of the others.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::poll::Poller;
use super::sentinel::{Opinions, Sentinel};
use super::server::Server;
use super::view::{Layout, Shard, View};
use super::{Node, Seeds, SettingNames, Slot, StoreError, Topology};
use crate::threads::Threads;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Short, since a Sentinel itself takes up to a second to notice that the replica it promoted is a primary.
const SENTINEL_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Watchers {
    pub threads: Threads,
    /// Told when the topology changes, or the server behind an address.
    pub changes: Notify,
    seeds: Seeds,
    names: &'static SettingNames,
    topology: ArcSwap<Topology>,
    watched: Mutex<BTreeMap<String, Watched>>,
    opinions: Mutex<Opinions>,
    look_again: Arc<Notify>,
}

struct Watched {
    node: Arc<Node>,
    is_seed: bool,
    /// `None` while the server does not answer.
    layout: Option<Layout>,
}

impl Watchers {
    pub fn start(seeds: Seeds, names: &'static SettingNames, threads: Threads) -> Arc<Self> {
        let topology = ArcSwap::from_pointee(Topology::new(&[], false));
        let (changes, watched, opinions, look_again) = Default::default();
        let watchers = Arc::new(Self { threads, changes, seeds, names, topology, watched, opinions, look_again });
        let servers = watchers.seeds.servers(&watchers.threads);
        if let Some(master) = &watchers.seeds.sentinel_master {
            watchers.opinions.lock().0 = vec![None; servers.len()];
            for (index, server) in servers.iter().enumerate() {
                let polling = poll_sentinel(Arc::downgrade(&watchers), index, Sentinel::new(server), master.clone());
                watchers.threads.spawn(polling);
            }
        } else {
            servers.iter().for_each(|server| watchers.watch(&mut watchers.watched.lock(), server).is_seed = true);
        }
        watchers
    }

    pub fn topology(&self) -> Arc<Topology> {
        self.topology.load_full()
    }

    pub fn look_again(&self) {
        self.look_again.notify_waiters();
    }

    pub fn why_no_primary(&self) -> StoreError {
        let all = self.watched.lock();
        let failure =
            all.values().filter(|watched| watched.layout.is_none()).find_map(|silent| silent.node.health().err());
        failure.or_else(|| self.opinions.lock().failure()).unwrap_or_else(|| {
            let cause = "the Redis URLs lead neither to a cluster with slots nor to exactly one primary";
            StoreError::not_applied(format!("{cause}; Sentinels need {}", self.names.sentinel_master))
        })
    }

    fn watch<'a>(self: &Arc<Self>, all: &'a mut BTreeMap<String, Watched>, server: &Server) -> &'a mut Watched {
        all.entry(server.address()).or_insert_with(|| {
            let node = Arc::new(Node::new(server));
            self.threads.spawn(poll(Arc::downgrade(self), Arc::clone(&node), Arc::clone(&self.look_again)));
            Watched { node, is_seed: false, layout: None }
        })
    }

    fn has_no_primary_but(&self, node: &Arc<Node>) -> bool {
        self.topology().primaries().iter().all(|primary| Arc::ptr_eq(primary, node))
    }

    /// Takes in a poll's result. Returns whether the node is still of interest.
    fn report(self: &Arc<Self>, node: &Arc<Node>, layout: Option<Layout>) -> bool {
        let mut all = self.watched.lock();
        let Some(watched) = all.get_mut(node.address()).filter(|watched| Arc::ptr_eq(&watched.node, node)) else {
            return false;
        };
        if watched.layout != layout {
            watched.layout = layout;
            // With no server answering, the last map is the best guess of where Redis will return.
            if all.values().any(|watched| watched.layout.is_some()) {
                self.redraw(&mut all);
            }
        }
        true
    }

    fn redraw(self: &Arc<Self>, all: &mut BTreeMap<String, Watched>) {
        let mut shards: Vec<Shard> = Vec::new();
        let mut singles: Vec<Arc<Node>> = Vec::new();
        for watched in all.values() {
            match &watched.layout {
                Some(Layout::Cluster(seen)) => shards.extend_from_slice(seen),
                Some(Layout::Single { is_primary: true }) => singles.push(Arc::clone(&watched.node)),
                _ => {}
            }
        }
        if self.seeds.sentinel_master.is_some() {
            let Some((host, port)) = self.opinions.lock().primary().cloned() else { return };
            singles = vec![Arc::clone(&self.watch(all, &self.seeds.sibling(&host, port, &self.threads)).node)];
        }
        shards.sort_by_key(|shard| shard.epoch);
        shards.dedup();
        let topology = if let [single] = singles.as_slice() {
            Topology::new(&[(Arc::clone(single), &[0..=Slot::COUNT as u16 - 1])], false)
        } else {
            let mut node_of = |shard: &Shard| {
                Arc::clone(&self.watch(all, &self.seeds.sibling(&shard.host, shard.port, &self.threads)).node)
            };
            let shards: Vec<_> = shards.iter().map(|shard| (node_of(shard), shard.slots.as_slice())).collect();
            Topology::new(&shards, true)
        };
        let serves = |node: &Arc<Node>| topology.primaries().iter().any(|primary| Arc::ptr_eq(primary, node));
        all.retain(|_, watched| watched.is_seed || serves(&watched.node));
        self.topology.store(Arc::new(topology));
        self.changes.notify_one();
    }
}

async fn poll(watchers: Weak<Watchers>, node: Arc<Node>, look_again: Arc<Notify>) {
    let mut poller = Poller::default();
    loop {
        let mut view = poller.look(&node).await;
        let Some(watchers) = watchers.upgrade() else { return };
        if let (Some(_), Ok(View { replicas: Some(seen), .. })) = (&watchers.seeds.sentinel_master, &mut view) {
            watchers.opinions.lock().judge_replicas(node.address(), seen);
        }
        let server_before = node.server();
        node.set_status(poller.status(node.address(), &view));
        if node.server() != server_before {
            watchers.changes.notify_one();
        }
        // The address of a managed Redis may move to the new primary long after the old one was demoted.
        if matches!(view, Ok(View { replicas: None, .. })) && watchers.has_no_primary_but(&node) {
            node.disconnect();
        }
        if !watchers.report(&node, view.ok().map(|view| view.layout)) {
            return;
        }
        drop(watchers);
        let _ = tokio::time::timeout(POLL_INTERVAL, look_again.notified()).await;
    }
}

async fn poll_sentinel(watchers: Weak<Watchers>, index: usize, mut sentinel: Sentinel, master: String) {
    loop {
        let opinion = sentinel.opinion(&master).await;
        let Some(watchers) = watchers.upgrade() else { return };
        let before = watchers.opinions.lock().0[index].replace(opinion.clone());
        if let (Err(error), None | Some(Ok(_))) = (&opinion, &before) {
            tracing::warn!("{error}");
        }
        if opinion.ok() != before.and_then(Result::ok) {
            watchers.redraw(&mut watchers.watched.lock());
            watchers.look_again();
        }
        drop(watchers);
        tokio::time::sleep(SENTINEL_POLL_INTERVAL).await;
    }
}
