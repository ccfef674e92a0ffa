use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use rand::RngExt;
use tokio::time::Instant;
use uuid::Uuid;

use super::keys::Keys;
use super::kind::{FAIR, FENCED, PLAIN};
use super::{ClientBuilder, Latch, RedisLock, RwLock, Semaphore};
use crate::lock::{Error, FencingToken};
use crate::random;
use crate::store::{Call, Store, StoreError};

/// Connections to Redis 7 or Valkey: single, with replicas, with Sentinel, or a cluster. Clones
/// share them. They run on the tokio runtime that connected, and fail once that has shut down.
///
/// Redis [must not evict keys](crate::lock#redis-must-not-evict), or a lock can have two holders.
///
/// Making a lock does not contact Redis. Its name is its Redis key, so use each name for one kind
/// of lock. A name that is empty, or has braces that are not a `{hash tag}`, is
/// [`Error::InvalidInput`].
#[derive(Clone)]
pub struct Client {
    pub(super) store: Store,
    pub(super) id: Uuid,
    claims: Arc<Claims>,
}

#[derive(Default)]
struct Claims {
    ever_made: AtomicU64,
    under_way: AtomicI64,
    are_refused: AtomicBool,
}

/// Who asks for a lock, or changes a counter. No two claims or changes have the same.
pub struct Owner {
    /// Redisson's `<client>:<thread>`.
    pub name: String,
    /// The key that says which of this owner's requests are void; see `prelude.lua`.
    pub note: String,
}

impl Client {
    /// Redis ignores an acquire that arrives later than this after it was made.
    pub(super) const REQUEST_LIFETIME: Duration = Duration::from_secs(5);
    /// How many times a request whose reply was lost is sent again at once.
    pub(super) const RESENDS: u32 = 2;

    /// Connects to `redis://` or `rediss://` URLs, separated by commas. One member of a cluster
    /// is enough. A grant is reported once every healthy replica has it.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for a bad URL; [`Error::Unavailable`] if no primary answers in 3 s.
    pub async fn connect(urls: &str) -> Result<Self, Error> {
        Self::builder(urls).connect().await
    }

    /// Like [`Client::connect`], with settings for Sentinel, TLS and durability.
    pub fn builder(urls: &str) -> ClientBuilder {
        ClientBuilder::new(urls)
    }

    /// An exclusive lock, shared with Redisson's `getLock` and `getFencedLock`.
    ///
    /// Our waiters are served in order of arrival, and Redisson's whenever they find it free.
    pub fn fenced_lock(&self, name: &str) -> Result<RedisLock, Error> {
        Ok(RedisLock::new(self, &FENCED, Keys::exclusive(name)?, FencingToken))
    }

    /// [`Client::fenced_lock`] without the token, and so without the key that counts tokens for good.
    /// It leaves nothing in Redis, which suits a lock for each order or user.
    pub fn lock(&self, name: &str) -> Result<RedisLock<()>, Error> {
        Ok(RedisLock::new(self, &PLAIN, Keys::exclusive(name)?, drop))
    }

    /// An exclusive lock, shared with Redisson's `getFairLock`: both sides wait in one queue.
    ///
    /// Redisson's waiters do not poll. If one of ours dies in the last 3 s before it is first, they sleep
    /// out the holder's lease.
    ///
    /// With no Java on the other side, [`Client::fenced_lock`] is as fair and faster.
    pub fn fair_lock(&self, name: &str) -> Result<RedisLock, Error> {
        Ok(RedisLock::new(self, &FAIR, Keys::fair(name)?, FencingToken))
    }

    /// Many readers or one writer, shared with Redisson's `getReadWriteLock`.
    pub fn rw_lock(&self, name: &str) -> Result<RwLock, Error> {
        RwLock::new(self, name)
    }

    /// Permits that a dead holder keeps for good, shared with Redisson's `getSemaphore`.
    pub fn semaphore(&self, name: &str) -> Result<Semaphore, Error> {
        Semaphore::lasting(self, name)
    }

    /// Permits with a lease, shared with Redisson's `getPermitExpirableSemaphore`.
    pub fn expiring_semaphore(&self, name: &str) -> Result<Semaphore, Error> {
        Semaphore::expiring(self, name)
    }

    /// A countdown latch, shared with Redisson's `getCountDownLatch`. Its name may have no braces.
    pub fn latch(&self, name: &str) -> Result<Latch, Error> {
        Latch::new(self, name)
    }

    pub(crate) fn on(store: Store) -> Self {
        Self {
            store,
            id: uuid::Builder::from_random_bytes(random::draw(RngExt::random)).into_uuid(),
            claims: Arc::default(),
        }
    }

    /// Refuses new claims, and completes once those under way have ended.
    #[cfg(feature = "service")]
    pub(crate) async fn close(&self) {
        self.claims.are_refused.store(true, Ordering::SeqCst);
        while self.claims.under_way.load(Ordering::SeqCst) > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.claims.are_refused.load(Ordering::SeqCst)
    }

    pub(super) fn count_claim(&self, change: i64) {
        self.claims.under_way.fetch_add(change, Ordering::SeqCst);
    }

    /// Whether no retry can mend this failure.
    pub(super) fn is_hopeless(&self, error: &StoreError) -> bool {
        error.is_wrong_type() || self.store.threads().check_running().is_err()
    }

    pub(super) fn new_owner(&self, keys: &Keys) -> Owner {
        let name = format!("{}:{}", self.id, self.claims.ever_made.fetch_add(1, Ordering::Relaxed));
        Owner { note: format!("{}:note:{name}", keys.tagged), name }
    }

    /// Appends the arguments of `prelude.lua`.
    pub(super) fn add_prelude(
        &self,
        call: Call,
        keys: &Keys,
        owner: &Owner,
        [lease, keep_place]: [Duration; 2],
        unanswered: u32,
    ) -> Call {
        let call = call.arg((&owner.name, lease.as_millis() as u64, keep_place.as_millis() as u64));
        let call = call.arg((self.store.publish_command(), &keys.channel, unanswered));
        call.with_deadline(Instant::now() + Self::REQUEST_LIFETIME)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("id", &self.id).finish_non_exhaustive()
    }
}

impl Error {
    /// A key of another type is the caller's mistake, and waiting will not mend it.
    pub(super) fn of_store(error: &StoreError, name: &str) -> Self {
        if error.is_wrong_type() {
            return Self::InvalidInput(format!("the Redis key {name:?} holds something else"));
        }
        Self::unavailable(error)
    }
}
