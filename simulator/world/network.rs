//! TCP as the instances meet it. A connection keeps its order, and there is none between
//! connections. A request can arrive after its sender has closed the connection.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::World;
use super::aim::{Ambush, Harm};
use crate::dice;
use crate::machine::{Packet, Socket};
use crate::redis::reply::{Bytes, Command, Reply, take_command};
use crate::redis::server::State;
use crate::trace::{self, note};

/// Only a write of orders or of a record has an argument of this many bytes.
const LARGE: usize = 100;
const LONG_WAY: Duration = Duration::from_millis(250);

/// How the network behaves for now. The chances are for each command or reply.
#[derive(Clone, Default)]
pub struct Weather {
    /// Each way, in ms.
    pub most_latency: u64,
    pub late_requests: f64,
    pub late_replies: f64,
    /// In ms. A late message takes up to this long.
    pub most_lateness: u64,
    /// If set, late messages all arrive at this moment, in the order sent.
    pub burst_at: Option<Instant>,
    pub lost_requests: f64,
    pub lost_replies: f64,
    /// If so, the polls get through, and an instance goes on believing that Redis is well.
    pub hits_only_scripts: bool,
    pub ambush: Option<Ambush>,
    /// Until when nothing passes between a machine, or `None` for all of them, and a server.
    pub partitions: BTreeMap<(Option<usize>, usize), Instant>,
}

pub struct Connection {
    pub machine: usize,
    pub server: usize,
    /// `None` once the machine has closed it.
    to_machine: Option<mpsc::UnboundedSender<Bytes>>,
    unparsed: Bytes,
    /// When the last message in each direction arrives.
    requests_due: Instant,
    replies_due: Instant,
    large_request_due: Instant,
    /// Arrived, and not run yet.
    pub inbox: VecDeque<Command>,
    /// The number of its last real write, which is what its `WAIT` waits for.
    pub last_write: usize,
    /// How many replicas a blocked `WAIT` needs, and that call's number.
    pub waiting: Option<(usize, usize)>,
    pub channels: BTreeSet<Bytes>,
    /// When a commit last applied on it.
    pub committed_at: Option<Instant>,
}

impl Connection {
    pub fn is_closed(&self) -> bool {
        self.to_machine.is_none()
    }

    fn is_mid_pipeline(&self) -> bool {
        self.waiting.is_some() || self.requests_due.max(self.replies_due) >= Instant::now()
    }
}

impl World {
    pub(super) fn carry(&mut self, packet: Packet) {
        match packet {
            Packet::Connect { machine, server, socket } => {
                let due = self.arrival(machine, server, 0.0, "");
                self.at(due, move |world| world.accept(machine, server, socket));
            }
            Packet::Data { connection: id, bytes } => {
                trace::digest((id, &bytes));
                let Some(connection) = self.connections.get_mut(&id) else { return };
                connection.unparsed.extend(bytes);
                let commands: Vec<Command> = std::iter::from_fn(|| take_command(&mut connection.unparsed)).collect();
                let _all_sent = commands.into_iter().all(|command| self.send_request(id, command));
            }
            Packet::Close { connection } => self.hang_up(connection),
            Packet::Nudge => {}
        }
    }

    fn accept(&mut self, machine: usize, server: usize, socket: oneshot::Sender<Socket>) {
        if self.servers[server].state == State::Down {
            return;
        }
        let (id, (to_machine, incoming), now) = (self.next_serial(), mpsc::unbounded_channel(), Instant::now());
        let (unparsed, inbox, last_write, waiting, channels) = Default::default();
        let (to_machine, requests_due, replies_due) = (Some(to_machine), now, now);
        let connection = Connection {
            machine,
            server,
            to_machine,
            unparsed,
            requests_due,
            replies_due,
            large_request_due: now,
            inbox,
            last_write,
            waiting,
            channels,
            committed_at: None,
        };
        self.connections.insert(id, connection);
        let _gave_up =
            socket.send(Socket { connection: id, network: self.network.clone(), incoming, unread: Vec::new() });
    }

