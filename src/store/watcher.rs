//! Keeps the topology fresh. Each seed and primary is polled by a task of its own, so a frozen
//! one delays no news of the others.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use redis::ConnectionInfo;
use tokio::sync::Notify;

use super::replicas::{Marks, ReplicaCount};
use super::sentinel::{Opinions, Sentinel};
use super::view::{Claim, Layout, View};
use super::{Node, Seeds, Slot, StoreError, Topology};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A Sentinel can take most of a second to notice its own promotion, which leaves little to add.
const SENTINEL_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Watchers {
    seeds: Seeds,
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
    pub fn start(seeds: Seeds) -> Arc<Self> {
        let topology = ArcSwap::from_pointee(Topology::new(&[], false));
        let (watched, opinions, look_again) = Default::default();
        let watchers = Arc::new(Self { seeds, topology, watched, opinions, look_again });
        let servers = watchers.seeds.servers();
        if let Some(master) = &watchers.seeds.sentinel_master {
            watchers.opinions.lock().0 = vec![None; servers.len()];
            for (index, server) in servers.iter().enumerate() {
                super::spawn(poll_sentinel(Arc::downgrade(&watchers), index, Sentinel::new(server), master.clone()));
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
            StoreError::not_applied("the Redis URLs lead neither to a cluster with slots nor to exactly one primary; Sentinels need --sentinel-master")
        })
    }

    fn watch<'a>(self: &Arc<Self>, all: &'a mut BTreeMap<String, Watched>, server: &ConnectionInfo) -> &'a mut Watched {
        all.entry(server.addr().to_string()).or_insert_with(|| {
            let node = Arc::new(Node::new(server));
            super::spawn(poll(Arc::downgrade(self), Arc::clone(&node), Arc::clone(&self.look_again)));
            Watched { node, is_seed: false, layout: None }
        })
    }

    /// Puts the Sentinels' word in a primary's view, where they have it.
    fn add_marks(&self, node: &Node, view: &mut View) {
        if let (Some(_), Some(replicas)) = (&self.seeds.sentinel_master, &mut view.replicas) {
            let not_failed = self.opinions.lock().not_failed(node.address(), &replicas.linked);
            replicas.marks = not_failed.map_or(Marks::Unheard, Marks::NotFailed);
        }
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
        let mut claims: Vec<Claim> = Vec::new();
        let mut singles: Vec<Arc<Node>> = Vec::new();
        for watched in all.values() {
            match &watched.layout {
                Some(Layout::Cluster(seen)) => claims.extend_from_slice(seen),
                Some(Layout::Single { is_primary: true }) => singles.push(Arc::clone(&watched.node)),
                _ => {}
            }
        }
        if self.seeds.sentinel_master.is_some() {
            let Some((host, port)) = self.opinions.lock().primary().cloned() else { return };
            singles = vec![Arc::clone(&self.watch(all, &self.seeds.sibling(&host, port)).node)];
        }
        claims.sort_by_key(|claim| claim.epoch);
        claims.dedup();
        let topology = if let [single] = singles.as_slice() {
            Topology::new(&[(Arc::clone(single), &[0..=Slot::COUNT as u16 - 1])], false)
        } else {
            let mut node_of =
                |claim: &Claim| Arc::clone(&self.watch(all, &self.seeds.sibling(&claim.host, claim.port)).node);
            let claims: Vec<_> = claims.iter().map(|claim| (node_of(claim), claim.slots.as_slice())).collect();
            Topology::new(&claims, true)
        };
        let serves = |node: &Arc<Node>| topology.primaries().iter().any(|primary| Arc::ptr_eq(primary, node));
        all.retain(|_, watched| watched.is_seed || serves(&watched.node));
        self.topology.store(Arc::new(topology));
    }
}

async fn poll(watchers: Weak<Watchers>, node: Arc<Node>, look_again: Arc<Notify>) {
    let mut count = ReplicaCount::default();
    let mut was_down = false;
    loop {
        let mut view = match View::of(&node).await {
            // One cut connection is no outage.
            Err(StoreError::Unknown(_)) if !was_down => View::of(&node).await,
            view => view,
        };
        let Some(watchers) = watchers.upgrade() else { return };
        match &view {
            Ok(_) if was_down => tracing::info!(node = node.address(), "Redis answers again"),
            Err(error) if !was_down => tracing::warn!("{error}"),
            _ => {}
        }
        was_down = view.is_err();
        view.iter_mut().for_each(|view| watchers.add_marks(&node, view));
        node.set_health(match &view {
            Ok(View { replicas: Some(seen), .. }) => Some(Ok(count.observe(seen, Instant::now()))),
            Ok(View { replicas: None, .. }) => {
                // Should this replica be promoted, it takes no call until its own count is known.
                count = ReplicaCount::default();
                None
            }
            Err(error) => Some(Err(StoreError::not_applied(error))),
        });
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
        }
        drop(watchers);
        tokio::time::sleep(SENTINEL_POLL_INTERVAL).await;
    }
}
