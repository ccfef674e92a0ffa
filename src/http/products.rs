//! Making, reading, changing and deleting products.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::Admin;
use super::input::{self, Json, MAX_PRODUCT_BODY, Query};
use super::{Problem, Reply, Shared, json};
use crate::ledger::{FeedLimit, IdempotencyKey, ProductId, RuleChange, Settings, Stock, VariantId};
use crate::sale::{Deletion, Freshness, ProductView, SegmentView};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProductList {
    pub products: Vec<ProductView>,
    /// The `after` of the next page. Absent from the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<ProductId>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ListQuery {
    /// Only products whose id comes after this one, byte by byte.
    after: Option<String>,
    /// The most products in the page. Without it, all.
    limit: Option<FeedLimit>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SegmentList {
    pub segments: Vec<SegmentView>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteQuery {
    /// Needed if the product ever had orders.
    #[serde(default)]
    force: bool,
    /// Do not wait for the sinks, though they then lose the events that they have not taken.
    #[serde(default)]
    discard_events: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RestockBody {
    /// A negative one withdraws unsold units, all or none.
    #[schemars(range(min = -1_000_000_000_000_i64, max = 1_000_000_000_000_i64), extend("not" = {"const": 0}))]
    pub quantity: i64,
    /// Required if the product has variants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<VariantId>,
    /// Required, here or as the header `Idempotency-Key`.
    pub idempotency_key: Option<IdempotencyKey>,
}

pub async fn create(
    _: Admin,
    State(app): Shared,
    id: ProductId,
    Json(settings): Json<Settings, MAX_PRODUCT_BODY>,
) -> Reply {
    settings.check()?;
    let (product, is_new) = app.sales.create(&id, &settings).await?;
    Ok(json(if is_new { StatusCode::CREATED } else { StatusCode::OK }, &product))
}

pub async fn show(State(app): Shared, headers: HeaderMap, id: ProductId) -> Reply {
    let freshness = if app.is_admin(&headers) { Freshness::Now } else { Freshness::Recent };
    Ok(json(StatusCode::OK, &app.sales.product(&id, freshness).await?))
}

pub async fn change(
    _: Admin,
    State(app): Shared,
    id: ProductId,
    Json(change): Json<RuleChange, MAX_PRODUCT_BODY>,
) -> Reply {
    Ok(json(StatusCode::OK, &app.sales.change_rules(&id, &change).await?))
}

pub async fn restock(
    _: Admin,
    State(app): Shared,
    id: ProductId,
    headers: HeaderMap,
    Json(body): Json<RestockBody>,
) -> Reply {
    let most = Stock::MAX.get();
    if !(1..=most).contains(&body.quantity.unsigned_abs()) {
        return Err(Problem::invalid(format!("quantity: must be from -{most} to {most}, and not 0")));
    }
    let key = input::idempotency_key(&headers, body.idempotency_key)?.ok_or_else(|| {
        Problem::invalid(
            "a restock needs an idempotency_key or the header Idempotency-Key, so that a retry counts once",
        )
    })?;
    Ok(json(StatusCode::OK, &app.sales.restock(&id, &key, body.variant.as_ref(), body.quantity).await?))
}

pub async fn list(_: Admin, State(app): Shared, Query(query): Query<ListQuery>) -> Reply {
    let limit = query.limit.map_or(usize::MAX, |limit| limit.get() as usize);
    let (products, next) = app.sales.products(&query.after.unwrap_or_default(), limit).await?;
    Ok(json(StatusCode::OK, &ProductList { products, next }))
}

pub async fn segments(_: Admin, State(app): Shared, id: ProductId) -> Reply {
    Ok(json(StatusCode::OK, &SegmentList { segments: app.sales.segments(&id).await? }))
}

pub async fn audit(_: Admin, State(app): Shared, id: ProductId) -> Reply {
    Ok(json(StatusCode::OK, &app.sales.audit(&id).await?))
}

pub async fn delete(
    _: Admin,
    State(app): Shared,
    id: ProductId,
    Query(DeleteQuery { force, discard_events }): Query<DeleteQuery>,
) -> Result<StatusCode, Problem> {
    app.sales.delete(&id, Deletion { force, discard_events }).await?;
    Ok(StatusCode::NO_CONTENT)
}
