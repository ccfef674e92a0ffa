//! Finding orders, and what became of one.

use std::str::FromStr;

use axum::extract::State;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

use super::access::Admin;
use super::input::Query;
use super::{Problem, Reply, Shared, json};
use crate::ledger::{FeedLimit, OrderId, Status};
use crate::sale::OrderFilter;

/// An order must match every filter that is given.
#[derive(Deserialize, JsonSchema)]
pub struct SearchQuery {
    /// Without it, every product, the newest first.
    product_id: Option<String>,
    user_id: Option<String>,
    reference: Option<String>,
    status: Option<Status>,
    /// A value in the order's metadata, with its key in place of KEY.
    #[serde(rename = "metadata.KEY")]
    _metadata: Option<String>,
    /// Without it, 100.
    limit: Option<FeedLimit>,
    /// The `next` of the page before, with the same filters.
    after: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct HistoryQuery {
    /// The `next` of the page before.
    after: Option<u64>,
}

pub async fn find(
    _: Admin,
    State(app): Shared,
    Query(query): Query<SearchQuery>,
    Query(all): Query<Vec<(String, String)>>,
) -> Reply {
    let notes = all.into_iter().filter_map(|(name, value)| Some((name.strip_prefix("metadata.")?.into(), value)));
    let filter = OrderFilter {
        product: parsed("product_id", query.product_id)?,
        user: parsed("user_id", query.user_id)?,
        reference: parsed("reference", query.reference)?,
        status: query.status,
        metadata: notes.collect(),
    };
    let after = query.after.filter(|after| !after.is_empty()).map(|after| after.parse()).transpose()?;
    Ok(json(
        StatusCode::OK,
        &app.sales.find_orders(&filter, after, query.limit.map_or(100, |it| it.get() as usize)).await?,
    ))
}

pub async fn history(_: Admin, State(app): Shared, id: OrderId, Query(query): Query<HistoryQuery>) -> Reply {
    Ok(json(StatusCode::OK, &app.sales.history(id, query.after.unwrap_or(0)).await?))
}

pub fn parsed<T: FromStr<Err: std::fmt::Display>>(name: &str, text: Option<String>) -> Result<Option<T>, Problem> {
    text.map(|text| text.parse().map_err(|cause| Problem::invalid(format!("{name}: {cause}")))).transpose()
}
