//! Seckill is a flash-sale service on Redis. Its binary serves the HTTP API; the part to use
//! from Rust is [`lock`], the distributed lock that the sale stands on.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod cli;
mod client;
mod http;
mod ledger;
pub mod lock;
mod measure;
mod sale;
mod sandbox;
mod sink;
mod store;
mod telemetry;

pub use cli::run;
