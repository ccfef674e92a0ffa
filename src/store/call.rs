use std::sync::{Arc, OnceLock};

use redis::{Arg, Cmd, ToRedisArgs, Value};
use tokio::time::Instant;

use super::{ServerId, Slot};

/// Of a script's call, so that few need to grow.
const USUAL_WORDS: usize = 32;
const USUAL_BYTES: usize = 1_024;

/// How far a call must have got before its reply is believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ack {
    /// The primary answered. A failover may undo what it read or wrote.
    Primary,
    /// Every healthy replica has the call's write. Only for calls that always write.
    Replicas,
    /// Every healthy replica has all that the call saw. `WAIT` covers only real writes made on
    /// its own connection, so one is made between the call and the `WAIT`. Only for calls that may be repeated.
    Barrier,
}

pub struct Script {
    pub(super) source: String,
    sha: String,
}

impl Script {
    pub fn new(source: impl Into<String>) -> Self {
        let source = source.into();
        let sha = redis::Script::new(&source).get_hash().to_owned();
        Self { source, sha }
    }
}

/// Gets a call's reply even if the replicas do not confirm the call.
pub type Receipt = Arc<OnceLock<Value>>;

/// One command or script, and the slot that it must reach.
pub struct Call {
    pub(super) slot: Slot,
    command: Cmd,
    pub(super) script: Option<&'static Script>,
    pub(super) is_urgent: bool,
    deadline: Option<Instant>,
    /// Which of the command's words is to name the server that it reaches.
    server_at: Option<usize>,
    pub(super) receipt: Option<Receipt>,
}

impl Call {
    /// A command whose first argument is its key.
    #[cfg(feature = "service")]
    pub fn plain(name: &str, key: &str) -> Self {
        let mut command = redis::cmd(name);
        command.arg(key);
        Self::new(key, command, None)
    }

    /// A script on one or more keys, all of one slot.
    pub fn script(script: &'static Script, keys: &[&str]) -> Self {
        let mut command = Cmd::with_capacity(USUAL_WORDS, USUAL_BYTES);
        command.arg("EVALSHA").arg(&script.sha).arg(keys.len()).arg(keys);
        Self::new(keys[0], command, Some(script))
    }

    fn new(key: &str, command: Cmd, script: Option<&'static Script>) -> Self {
        Self { slot: Slot::of(key), command, script, is_urgent: false, deadline: None, server_at: None, receipt: None }
    }

    #[must_use]
    pub fn arg(mut self, value: impl ToRedisArgs) -> Self {
        self.push(value);
        self
    }

    pub fn push(&mut self, value: impl ToRedisArgs) {
        self.command.arg(value);
    }

    /// Adds an argument that is the [`ServerId`] of whichever server the call reaches.
    #[cfg(feature = "service")]
    #[must_use]
    pub fn arg_of_server(self) -> Self {
        let server_at = Some(self.command.args_iter().len());
        Self { server_at, ..self }.arg("")
    }

    #[cfg(feature = "service")]
    #[must_use]
    pub fn with_receipt(self, receipt: &Receipt) -> Self {
        Self { receipt: Some(Arc::clone(receipt)), ..self }
    }

    /// Sends the call on connections that other work cannot use up.
    #[must_use]
    pub fn urgent(mut self) -> Self {
        self.is_urgent = true;
        self
    }

    /// Gives the script one more argument, last: this moment by the server's clock, in ms. A script
    /// that runs after it must write nothing, and reply with the error `LATE`.
    #[must_use]
    pub fn with_deadline(mut self, deadline: Instant) -> Self {
        self.deadline = Some(deadline);
        self
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline < Instant::now())
    }

    pub(super) fn command(&self, server: Option<&ServerId>, server_clock: impl Fn(Instant) -> i64) -> Cmd {
        let mut command = match self.server_at.zip(server) {
            Some((at, server)) => self.with_word(at, server.as_str()),
            None => self.command.clone(),
        };
        command.arg(self.deadline.map(server_clock));
        command
    }

    fn with_word(&self, at: usize, new: &str) -> Cmd {
        let words = || self.command.args_iter().map(|word| if let Arg::Simple(bytes) = word { bytes } else { &[] });
        // With room for a deadline, since growing would copy a whole batch again.
        let mut command = Cmd::with_capacity(words().len() + 1, words().map(<[u8]>::len).sum::<usize>() + 64);
        for (index, word) in words().enumerate() {
            command.arg(if index == at { new.as_bytes() } else { word });
        }
        command
    }
}
