//! What the sale needs to check a new primary before it uses it. `sale/recovery` does the checking.

use std::sync::Arc;
use std::time::Duration;

use super::{Durability, Node, Policy, Servers, Slot, Store};

impl Store {
    /// The same Redis, with calls that reach a primary whether or not it has been admitted.
    pub fn before_admission(&self) -> Self {
        let policy = Policy { servers: Servers::Known, patience: Duration::ZERO, ..self.policy };
        Self { policy, ..self.clone() }
    }

    pub fn durability(&self) -> Durability {
        self.policy.durability
    }

    /// Completes when the primaries, or the servers behind their addresses, have changed. It has room for one caller.
    pub async fn until_the_primaries_change(&self) {
        self.watchers.changes.notified().await;
    }

    /// A slot for what is to be stored on this very primary. It is the highest, since resharding moves the lowest first.
    pub fn own_slot_of(&self, node: &Node) -> Option<Slot> {
        let topology = self.topology();
        let index = topology.primaries().iter().position(|primary| std::ptr::eq(Arc::as_ptr(primary), node))?;
        topology.highest_slots_of(index).find(|slot| !node.is_migrating(*slot))
    }
}
