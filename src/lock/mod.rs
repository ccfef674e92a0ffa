//! A fenced distributed lock on Redis, in Redisson's key layout.
//!
//! ```no_run
//! use std::time::Duration;
//! use seckill::lock::Client;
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

mod client;
mod error;
mod fenced;
mod frame;
mod guard;
mod hold;
mod keys;
mod watchdog;

pub use client::Client;
pub use error::Error;
pub use fenced::FencedLock;
pub use guard::{FencingToken, Guard};

pub use crate::store::Durability;

pub(crate) use fenced::Acquired;
pub(crate) use frame::{AcquireScript, ReleaseScript};
pub(crate) use guard::Released;
