//! The promises, checked from outside: real `seckill` processes on real Redis processes.

#[path = "../../src/sandbox/mod.rs"]
mod sandbox;

mod audit;
mod commands;
mod conformance;
mod deployments;
mod durability;
mod feed;
mod front_door;
mod harness;
mod holds;
mod input;
mod lab;
mod lock;
mod metrics;
mod model;
mod outages;
mod overload;
mod postgres_lock;
mod product_command;
mod products;
mod races;
mod running;
mod selling;
mod shop_example;
mod sink;
mod stored_format;
mod transfers;
mod zookeeper_lock;
