use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the ports that the kernel hands to outgoing connections.
const PORTS: Range<u16> = 12_000..20_000;
const START_ATTEMPTS: u32 = 3;

pub fn free_port() -> Result<u16> {
    let mut candidates = PORTS.map(|_| rand::random_range(PORTS));
    candidates.find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()).context("no free port on loopback")
}

/// Tries a start again, since another process can take a free port before the server does.
pub async fn on_free_ports<T, F: Future<Output = Result<T>>>(start: impl Fn() -> F) -> Result<T> {
    for _ in 1..START_ATTEMPTS {
        if let Ok(server) = start().await {
            return Ok(server);
        }
    }
    start().await
}
