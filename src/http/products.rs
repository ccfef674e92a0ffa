//! Making, reading, changing and deleting products.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::Admin;
use super::input::{self, Json, MAX_PRODUCT_BODY, Query};
use super::trail::Asked;
use super::{Problem, Reply, Shared, json};
use crate::ledger::{FeedLimit, IdempotencyKey, PoolId, ProductId, RuleChange, Settings, Stock, VariantId};
use crate::sale::{Deletion, Freshness, ProductFilter, ProductView, SegmentView, StockName};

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
    /// The most products to look at for the page. Without it, all.
    limit: Option<FeedLimit>,
    /// Only those in this state, so a page may be short or empty though more follow.
    state: Option<crate::ledger::State>,
    /// Answer though a primary is down, without its segments.
    #[serde(default)]
    partial: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct PartialQuery {
    /// For an admin: answer though a primary is down, without its segments.
    #[serde(default)]
    partial: bool,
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
    /// If the product has variants, this or `pool` is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<VariantId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<PoolId>,
    /// Required, here or as the header `Idempotency-Key`.
    pub idempotency_key: Option<IdempotencyKey>,
}

pub async fn create(
    _: Admin,
    State(app): Shared,
    id: ProductId,
    asked: Asked,
    Json(settings): Json<Settings, MAX_PRODUCT_BODY>,
) -> Reply {
    asked.note(&settings);
    settings.check()?;
    let (product, is_new) = app.sales.create(&id, &settings).await?;
    Ok(json(if is_new { StatusCode::CREATED } else { StatusCode::OK }, &product))
}

pub async fn show(State(app): Shared, headers: HeaderMap, id: ProductId, Query(query): Query<PartialQuery>) -> Reply {
    let product = match (app.is_admin(&headers), query.partial) {
        (true, true) => app.sales.partial_product(&id).await,
        (true, false) => app.sales.product(&id, Freshness::Now).await,
        (false, _) => app.sales.product(&id, Freshness::Recent).await,
    };
    Ok(json(StatusCode::OK, &product?))
}

pub async fn change(
    _: Admin,
    State(app): Shared,
    id: ProductId,
    asked: Asked,
    Json(change): Json<RuleChange, MAX_PRODUCT_BODY>,
) -> Reply {
    asked.note(&change);
    Ok(json(StatusCode::OK, &app.sales.change_rules(&id, &change).await?))
}

pub async fn restock(
    _: Admin,
    State(app): Shared,
    id: ProductId,
    headers: HeaderMap,
    asked: Asked,
    Json(body): Json<RestockBody>,
) -> Reply {
    asked.note(&body);
    let most = Stock::MAX.get();
    if !(1..=most).contains(&body.quantity.unsigned_abs()) {
        return Err(Problem::invalid(format!("quantity: must be from -{most} to {most}, and not 0")));
    }
    let key = input::idempotency_key(&headers, body.idempotency_key)?.ok_or_else(|| {
        Problem::invalid(
            "a restock needs an idempotency_key or the header Idempotency-Key, so that a retry counts once",
        )
    })?;
    let stock = match (body.variant, body.pool) {
        (Some(_), Some(_)) => return Err(Problem::invalid("pool: cannot be sent beside `variant`")),
        (None, Some(pool)) => StockName::Pool(pool),
        (variant, None) => StockName::Variant(variant),
    };
    Ok(json(StatusCode::OK, &app.sales.restock(&id, &key, &stock, body.quantity).await?))
}

pub async fn list(_: Admin, State(app): Shared, Query(query): Query<ListQuery>) -> Reply {
    let ListQuery { after, limit, state, partial } = query;
    let filter =
        ProductFilter { after: after.unwrap_or_default(), limit: limit.map(|it| it.get() as usize), state, partial };
    let (products, next) = app.sales.products(&filter).await?;
    Ok(json(StatusCode::OK, &ProductList { products, next }))
}

pub async fn segments(_: Admin, State(app): Shared, id: ProductId, Query(query): Query<PartialQuery>) -> Reply {
    Ok(json(StatusCode::OK, &SegmentList { segments: app.sales.segments(&id, query.partial).await? }))
}

pub async fn report(_: Admin, State(app): Shared, id: ProductId) -> Reply {
    Ok(json(StatusCode::OK, &app.sales.report(&id).await?))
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
