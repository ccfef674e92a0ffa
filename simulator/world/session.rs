//! A server at work on one connection: the commands that involve other connections or other servers.

use std::time::Duration;

use tokio::time::Instant;

use super::World;
use crate::redis::cluster::slot_of;
use crate::redis::reply::{Bytes, Command, Reply, number};
use crate::trace::{self, note};

impl World {
    /// Runs what has arrived on a connection, up to a `WAIT` that must block.
    pub(super) fn serve(&mut self, id: usize) {
        while let Some(connection) = self.connections.get_mut(&id).filter(|connection| connection.waiting.is_none()) {
            let Some(command) = connection.inbox.pop_front() else { return };
            if let Some(reply) = self.run(id, &command) {
                self.send_reply(id, &command, &reply);
            }
        }
    }

    fn run(&mut self, id: usize, command: &Command) -> Option<Reply> {
        let (server, name) = (self.connections[&id].server, String::from_utf8_lossy(&command[0]));
        self.servers[server].keyspace.now = self.clock(server);
        Some(match (&*name, &command[1..]) {
            ("INFO", _) => {
                self.servers[server].info(self.links_of(server).map(|(replica, link)| (replica, link.is_online())))
            }
            ("WAIT", _) if self.servers[server].is_replica => {
                Reply::error("ERR WAIT cannot be used with replica instances")
            }
            ("WAIT", [needed, timeout]) => {
                let (needed, timeout) = (number(needed)?, Duration::from_millis(number(timeout)?));
                return self.wait(id, needed, timeout);
            }
            ("SUBSCRIBE" | "SSUBSCRIBE" | "UNSUBSCRIBE", [channel]) => self.subscribe(id, &name, channel),
            (_, arguments) => {
                let reply = self.servers[server].run(&name, arguments);
                self.record(id, command, &reply);
                self.note_new_events(server);
                self.watch_for_losses(id, command, &reply);
                if let Some(write) = self.replicate(server) {
                    self.connections.get_mut(&id)?.last_write = write;
                }
                for (channel, message) in std::mem::take(&mut self.servers[server].published) {
                    self.publish(server, &channel, message);
                }
                reply
            }
        })
    }

    fn wait(&mut self, id: usize, needed: usize, timeout: Duration) -> Option<Reply> {
        let (confirmed, call) = (self.confirmations(id), self.next_serial());
        if confirmed >= needed {
            return Some(Reply::count(confirmed));
        }
        self.connections.get_mut(&id)?.waiting = Some((needed, call));
        self.at(Instant::now() + timeout, move |world| {
            if world.connections.get(&id).is_some_and(|connection| connection.waiting == Some((needed, call))) {
                trace::reached("WAIT fell short");
                note!("redis {} times out a WAIT for {needed}", world.connections[&id].server);
                world.end_wait(id);
            }
        });
        None
    }

    pub(super) fn end_satisfied_waits(&mut self) {
        let blocked = self.connections.iter().filter_map(|(id, connection)| Some((*id, connection.waiting?.0)));
        let satisfied: Vec<usize> =
            blocked.filter(|(id, needed)| self.confirmations(*id) >= *needed).map(|it| it.0).collect();
        satisfied.into_iter().for_each(|id| self.end_wait(id));
    }

    fn end_wait(&mut self, id: usize) {
        let reply = Reply::count(self.confirmations(id));
        self.connections.get_mut(&id).expect("it is open").waiting = None;
        self.send_reply(id, &[b"WAIT".into()], &reply);
        self.serve(id);
    }

    fn confirmations(&self, id: usize) -> usize {
        let connection = &self.connections[&id];
        self.links_of(connection.server).filter(|(_, link)| link.has_confirmed(connection.last_write)).count()
    }

    fn subscribe(&mut self, id: usize, name: &str, channel: &Bytes) -> Reply {
        let connection = self.connections.get_mut(&id).expect("it is open");
        let map = self.servers[connection.server].map.as_ref();
        if map.is_some_and(|map| !map.shards[map.shard_of(slot_of(channel))].contains(&connection.server)) {
            return Reply::error("MOVED 0 elsewhere:0");
        }
        match name {
            "UNSUBSCRIBE" => connection.channels.remove(channel),
            _ => connection.channels.insert(channel.clone()),
        };
        Reply::Push(vec![Reply::text(name.to_lowercase()), Reply::Bulk(channel.clone()), Reply::Int(1)])
    }

    fn publish(&mut self, server: usize, channel: &Bytes, message: Bytes) {
        let kind = if self.servers[server].map.is_some() { "smessage" } else { "message" };
        let push = Reply::Push(vec![Reply::text(kind), Reply::Bulk(channel.clone()), Reply::Bulk(message)]);
        let hearers = self.connections.iter().filter(|(_, it)| it.server == server && it.channels.contains(channel));
        for id in hearers.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.send_reply(id, &[], &push);
        }
    }

    /// Puts a script's call in the trace, and counts the rare ways in which it ended.
    fn record(&self, id: usize, command: &Command, reply: &Reply) {
        if !command[0].starts_with(b"EVAL") {
            return;
        }
        let (machine, server) = (self.connections[&id].machine, &self.servers[self.connections[&id].server]);
        let title = server.scripts.get(&command[1]).map_or("", |script| &script.title);
        match reply {
            Reply::Error(text) if text.contains("@user_script") => {
                trace::violate("no torn write", format!("{title}: {text}"))
            }
            Reply::Error(text) => trace::reached(&format!("Redis said {}", text.split(' ').next().unwrap_or_default())),
            Reply::Bulk(word) if word == b"lost" => trace::reached("release lost"),
            Reply::Array(words) if title.starts_with("release_with") && words.len() == 1 => {
                trace::reached(&format!("commit {}", words[0]));
            }
            Reply::Array(words) if title.starts_with("unless_taken") => trace::reached(&format!("guess {}", words[0])),
            _ => {}
        }
        if command[0] == b"EVALSHA" {
            let key = || command[3].escape_ascii().to_string();
            note!(
                "machine {machine} -> redis {}  {}  {title} => {reply}",
                server.id,
                key().rsplit('}').next().unwrap_or_default()
            );
        }
    }
}
