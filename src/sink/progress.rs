//! A sink's metrics.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use axum::Router;
use axum::routing::get;
use metrics::{Counter, counter, gauge};

use super::lag::Lag;
use crate::{http, telemetry};

/// Clones share their figures.
#[derive(Clone)]
pub struct Progress {
    sink: &'static str,
    pub(super) events: Counter,
    pub(super) failures: Counter,
    pub(super) lag: Lag,
}

impl Progress {
    pub fn of(sink: &'static str) -> Self {
        telemetry::install();
        Self {
            sink,
            events: counter!("seckill_sink_events_total", "sink" => sink),
            failures: counter!("seckill_sink_failures_total", "sink" => sink),
            lag: Lag::default(),
        }
    }

    fn record_lag(&self) {
        if let Some(lag) = self.lag.get() {
            gauge!("seckill_sink_lag", "sink" => self.sink).set(lag as f64);
        }
    }
}

/// It serves until the process ends.
pub fn serve_metrics(address: SocketAddr, sinks: Vec<Progress>) -> Result<()> {
    let listener =
        http::listen(address).with_context(|| format!("cannot listen on {address}, for --metrics-listen"))?;
    println!("Listening on http://{}", listener.local_addr()?);
    let scrape =
        async move || telemetry::render([&telemetry::record_once(|| sinks.iter().for_each(Progress::record_lag))]);
    let routes = Router::new().route("/metrics", get(scrape)).route("/healthz", get(async || "ok"));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}
