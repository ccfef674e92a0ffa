//! The locks on Redis. Each kind is a Lua file with `acquire`, `renew` and `release`, and one
//! [`RedisLock`] drives them all.

mod builder;
mod client;
mod counter;
mod frame;
mod grant;
mod hold;
mod keys;
mod kind;
mod latch;
mod redis_lock;
mod redlock;
mod rw_lock;
mod semaphore;
mod waiter;

pub use builder::ClientBuilder;
pub use client::Client;
pub use frame::{AcquireScript, ReleaseScript};
pub use grant::Grant;
pub use hold::Released;
pub use latch::Latch;
pub use redis_lock::{Acquired, RedisLock};
pub use redlock::Redlock;
pub use rw_lock::RwLock;
pub use semaphore::Semaphore;
