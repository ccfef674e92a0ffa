//! The promises, checked from outside: real `seckill` processes on real Redis processes.

#[path = "../../src/sandbox/mod.rs"]
mod sandbox;

mod audit;
mod commands;
mod durability;
mod harness;
mod input;
mod lock;
mod metrics;
mod outages;
mod products;
mod selling;
mod transfers;
