//! Backing up a product, and restoring one.

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::access::FullAdmin;
use super::input::Query;
use super::{Reply, Shared, json};
use crate::ledger::{Invalid, ProductId};
use crate::sale::backup::LONGEST_ROW;

/// For each part of the body. PostgreSQL may sort millions of orders before it gives the first.
const SILENCE: Duration = Duration::from_mins(5);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RestoreQuery {
    /// Restore it though the sources may lack orders, whose units can then be sold again.
    #[serde(default)]
    accept_loss: bool,
}

/// A failure part-way aborts the connection, and the backup then lacks its last line.
pub async fn back_up(_: FullAdmin, State(app): Shared, id: ProductId) -> Reply {
    let pages = app.sales.back_up(&id).await?;
    let pages = pages.inspect_err(move |error| tracing::warn!(product = ?&*id, "a backup was aborted: {error}"));
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], Body::from_stream(pages)).into_response())
}

pub async fn restore(
    _: FullAdmin,
    State(app): Shared,
    id: ProductId,
    Query(query): Query<RestoreQuery>,
    body: Body,
) -> Reply {
    let parts = stream::try_unfold(body.into_data_stream(), |mut body| async move {
        let part = timeout(SILENCE, body.try_next()).await?.map_err(io::Error::other)?;
        io::Result::Ok(part.map(|part| (part, body)))
    });
    let mut parts = parts.fuse().boxed();
    let lines = FramedRead::new(StreamReader::new(&mut parts), LinesCodec::new_with_max_length(LONGEST_ROW));
    let lines = lines.map_err(|error| Invalid(format!("it cannot be read as a line of UTF-8 text: {error}")));
    let report = app.sales.restore(&id, query.accept_loss, lines).await;
    // A caller who is still sending would get a reset connection in place of the refusal.
    parts.count().await;
    Ok(json(StatusCode::OK, &report?))
}
