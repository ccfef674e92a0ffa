use std::time::Duration;

use super::{Node, StoreError};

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

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub durability: Durability,
    /// A primary with fewer healthy replicas takes no call with [`Ack::Replicas`](super::Ack).
    pub min_replicas: u32,
    /// Nor does a primary that may evict keys which have no expiry.
    pub refuses_eviction: bool,
    /// How long a call waits for its slot to finish moving to another primary.
    pub migration_patience: Duration,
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
            durability: Durability::Replicated,
            min_replicas: 0,
            refuses_eviction: false,
            migration_patience: Duration::ZERO,
            names,
        }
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
