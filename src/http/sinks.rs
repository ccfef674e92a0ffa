//! Listing and forgetting sinks.

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::Admin;
use super::{Problem, Reply, Shared, json};
use crate::sale::SaleError;
use crate::sale::sinks::SinkView;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SinkList {
    pub sinks: Vec<SinkView>,
}

pub async fn list(_: Admin, State(app): Shared) -> Reply {
    Ok(json(StatusCode::OK, &SinkList { sinks: app.sales.known_sinks().await? }))
}

pub async fn forget(
    _: Admin,
    State(app): Shared,
    id: Result<Path<String>, PathRejection>,
) -> Result<StatusCode, Problem> {
    let id = id.ok().and_then(|Path(id)| id.parse().ok()).ok_or(SaleError::SinkNotFound)?;
    app.sales.forget_sink(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}
