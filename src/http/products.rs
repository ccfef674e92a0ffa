//! Making, reading and deleting products.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde::{Deserialize, Serialize};

use super::auth::Admin;
use super::input::{Json, Query};
use super::{Problem, Shared, json};
use crate::ledger::{ProductId, Settings};
use crate::sale::{Freshness, ProductView, SegmentView};

#[derive(Debug, Serialize, Deserialize)]
pub struct ProductList {
    pub products: Vec<ProductView>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SegmentList {
    pub segments: Vec<SegmentView>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeleteQuery {
    #[serde(default)]
    force: bool,
}

pub async fn create(
    _: Admin,
    State(app): Shared,
    id: ProductId,
    Json(settings): Json<Settings>,
) -> Result<Response, Problem> {
    let (product, is_new) = app.sales.create(&id, &settings).await?;
    Ok(json(if is_new { StatusCode::CREATED } else { StatusCode::OK }, &product))
}

pub async fn show(State(app): Shared, headers: HeaderMap, id: ProductId) -> Result<Response, Problem> {
    let freshness = if app.access.is_admin(&headers) { Freshness::Now } else { Freshness::Recent };
    Ok(json(StatusCode::OK, &app.sales.product(&id, freshness).await?))
}

pub async fn list(_: Admin, State(app): Shared) -> Result<Response, Problem> {
    Ok(json(StatusCode::OK, &ProductList { products: app.sales.products().await? }))
}

pub async fn segments(_: Admin, State(app): Shared, id: ProductId) -> Result<Response, Problem> {
    Ok(json(StatusCode::OK, &SegmentList { segments: app.sales.segments(&id).await? }))
}

pub async fn audit(_: Admin, State(app): Shared, id: ProductId) -> Result<Response, Problem> {
    Ok(json(StatusCode::OK, &app.sales.audit(&id).await?))
}

pub async fn delete(
    _: Admin,
    State(app): Shared,
    id: ProductId,
    Query(query): Query<DeleteQuery>,
) -> Result<StatusCode, Problem> {
    app.sales.delete(&id, query.force).await?;
    Ok(StatusCode::NO_CONTENT)
}
