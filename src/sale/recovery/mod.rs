//! When Redis forgets: the instances notice, and put back what it lost or halt the product.
//!
//! | task | runs | does |
//! |---|---|---|
//! | [`roll_call`] | for each primary | Admits a new server once the instances have compared it, and beats each second |
//! | [`comparison`] | twice a second | Witnesses every product once, and then those that are in use on any instance |
//! | [`healing`] | for each product that may have lost writes | Replays the journal, or gives up and halts |
//!
//! [`records`] has what those do to the catalog. `docs/architecture.md` follows a healing through them.

mod comparison;
mod healing;
mod records;
mod roll_call;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use metrics::Counter;
use tokio::task::JoinHandle;

use super::catalog::Catalog;
use super::upkeep::Upkeep;
use crate::store::{Node, Slot, Store};

/// The tasks end when this is dropped.
pub struct Recovery([JoinHandle<()>; 3]);

/// What the tasks share.
#[derive(Clone)]
struct Healer {
    catalog: Arc<Catalog>,
    upkeep: Arc<Upkeep>,
    /// It reaches a primary that all other work still waits for.
    store: Store,
    healings: Counter,
    /// Until then the instance cannot tell what a restart has lost.
    has_seen_every_product: Arc<AtomicBool>,
}

impl Recovery {
    pub fn start(catalog: &Arc<Catalog>, upkeep: &Arc<Upkeep>) -> Self {
        let (store, healings) =
            (catalog.resources.store.before_admission(), metrics::counter!("seckill_healings_total"));
        let healer = Healer {
            catalog: Arc::clone(catalog),
            upkeep: Arc::clone(upkeep),
            store,
            healings,
            has_seen_every_product: Arc::default(),
        };
        let threads = catalog.resources.store.threads();
        Self([
            threads.spawn(roll_call::attend_all(healer.clone())),
            threads.spawn(comparison::keep_witnessing(healer.clone())),
            threads.spawn(healing::heal_suspects(healer)),
        ])
    }
}

impl Drop for Recovery {
    fn drop(&mut self) {
        self.0.iter().for_each(JoinHandle::abort);
    }
}

impl Healer {
    fn is_on(&self, node: &Arc<Node>, key: &str) -> bool {
        self.store.topology().owner(Slot::of(key)).is_some_and(|owner| Arc::ptr_eq(owner, node))
    }
}
