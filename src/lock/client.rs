use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use uuid::Uuid;

use super::keys::Keys;
use super::{Durability, Error, FencedLock};
use crate::store::{Policy, Seeds, Store};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Connections to a single Redis or a Redis Cluster. Clones share them.
#[derive(Clone)]
pub struct Client {
    pub(super) store: Store,
    id: Uuid,
    holds: Arc<Holds>,
}

#[derive(Default)]
struct Holds {
    begun: AtomicU64,
    ended: AtomicU64,
    refused: AtomicBool,
}

impl Client {
    /// Connects to `redis://` or `rediss://` URLs, separated by commas. One member of a cluster
    /// is enough. A grant is reported once every healthy replica has it.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for a bad URL; [`Error::Unavailable`] if no primary answers in 3 s.
    pub async fn connect(urls: &str) -> Result<Self, Error> {
        Self::connect_with(urls, Durability::default()).await
    }

    /// Like [`Client::connect`], with a choice of when a grant counts.
    ///
    /// # Errors
    /// Those of [`Client::connect`].
    pub async fn connect_with(urls: &str, durability: Durability) -> Result<Self, Error> {
        let seeds = urls.parse::<Seeds>().map_err(|error| Error::InvalidInput(error.to_string()))?;
        let store = Store::open(seeds, Policy { durability, min_replicas: 0 });
        store.wait_until_reachable(CONNECT_TIMEOUT).await.map_err(Error::unavailable)?;
        Ok(Self::on(store))
    }

    pub(crate) fn on(store: Store) -> Self {
        Self { store, id: Uuid::new_v4(), holds: Arc::default() }
    }

    /// The lock stored under the Redis key `name`. This does not contact Redis.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the name is empty, or has braces that are not a `{hash tag}`.
    pub fn fenced_lock(&self, name: &str) -> Result<FencedLock, Error> {
        Ok(FencedLock::new(self.clone(), Keys::new(name)?))
    }

    /// Refuses new holds, and completes once those under way have ended.
    pub(crate) async fn close(&self) {
        self.holds.refused.store(true, Ordering::SeqCst);
        while self.holds.ended.load(Ordering::SeqCst) < self.holds.begun.load(Ordering::SeqCst) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.holds.refused.load(Ordering::SeqCst)
    }

    pub(super) fn end_hold(&self) {
        self.holds.ended.fetch_add(1, Ordering::SeqCst);
    }

    /// The owner: Redisson's `<client>:<thread>`, but new for each hold.
    /// Tokens can repeat after a failover
    /// and this cannot, so it is what a release checks.
    pub(super) fn begin_hold(&self) -> String {
        format!("{}:{}", self.id, self.holds.begun.fetch_add(1, Ordering::SeqCst))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("id", &self.id).finish_non_exhaustive()
    }
}
