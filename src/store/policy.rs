use std::time::Duration;

use super::{Node, ServerId, StoreError};

/// When a write counts as done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// Once every healthy replica has it, so that it survives a failover.
    #[default]
    Replicated,
    /// Once the primary has it. A failover may lose it.
    Primary,
}

/// Which servers a call may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "service"), expect(dead_code, reason = "the locks use any server"))]
pub enum Servers {
    /// Whichever answers at the primary's address.
    Any,
    /// Only the one that the last poll found there.
    Known,
    /// That one, once it has been checked for lost writes.
    Admitted,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub servers: Servers,
    pub durability: Durability,
    /// A primary with fewer healthy replicas takes no call with [`Ack::Replicas`](super::Ack).
    pub min_replicas: u32,
    /// Nor does a primary that may evict keys which have no expiry.
    pub refuses_eviction: bool,
    /// How long a call waits for its slot to finish moving to another primary, or for its server to be admitted.
    pub patience: Duration,
    pub names: &'static SettingNames,
}

/// What an error calls a setting: a flag for the command's users, and a method for the library's.
#[derive(Debug)]
pub struct SettingNames {
    pub min_replicas: &'static str,
    pub sentinel_master: &'static str,
}

impl Policy {
    pub const fn new(names: &'static SettingNames) -> Self {
        Self {
            servers: Servers::Any,
            durability: Durability::Replicated,
            min_replicas: 0,
            refuses_eviction: false,
            patience: Duration::ZERO,
            names,
        }
    }

    /// The server that a call's connection must lead to, if that matters.
    pub(super) fn server_to_use(self, node: &Node) -> Result<Option<ServerId>, StoreError> {
        if self.servers == Servers::Any {
            return Ok(None);
        }
        let server = node.server().ok_or_else(|| node.not_yet_a_primary())?;
        if self.servers == Servers::Admitted && !node.has_admitted(&server) && !planted!("server-is-not-admitted") {
            let address = node.address();
            return Err(StoreError::not_applied(format!("Redis at {address} is being checked for lost writes")));
        }
        Ok(Some(server))
    }

    pub(super) fn check_takes_writes(self, node: &Node, healthy: u32) -> Result<(), StoreError> {
        let (address, setting, needed) = (node.address(), self.names.min_replicas, self.min_replicas);
        if healthy < needed {
            let cause = format!("Redis at {address} has {healthy} healthy replicas, and {setting} is {needed}");
            return Err(StoreError::not_applied(cause));
        }
        if self.refuses_eviction { node.check_keeps_its_keys() } else { Ok(()) }
    }
}