    /// False if the connection has broken, so that what follows this command is lost.
    fn send_request(&mut self, id: usize, command: Command) -> bool {
        let Connection { machine, server, .. } = self.connections[&id];
        let exposure = self.exposure(&command);
        if dice::chance(exposure * self.weather.lost_requests) {
            trace::fault("lost request");
            note!("machine {machine} loses a request to redis {server}, and its connection");
            self.hang_up(id);
            return false;
        }
        let arrival = self.arrival(machine, server, exposure * self.weather.late_requests, "late request");
        let (harm, delay) = self.ambush(server, &command, &[Harm::LateRequest, Harm::CutOffRequest]).unzip();
        let head_start = Duration::from_millis(self.trip(machine, server, &command).into());
        let arrival = arrival + delay.unwrap_or_default() + head_start;
        let connection = self.connections.get_mut(&id).expect("it is open");
        connection.requests_due = connection.requests_due.max(arrival);
        let (due, sent_at) = (connection.requests_due, Instant::now());
        if command[0] == b"EVALSHA" && command.iter().any(|argument| argument.len() > LARGE) {
            connection.large_request_due = due;
        }
        self.at(due, move |world| {
            let Some(connection) = world.connections.get_mut(&id) else { return };
            if sent_at.elapsed() > Duration::from_millis(50) && command[0].starts_with(b"EVAL") {
                let is_closed = connection.is_closed();
                note!(
                    "the next request is {:?} old{}",
                    sent_at.elapsed(),
                    if is_closed { ", and given up on" } else { "" }
                );
                is_closed.then(|| trace::fault("request delivered after its connection closed"));
            }
            connection.inbox.push_back(command);
            world.serve(id);
        });
        if harm == Some(Harm::CutOffRequest) {
            note!("machine {machine} loses its connection to redis {server}, with a request still on its way");
            self.hang_up(id);
        }
        harm != Some(Harm::CutOffRequest)
    }

    pub(super) fn send_reply(&mut self, id: usize, command: &[Bytes], reply: &Reply) {
        let Some(&Connection { machine, server, to_machine: Some(_), .. }) = self.connections.get(&id) else { return };
        let exposure = self.exposure(command);
        if dice::chance(exposure * self.weather.lost_replies) {
            trace::fault("lost reply");
            note!("machine {machine} loses a reply from redis {server}, and its connection");
            self.losses.note_unanswered(&self.connections[&id]);
            return self.hang_up(id);
        }
        let arrival = self.arrival(machine, server, exposure * self.weather.late_replies, "late reply");
        let arrival =
            arrival + self.ambush(server, command, &[Harm::LateReply]).map_or(Duration::ZERO, |(_, delay)| delay);
        let connection = self.connections.get_mut(&id).expect("it is open");
        connection.replies_due = connection.replies_due.max(arrival);
        let (due, to_machine, mut bytes) = (connection.replies_due, connection.to_machine.clone(), Vec::new());
        reply.encode(&mut bytes);
        trace::digest((id, &bytes));
        self.at(due, move |_| drop(to_machine.map(|to_machine| to_machine.send(bytes))));
    }

    fn exposure(&self, command: &[Bytes]) -> f64 {
        let name = command.first().map_or(&[][..], Vec::as_slice);
        match (name.starts_with(b"EVAL") || name == b"WAIT", self.weather.hits_only_scripts) {
            (true, _) => 1.0,
            (false, false) => 0.2,
            (false, true) => 0.0,
        }
    }

    fn arrival(&self, machine: usize, server: usize, chance_of_lateness: f64, fault: &str) -> Instant {
        let weather = &self.weather;
        let mut arrival = Instant::now() + dice::ms(0..=weather.most_latency);
        if dice::chance(chance_of_lateness) {
            trace::fault(fault);
            arrival = weather.burst_at.unwrap_or(arrival + dice::ms(0..=weather.most_lateness));
        }
        let partitions = [Some(machine), None].map(|side| weather.partitions.get(&(side, server)).copied());
        partitions.into_iter().flatten().fold(arrival, Instant::max)
    }

    /// The machine's end closes now, and the server's once what was sent has arrived.
    fn hang_up(&mut self, id: usize) {
        let Some(connection) = self.connections.get_mut(&id).filter(|connection| connection.to_machine.is_some())
        else {
            return;
        };
        connection.to_machine = None;
        connection.is_mid_pipeline().then(|| self.losses.note_unanswered(connection));
        let due = connection.requests_due;
        self.at(due, move |world| drop(world.connections.remove(&id)));
    }

    pub fn hang_up_machine(&mut self, machine: usize) {
        let own = self.connections.iter().filter(|(_, connection)| connection.machine == machine);
        own.map(|(id, _)| *id).collect::<Vec<_>>().into_iter().for_each(|id| self.hang_up(id));
    }

    pub fn close_connections_of(&mut self, server: usize) {
        for (_, connection) in self.connections.extract_if(.., |_, connection| connection.server == server) {
            connection.is_mid_pipeline().then(|| self.losses.note_unanswered(&connection));
        }
    }

    pub fn holds_back_a_large_request(&self) -> bool {
        self.connections.values().any(|connection| connection.large_request_due > Instant::now() + LONG_WAY)
    }

    /// When the last message that is now on its way arrives.
    pub fn last_arrival(&self) -> Instant {
        self.connections.values().map(|connection| connection.requests_due).fold(Instant::now(), Instant::max)
    }
}
