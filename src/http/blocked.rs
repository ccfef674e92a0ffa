//! Blocking users.

use axum::extract::State;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::Admin;
use super::input::{OptionalJson, Query};
use super::trail::Asked;
use super::{Problem, Reply, Shared, json};
use crate::ledger::{FeedLimit, OrderId, Timestamp, UserId};
use crate::sale::BlockView;

/// In bytes. Every instance keeps each reason in memory.
const LONGEST_REASON: usize = 200;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BlockBody {
    /// For staff. Without it, an earlier reason stays.
    #[schemars(length(max = 200))]
    pub reason: Option<String>,
    /// Also cancels the user's held and waiting orders, after the requests in flight have ended.
    pub cancel: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Blocked {
    pub user_id: UserId,
    pub reason: Option<String>,
    pub blocked_at: Timestamp,
    /// The orders that this request cancelled.
    pub cancelled: Vec<OrderId>,
}

#[derive(Deserialize, JsonSchema)]
pub struct BlockQuery {
    /// Only users whose id comes after this one, byte by byte.
    after: Option<String>,
    /// Without it, 100.
    limit: Option<FeedLimit>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BlockList {
    pub blocked: Vec<BlockView>,
    /// The `after` of the next page. Null at the end.
    pub next: Option<UserId>,
}

pub async fn block(
    _: Admin,
    State(app): Shared,
    asked: Asked,
    user: UserId,
    OptionalJson(body): OptionalJson<BlockBody>,
) -> Reply {
    asked.note(&body);
    let reason = body.reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty());
    if reason.as_ref().is_some_and(|reason| reason.len() > LONGEST_REASON || reason.contains(char::is_control)) {
        return Err(Problem::invalid(format!("reason: must be one line of at most {LONGEST_REASON} bytes")));
    }
    let (BlockView { user_id, reason, blocked_at }, cancelled) =
        app.sales.block(&user, reason, body.cancel == Some(true)).await?;
    Ok(json(StatusCode::OK, &Blocked { user_id, reason, blocked_at, cancelled }))
}

pub async fn unblock(_: Admin, State(app): Shared, user: UserId) -> Result<StatusCode, Problem> {
    app.sales.unblock(&user).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn list(_: Admin, State(app): Shared, Query(BlockQuery { after, limit }): Query<BlockQuery>) -> Reply {
    let (blocked, has_more) =
        app.sales.blocked(&after.unwrap_or_default(), limit.map_or(100, |it| it.get() as usize)).await?;
    let next = blocked.last().filter(|_| has_more).map(|last| last.user_id.clone());
    Ok(json(StatusCode::OK, &BlockList { blocked, next }))
}
