//! Finding orders for many callers at once. A crowd of retries then costs Redis a few reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::stored::Stored;
use crate::ledger::{Order, OrderKey, UserId};
use crate::sale::error::SaleError;
use crate::sale::resources::Resources;
use crate::sale::shared_reads::{self, Reader, SharedReads};

pub struct LookUps {
    stored: Arc<Stored>,
    by_key: SharedReads<OrderKey, Option<Order>>,
    /// A queue of their own, so that a refused crowd does not keep a change from its order.
    peeks: SharedReads<Peek, Option<Order>>,
    by_user: SharedReads<UserId, Vec<Order>>,
}

struct Peek(OrderKey);

impl LookUps {
    pub fn new(stored: &Arc<Stored>, resources: &Arc<Resources>) -> Self {
        let (by_key, peeks, by_user) =
            (SharedReads::new(resources), SharedReads::new(resources), SharedReads::new(resources));
        Self { stored: Arc::clone(stored), by_key, peeks, by_user }
    }

    /// Through the barrier.
    pub async fn order(self: &Arc<Self>, key: OrderKey) -> Result<Option<Order>, SaleError> {
        shared_reads::ask(self, key).await
    }

    /// Without the barrier, so the answer is not to be reported. `None` too if the segment is missing.
    pub async fn peek_at(self: &Arc<Self>, key: OrderKey) -> Result<Option<Order>, SaleError> {
        shared_reads::ask(self, Peek(key)).await
    }

    /// A user's newest orders, through the barrier.
    pub async fn orders_of(self: &Arc<Self>, user: UserId) -> Result<Vec<Order>, SaleError> {
        shared_reads::ask(self, user).await
    }
}

impl Reader<OrderKey> for LookUps {
    type Answer = Option<Order>;

    fn shared_reads(&self) -> &SharedReads<OrderKey, Option<Order>> {
        &self.by_key
    }

    async fn read_all(&self, keys: Vec<OrderKey>) -> Result<Vec<Option<Order>>, SaleError> {
        self.stored.orders(keys).await
    }
}

impl Reader<Peek> for LookUps {
    type Answer = Option<Order>;

    fn shared_reads(&self) -> &SharedReads<Peek, Option<Order>> {
        &self.peeks
    }

    async fn read_all(&self, peeks: Vec<Peek>) -> Result<Vec<Option<Order>>, SaleError> {
        self.stored.peek_at_orders(&peeks.into_iter().map(|Peek(key)| key).collect::<Vec<_>>()).await
    }
}

impl Reader<UserId> for LookUps {
    type Answer = Vec<Order>;

    fn shared_reads(&self) -> &SharedReads<UserId, Vec<Order>> {
        &self.by_user
    }

    async fn read_all(&self, users: Vec<UserId>) -> Result<Vec<Vec<Order>>, SaleError> {
        // One user can have a hundred orders, and ask for them on a thousand connections.
        let distinct = Vec::from_iter(BTreeSet::from_iter(users.iter().cloned()));
        let lists: BTreeMap<_, _> = distinct.iter().zip(self.stored.orders_of_users(&distinct).await?).collect();
        Ok(users.iter().map(|user| lists[user].clone()).collect())
    }
}
