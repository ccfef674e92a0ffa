//! Distributed locks for tokio, on Redis, ZooKeeper and PostgreSQL. Those on Redis use Redisson's
//! key layout, so Rust and Java services can share them.
//!
//! ```no_run
//! use std::time::Duration;
//! use seckill::lock::{Client, Lock};
//!
//! # async fn write_report(token: u64) {}
//! # async fn example() -> Result<(), seckill::lock::Error> {
//! let client = Client::connect("redis://127.0.0.1:6379").await?;
//! let lock = client.fenced_lock("nightly-report")?;
//!
//! let guard = lock.acquire_within(Duration::from_secs(5)).await?;
//! tokio::select! {
//!     () = write_report(guard.token().get()) => {}
//!     () = guard.lost() => eprintln!("another holder may have the lock by now"),
//! }
//! guard.release().await
//! # }
//! ```
//!
//! A lease can run out while its holder is paused, so no lock alone keeps two writers apart.
//! Send the [`FencingToken`] with each write, and have the resource refuse one lower than the
//! highest that it has seen.
//!
//! Whatever can be held is a [`Lock`], and gives a [`Guard`].
//!
//! | to have | use |
//! |---|---|
//! | one holder at a time | [`Client::fenced_lock`] |
//! | the same, with no token and nothing left in Redis | [`Client::lock`] |
//! | the same, in one queue with Java's waiters | [`Client::fair_lock`] |
//! | a holder that may take its lock again | [`Reentrant`] |
//! | many readers or one writer | [`Client::rw_lock`] |
//! | several locks, all or none | [`MultiLock`] |
//! | up to N holders | [`Client::expiring_semaphore`], [`Client::semaphore`] |
//! | a wait for N things to finish | [`Client::latch`] |
//! | a majority of independent Redis servers | [`Redlock`] |
//! | one holder at a time, without Redis | [`zookeeper`], [`postgres`] |
//!
//! # Redis must not evict
//! Use a Redis with `maxmemory-policy noeviction`, which this library does not check. A lease is an
//! expiry, so under a `volatile-*` policy a full Redis may evict a held lock. A second holder then gets
//! in, and the first learns of it only at its next renewal. An `allkeys-*` policy may also evict the
//! count of fencing tokens, which then start again from 1, as well as a semaphore's permits and a
//! latch's count.
//!
//! # Cargo features
//! `redis`, `zookeeper` and `postgres` each bring one back end. `service` brings Redis's and
//! PostgreSQL's, and the `seckill` command that a shop runs. The default, `tools`, brings all of that, and
//! the command's demo, measurements and drills.

mod error;
mod guard;
mod lease;
mod multi;
#[cfg(feature = "redis")]
mod on_redis;
#[cfg(feature = "postgres")]
pub mod postgres;
mod reentrant;
mod release;
mod watchdog;
#[cfg(feature = "zookeeper")]
pub mod zookeeper;

use std::time::{Duration, Instant};

pub use error::Error;
pub use guard::{FencingToken, Guard};
pub use multi::MultiLock;
#[cfg(feature = "redis")]
pub use on_redis::{Client, ClientBuilder, Latch, RedisLock, Redlock, RwLock, Semaphore};
pub use reentrant::Reentrant;

#[cfg(feature = "redis")]
pub use crate::store::Durability;

#[cfg(feature = "service")]
pub(crate) use on_redis::{
    AcquireScript, Elided, ElisionScript, Grant, ReleaseScript, Released, WhenFull, reply_of_body,
};

/// Something that can be held, on any back end.
///
/// Each acquire is a new holder; see [`Reentrant`] for one that may hold twice. The futures are
/// safe to cancel: a dropped one gives back its place in the queue, or the lock if that was just granted.
pub trait Lock: Send + Sync {
    /// What a grant comes with: a [`FencingToken`], or `()` where holders have no order.
    type Token: Clone + Send + Sync + 'static;

    /// The name that the lock was made with.
    fn name(&self) -> &str;

    /// Waits for the lock. It asks at least once, however short the wait.
    ///
    /// # Errors
    /// [`Error::TimedOut`] after `wait`; [`Error::Unavailable`] if the server does not answer.
    fn acquire_within(&self, wait: Duration) -> impl Future<Output = Result<Guard<Self::Token>, Error>> + Send;

    /// Waits for the lock until a deadline.
    ///
    /// # Errors
    /// Those of [`Lock::acquire_within`].
    fn acquire_by(&self, deadline: Instant) -> impl Future<Output = Result<Guard<Self::Token>, Error>> + Send {
        async move { self.acquire_within(deadline.saturating_duration_since(Instant::now())).await }
    }

    /// Takes the lock if that needs no waiting.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if the server does not answer.
    fn try_acquire(&self) -> impl Future<Output = Result<Option<Guard<Self::Token>>, Error>> + Send {
        async {
            match self.acquire_within(Duration::ZERO).await {
                Err(Error::TimedOut) => Ok(None),
                granted => granted.map(Some),
            }
        }
    }
}
