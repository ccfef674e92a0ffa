//! Reading orders.

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use serde::Deserialize;

use super::auth::Admin;
use super::input::Query;
use super::{Problem, Shared, json, write_json_line};
use crate::ledger::{OrderId, ProductId};

pub async fn show(State(app): Shared, headers: HeaderMap, id: Result<OrderId, Problem>) -> Result<Response, Problem> {
    app.access.check_buyer(&headers)?;
    Ok(json(StatusCode::OK, &app.sales.order(id?).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExportQuery {}

/// A failure part-way aborts the connection, so a cut export cannot pass for a whole one.
pub async fn export(_: Admin, State(app): Shared, id: ProductId, _: Query<ExportQuery>) -> Result<Response, Problem> {
    let pages = app.sales.export(&id).await?.map_ok(|orders| {
        let mut lines = Vec::new();
        orders.iter().for_each(|order| write_json_line(&mut lines, order));
        lines
    });
    let pages = pages.inspect_err(move |error| tracing::warn!(product = ?&*id, "an export was aborted: {error}"));
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(pages)).into_response())
}
