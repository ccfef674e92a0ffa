//! Everything outside the instances: the network and the Redis servers, moved by one schedule of events.

mod aim;
mod history;
mod losses;
mod network;
mod replication;
mod session;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

pub use aim::{Ambush, Harm, Kind};
pub use network::Weather;
pub use replication::Link;

use crate::machine::Packet;
use crate::redis::cluster::ClusterMap;
use crate::redis::server::Server;
use crate::{dice, trace};
use network::Connection;

/// What Redis's clock shows at the start of a run, in ms: 2027-01-15.
pub const EPOCH: i64 = 1_800_000_000_000;

pub type SharedWorld = Rc<RefCell<World>>;
type Event = Box<dyn FnOnce(&mut World)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deployment {
    Single,
    Replicated,
    Cluster,
    /// Three servers that know nothing of each other, for Redlock.
    Independent,
}

pub struct World {
    pub deployment: Deployment,
    pub servers: Vec<Server>,
    /// The truth. In a cluster, each server has a copy that may be out of date.
    pub map: ClusterMap,
    /// For each server, how it follows its primary. `None` for a primary, and while there is no link.
    pub links: Vec<Option<Link>>,
    pub weather: Weather,
    pub tripwires: Vec<aim::Tripwire>,
    pub losses: losses::Losses,
    history: history::History,
    pub network: mpsc::UnboundedSender<Packet>,
    connections: BTreeMap<usize, Connection>,
    /// By when each is due, and then in the order that they were scheduled.
    events: BTreeMap<(Instant, usize), Event>,
    /// Numbers events, connections, links and writes.
    serial: usize,
}

impl World {
    /// Starts the servers, and the task that moves the world.
    pub fn start(deployment: Deployment) -> SharedWorld {
        let (shards, replicas) = match deployment {
            Deployment::Single => (1, 0),
            Deployment::Replicated => (1, dice::pick(&[1, 1, 2])),
            Deployment::Cluster => dice::pick(&[(2, 1), (2, 1), (2, 2), (3, 1)]),
            Deployment::Independent => (3, 0),
        };
        let members = |shard: usize| (0..=replicas).map(|index| shard + index * shards).collect();
        let (epochs, shards_members) = ((1..=shards as u64).collect(), (0..shards).map(members).collect());
        let map = ClusterMap { shards: shards_members, epochs, ..ClusterMap::default() };
        let own_map = (deployment == Deployment::Cluster).then(|| map.clone());
        let server = |id| Server { id, is_replica: id >= shards, map: own_map.clone(), ..Server::default() };
        let servers: Vec<Server> = (0..shards * (replicas + 1)).map(server).collect();
        let links = servers.iter().map(|server| server.is_replica.then(|| Link::from_the_start(server.id % shards)));

        let (network, packets) = mpsc::unbounded_channel();
        let (links, (weather, connections, events, serial)) = (links.collect(), Default::default());
        let world = Rc::new(RefCell::new(Self {
            deployment,
            servers,
            map,
            links,
            tripwires: Vec::new(),
            losses: losses::Losses::default(),
            history: history::History::default(),
            weather,
            network,
            connections,
            events,
            serial,
        }));
        tokio::task::spawn_local(run(Rc::clone(&world), packets));
        world
    }

    pub fn after(&mut self, delay: Duration, event: impl FnOnce(&mut Self) + 'static) {
        self.at(Instant::now() + delay, event);
        let _run_is_over = self.network.send(Packet::Nudge);
    }

    fn at(&mut self, due: Instant, event: impl FnOnce(&mut Self) + 'static) {
        let serial = self.next_serial();
        self.events.insert((due, serial), Box::new(event));
    }

    fn next_serial(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    /// A server's clock, in ms.
    pub fn clock(&self, server: usize) -> i64 {
        EPOCH + trace::elapsed_ms() as i64 + self.servers[server].clock_offset
    }

    /// Tells the servers of a cluster what the map now is. Each hears within `delay`.
    pub fn gossip(&mut self, hearers: impl IntoIterator<Item = usize>, delay: u64) {
        for server in hearers.into_iter().filter(|_| self.deployment == Deployment::Cluster).collect::<Vec<_>>() {
            self.after(dice::ms(0..=delay), move |world| {
                // A deposed primary hears only when it steps down.
                let is_deposed = !world.servers[server].is_replica && world.map.shards.iter().all(|it| it[0] != server);
                if !is_deposed {
                    world.servers[server].map = Some(world.map.clone());
                }
            });
        }
    }
}

async fn run(world: SharedWorld, mut packets: mpsc::UnboundedReceiver<Packet>) {
    loop {
        let next_event = world.borrow().events.first_key_value().map(|((due, _), _)| *due);
        let packet = match next_event {
            Some(due) if due <= Instant::now() => None,
            Some(due) => timeout_at(due, packets.recv()).await.ok().flatten(),
            None => packets.recv().await,
        };
        let world = &mut *world.borrow_mut();
        match packet {
            Some(packet) => world.carry(packet),
            None => world.events.pop_first().into_iter().for_each(|(_, event)| event(world)),
        }
    }
}
