//! What a load balancer and Prometheus ask.

use std::sync::atomic::Ordering;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Code, JwtVerifier, Problem, Reply, Shared, json};

#[derive(Serialize, JsonSchema)]
pub struct Health {
    ok: bool,
}

pub async fn healthz() -> Response {
    json(StatusCode::OK, &Health { ok: true })
}

pub async fn readyz(State(app): Shared) -> Reply {
    if app.stopping.load(Ordering::Relaxed) {
        return Err(Problem::new(Code::Unavailable, "the service is stopping"));
    }
    app.sales.store().check_reachable().map_err(|error| Problem::new(Code::Unavailable, error.to_string()))?;
    app.access.jwt.as_ref().map(JwtVerifier::check_ready).transpose()?;
    Ok(healthz().await)
}

pub async fn metrics(State(app): Shared, request: Parts) -> Reply {
    app.check_may_scrape(&request).await?;
    let text = Bytes::from_owner(app.sales.render_metrics().await);
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}
