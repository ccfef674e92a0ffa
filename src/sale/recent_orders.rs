//! The orders that this instance has lately answered with.
//!
//! A payment or a retry usually comes soon after its purchase. If the order is remembered, its batch can be guessed
//! without a read. Nothing is answered from here, since the commit checks that the order is still as remembered.

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::ledger::{Order, OrderId};

/// Up to twice this many are kept, in about 10 MiB.
const GENERATION: usize = 14_000;

#[derive(Default)]
pub struct RecentOrders(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    newer: HashMap<OrderId, Order>,
    older: HashMap<OrderId, Order>,
}

impl RecentOrders {
    pub fn get(&self, id: OrderId) -> Option<Order> {
        let Generations { newer, older } = &*self.0.lock();
        newer.get(&id).or_else(|| older.get(&id)).cloned()
    }

    pub fn keep<'a>(&self, orders: impl Iterator<Item = (OrderId, &'a Order)>) {
        let Generations { newer, older } = &mut *self.0.lock();
        for (id, order) in orders {
            if newer.len() == GENERATION {
                std::mem::swap(newer, older);
                newer.clear();
            }
            newer.insert(id, order.clone());
        }
    }
}
