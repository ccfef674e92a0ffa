use redis::{Cmd, ToRedisArgs};

use super::Slot;

/// What must hold before a call's reply is believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ack {
    /// The primary answered. A failover may undo what it read or wrote.
    Primary,
    /// Every healthy replica has the call's write. Only for calls that always write.
    Replicas,
    /// Every healthy replica has all that the call saw. `WAIT` covers only real writes made on
    /// its own connection, so one is made between the call and the `WAIT`.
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

/// One command or script, and the slot that it must reach.
pub struct Call {
    pub(super) slot: Slot,
    pub(super) command: Cmd,
    pub(super) script: Option<&'static Script>,
    pub(super) urgent: bool,
}

impl Call {
    /// A command whose first argument is its key.
    pub fn command(name: &str, key: &str) -> Self {
        let mut command = redis::cmd(name);
        command.arg(key);
        Self { slot: Slot::of(key), command, script: None, urgent: false }
    }

    /// A script on one or more keys, all of one slot.
    pub fn script(script: &'static Script, keys: &[&str]) -> Self {
        let mut command = redis::cmd("EVALSHA");
        command.arg(&script.sha).arg(keys.len()).arg(keys);
        Self { slot: Slot::of(keys[0]), command, script: Some(script), urgent: false }
    }

    #[must_use]
    pub fn arg(mut self, value: impl ToRedisArgs) -> Self {
        self.push(value);
        self
    }

    pub fn push(&mut self, value: impl ToRedisArgs) {
        self.command.arg(value);
    }

    /// Sends the call on connections that other work cannot use up.
    #[must_use]
    pub fn urgent(mut self) -> Self {
        self.urgent = true;
        self
    }
}
