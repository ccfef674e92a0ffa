//! Seckill is a flash-sale service on Redis. Its binary serves the HTTP API; the part to use
//! from Rust is [`lock`], the distributed locks that the sale stands on.

#![forbid(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(
    not(any(feature = "redis", feature = "postgres", feature = "zookeeper")),
    expect(dead_code, reason = "with no back end, nothing makes a guard")
)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

// First, so that every module after it has the macro.
#[macro_use]
mod planted;

#[cfg(feature = "service")]
mod cli;
#[cfg(feature = "service")]
mod client;
#[cfg(feature = "service")]
mod http;
#[cfg(feature = "service")]
mod ledger;
pub mod lock;
#[cfg(feature = "tools")]
mod measure;
#[cfg(feature = "service")]
mod numeral;
#[cfg(feature = "service")]
mod outbound;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod random;
#[cfg(feature = "service")]
mod sale;
#[cfg(all(feature = "tools", not(feature = "sandbox")))]
mod sandbox;
#[cfg(feature = "sandbox")]
#[doc(hidden)]
pub mod sandbox;
#[cfg(feature = "service")]
mod sink;
#[cfg(feature = "redis")]
mod store;
#[cfg(feature = "service")]
mod telemetry;
#[cfg(feature = "service")]
mod text_file;
#[doc(hidden)]
mod threads;
#[cfg(feature = "service")]
mod variants_file;

#[cfg(feature = "service")]
pub use cli::run;
// Only the binary uses it.
#[cfg(feature = "service")]
use mimalloc as _;
// It picks the cryptography for the `redis` crate.
#[cfg(feature = "redis")]
use rustls as _;
