//! What has been lost, which the instances can only suspect. It tells the judge a needed halt from a false one.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::Instant;

use super::network::Connection;
use super::{Kind, World};
use crate::redis::cluster::slot_of;
use crate::redis::reply::{Bytes, Command, Reply};
use crate::trace::{self, demand};

/// An instance gives up on a pipeline after a second.
const PIPELINE_LIFE: Duration = Duration::from_millis(1_100);
/// From a commit to its answer, in fair weather.
const LONGEST_FAIR_WAIT: Duration = Duration::from_millis(50);

/// The smallest number that hashes to each slot.
static TAGS: LazyLock<BTreeMap<u16, u32>> =
    LazyLock::new(|| (0..120_000).rev().map(|tag: u32| (slot_of(tag.to_string().as_bytes()), tag)).collect());

#[derive(Default)]
pub struct Losses {
    /// Redis has come back with less than it had.
    pub has_forgotten: bool,
    /// A commit may have applied that is in no instance's journal.
    pub has_a_gap: bool,
    /// A segment may have some of its keys and lack others.
    pub has_torn_a_segment: bool,
    /// An instance has crashed, with all that it had seen.
    pub has_lost_a_witness: bool,
    /// The contract demands a halt, whatever the instances could have put back.
    pub needs_a_halt: bool,
    /// The run began with its rolls open.
    pub began_admitted: bool,
    /// Redis restarted while the first instances were still starting.
    pub came_before_the_witnesses: bool,
    /// The catalog has lost its record while no instance ran, so there was no product to halt.
    pub has_lost_the_product: bool,
}

impl Losses {
    pub fn note_unanswered(&mut self, connection: &Connection) {
        self.has_a_gap |= connection.committed_at.is_some_and(|at| at.elapsed() < PIPELINE_LIFE);
    }
}

impl World {
    pub fn has_just_committed(&self) -> bool {
        self.connections.values().any(|it| it.committed_at.is_some_and(|at| at.elapsed() < LONGEST_FAIR_WAIT))
    }

    /// Call after each command, before its writes are replicated.
    pub(super) fn watch_for_losses(&mut self, id: usize, command: &Command, reply: &Reply) {
        let server = self.connections[&id].server;
        match (self.kind_of(server, command), reply) {
            (Some(Kind::Commit | Kind::Guess), Reply::Array(words)) if words[0] == Reply::text("done") => {
                let connection = self.connections.get_mut(&id).expect("it is open");
                connection.committed_at = Some(Instant::now());
                self.losses.has_a_gap |= connection.is_closed();
            }
            // Even an alarm that heals stops a healthy sale. It would also hide a write that was acknowledged too soon.
            (Some(Kind::Compare), Reply::Array(words)) if words[2] != Reply::text("") => {
                let is_deposed = self.map.shards.iter().all(|servers| servers[0] != server);
                trace::reached("an objection");
                demand!(self.losses.has_forgotten || is_deposed, "no false alarm", "redis {server} has {reply}");
            }
            (Some(Kind::Replay), Reply::Int(1..)) => trace::reached("commits replayed"),
            _ => {}
        }
    }

    /// As instances that ran before would have left them, so that a run does not begin by waiting for its primaries.
    pub fn open_the_rolls(&mut self) {
        self.losses.began_admitted = true;
        for (shard, servers) in self.map.shards.clone().into_iter().enumerate() {
            let (_, tag) =
                TAGS.iter().rfind(|(slot, _)| self.map.shard_of(**slot) == shard).expect("a shard has a slot");
            let id = self.servers[servers[0]].ids().join("-");
            let words = [&format!("seckill:{{{tag}}}:roll"), "server", &id, "state", "open"].map(Bytes::from);
            for server in servers {
                self.servers[server].keyspace.run("HSET", &words);
                self.servers[server].keyspace.written.clear();
            }
        }
    }
}
