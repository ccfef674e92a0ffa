//! One Redis server: how it answers a command, in whatever state it is.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::cluster::{ClusterMap, address, slot_of};
use super::keyspace::Keyspace;
use super::lua::{Context, Script};
use super::reply::{Bytes, Reply, number};
use crate::trace;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Up,
    Loading,
    Down,
}

#[derive(Default)]
pub struct Server {
    pub id: usize,
    pub state: State,
    pub keyspace: Keyspace,
    pub scripts: BTreeMap<Bytes, Rc<Script>>,
    /// How far its clock is ahead, in ms.
    pub clock_offset: i64,
    pub is_full: bool,
    pub is_replica: bool,
    /// Changes at each restart and change of role.
    pub replication_id: u32,
    /// When it last started, in ms of the run. `None` if that was long before the run.
    pub started_at: Option<u64>,
    /// It says that it has no append-only file.
    pub has_no_log: bool,
    /// `None` outside a cluster.
    pub map: Option<ClusterMap>,
    /// The slot that it is handing over, and to which server.
    pub migrating: Option<(u16, usize)>,
    /// The channels and messages of the last command.
    pub published: Vec<(Bytes, Bytes)>,
}

impl Server {
    /// Of its run, and of its replication.
    pub fn ids(&self) -> [String; 2] {
        [
            format!("{}at{}", self.id, self.started_at.map_or(0, |at| at + 1)),
            format!("{}x{}", self.id, self.replication_id),
        ]
    }

    /// `links` has each linked replica, and whether its sync has ended.
    pub fn info(&self, links: impl Iterator<Item = (usize, bool)>) -> Reply {
        let role = if self.is_replica { "slave" } else { "master" };
        let (loading, clustered) = (u8::from(self.state == State::Loading), u8::from(self.map.is_some()));
        let ([run, id], has_a_log) = (self.ids(), u8::from(!self.has_no_log));
        let uptime = self.started_at.map_or(86_400, |at| trace::elapsed_ms() / 1_000 - at / 1_000);
        let mut text = format!("# Server\r\nrun_id:{run}\r\nuptime_in_seconds:{uptime}\r\naof_enabled:{has_a_log}\r\n");
        text += &format!("loading:{loading}\r\ncluster_enabled:{clustered}\r\nrole:{role}\r\nmaster_replid:{id}\r\n");
        for (index, (replica, is_online)) in links.enumerate() {
            let state = if is_online { "online" } else { "wait_bgsave" };
            text += &format!("slave{index}:ip=10.0.0.{replica},port=6379,state={state}\r\n");
        }
        Reply::Bulk(text.into_bytes())
    }

    /// Any command that needs nothing but this server.
    pub fn run(&mut self, name: &str, arguments: &[Bytes]) -> Reply {
        match (name, arguments) {
            ("CLIENT" | "UNWATCH", _) => Reply::ok(),
            ("HELLO", _) => Reply::Array(Vec::new()),
            ("TIME", _) => self.keyspace.run(name, arguments),
            _ if self.state == State::Loading => Reply::error("LOADING Redis is loading the dataset in memory"),
            ("PING", [message]) => Reply::Bulk(message.clone()),
            ("CLUSTER", _) => Reply::text(self.map.as_ref().expect("a cluster").describe(self.id, self.migrating)),
            ("SCRIPT", [_load, source]) => Reply::Bulk(self.load(source).sha.clone()),
            ("EVAL", [source, rest @ ..]) => {
                let script = self.load(source);
                self.evaluate(Some(script), rest)
            }
            ("EVALSHA", [sha, rest @ ..]) => self.evaluate(self.scripts.get(sha).cloned(), rest),
            _ => self.redirect(&arguments[..1]).unwrap_or_else(|| self.keyspace.run(name, arguments)),
        }
    }

    fn load(&mut self, source: &[u8]) -> Rc<Script> {
        let script = Script::compile(source);
        self.scripts.insert(script.sha.clone(), Rc::clone(&script));
        script
    }

    fn evaluate(&mut self, script: Option<Rc<Script>>, arguments: &[Bytes]) -> Reply {
        let (keys, arguments) = arguments[1..].split_at(number(&arguments[0]).expect("a count of keys"));
        if let Some(redirect) = self.redirect(keys) {
            return redirect;
        }
        let Some(script) = script else { return Reply::error("NOSCRIPT No matching script") };
        if script.may_write && self.is_replica {
            return Reply::error("READONLY Can not run script with write flag on readonly replica");
        }
        if self.is_full && !script.runs_out_of_memory {
            return Reply::error("OOM command not allowed when used memory > 'maxmemory'");
        }
        let mut context = Context { keyspace: std::mem::take(&mut self.keyspace), published: Vec::new() };
        let reply = script.run(&mut context, keys, arguments);
        Context { keyspace: self.keyspace, published: self.published } = context;
        reply
    }

    /// Why a server of a cluster does not serve these keys.
    pub fn redirect(&self, keys: &[Bytes]) -> Option<Reply> {
        let (map, slot) = (self.map.as_ref()?, slot_of(keys.first()?));
        assert!(keys.iter().all(|key| slot_of(key) == slot), "a call's keys are in several slots");
        let owner = map.shards[map.shard_of(slot)][0];
        if owner != self.id {
            return Some(Reply::Error(format!("MOVED {slot} {}", address(owner))));
        }
        let (_, target) = self.migrating.filter(|(migrating, _)| *migrating == slot)?;
        match keys.iter().filter(|key| self.keyspace.item(key).is_some()).count() {
            present if present == keys.len() => None,
            0 => Some(Reply::Error(format!("ASK {slot} {}", address(target)))),
            _ => Some(Reply::error("TRYAGAIN Multiple keys request during rehashing of slot")),
        }
    }
}
