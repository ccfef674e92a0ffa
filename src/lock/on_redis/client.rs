use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use redis::FromRedisValue;
use uuid::Uuid;

use super::keys::Keys;
use super::kind::{FAIR, FENCED};
use super::{ClientBuilder, Latch, RedisLock, RwLock, Semaphore};
use crate::lock::{Error, FencingToken};
use crate::store::{Ack, Call, Store, StoreError};

const MAX_LOST_REPLIES: u32 = 2;

/// Connections to Redis 7 or Valkey: single, with replicas, with Sentinel, or a cluster. Clones
/// share them.
///
/// Making a lock does not contact Redis. Its name is its Redis key, so use each name for one kind
/// of lock. A name that is empty, or has braces that are not a `{hash tag}`, is
/// [`Error::InvalidInput`].
#[derive(Clone)]
pub struct Client {
    pub(super) store: Store,
    pub(super) id: Uuid,
    holds: Arc<Holds>,
}

#[derive(Default)]
struct Holds {
    named: AtomicU64,
    under_way: AtomicU64,
    refused: AtomicBool,
}

impl Client {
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
        Ok(RedisLock::new(self, &FENCED, Keys::fenced(name)?, FencingToken))
    }

    /// An exclusive lock, shared with Redisson's `getFairLock`: both sides wait in one line.
    ///
    /// Redisson's waiters do not poll. If one of ours dies in the last 3 s before its turn, they sleep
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
        Self { store, id: Uuid::new_v4(), holds: Arc::default() }
    }

    /// Refuses new holds, and completes once those under way have ended.
    pub(crate) async fn close(&self) {
        self.holds.refused.store(true, Ordering::SeqCst);
        while self.holds.under_way.load(Ordering::SeqCst) > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.holds.refused.load(Ordering::SeqCst)
    }

    pub(super) fn begin_hold(&self) {
        self.holds.under_way.fetch_add(1, Ordering::SeqCst);
    }

    pub(super) fn end_hold(&self) {
        self.holds.under_way.fetch_sub(1, Ordering::SeqCst);
    }

    /// Redisson's `<client>:<thread>`, but new for each hold. Tokens can repeat after a failover
    /// and this cannot, so it is what a release checks.
    pub(super) fn new_owner(&self) -> String {
        format!("{}:{}", self.id, self.holds.named.fetch_add(1, Ordering::Relaxed))
    }

    /// Ends a call with the arguments of `prelude.lua`.
    pub(super) fn finish(&self, call: Call, keys: &Keys, owner: &str, lease: Duration, turn: Duration) -> Call {
        let call = call.arg(owner).arg(lease.as_millis()).arg(turn.as_millis());
        call.arg(self.store.publish_command()).arg(&keys.channel)
    }

    /// For a call that is safe to send again. Also tells whether a reply was lost.
    pub(super) async fn insist<T: FromRedisValue>(&self, call: Call, ack: Ack) -> Result<(T, bool), StoreError> {
        let (calls, mut lost_replies) = ([call], 0);
        loop {
            match self.store.run_all(&calls, ack).await.remove(0) {
                Err(StoreError::Unknown(_)) if lost_replies < MAX_LOST_REPLIES => lost_replies += 1,
                Err(error) if lost_replies > 0 => return Err(StoreError::unknown(error)),
                reply => return reply.map(|reply| (reply, lost_replies > 0)),
            }
        }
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
