//! The locks on Redis. `kind.rs` builds each kind's scripts from `prelude.lua` and its own Lua, and one
//! [`RedisLock`] drives them all.

mod builder;
mod claim;
mod client;
mod counter;
#[cfg(feature = "service")]
mod elision;
mod keys;
mod kind;
mod latch;
mod redis_lock;
mod redlock;
mod rw_lock;
mod semaphore;
mod terms;
mod wait;
#[cfg(feature = "service")]
mod with_script;

pub use builder::ClientBuilder;
pub use client::Client;
#[cfg(feature = "service")]
pub use elision::{Elided, ElisionScript};
#[cfg(feature = "service")]
pub use kind::WhenFull;
pub use latch::Latch;
pub use redis_lock::RedisLock;
pub use redlock::Redlock;
pub use rw_lock::RwLock;
pub use semaphore::Semaphore;
#[cfg(feature = "service")]
pub use with_script::{AcquireScript, Grant, ReleaseScript, Released, reply_of_body};
