//! Blocking users, in every product at once.
//!
//! The catalog has the last ruling on each user, and every instance keeps a copy, so that a purchase pays one look-up in
//! memory. Rulings merge by their stamps, so an instance can put back those that Redis forgets.

mod cancelling;
mod following;
mod stored;

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until};

pub use cancelling::cancel_orders_of;
use following::{Follower, POLL_INTERVAL};

use super::blocked_users::{Block, Ruling};
use super::error::SaleError;
use super::resources::Resources;
use crate::ledger::{Timestamp, UserId};

/// By then each instance that reaches the catalog has looked again.
const SPREADING_TIME: Duration = Duration::from_millis(2 * POLL_INTERVAL.as_millis() as u64 + 50);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Block")]
pub struct BlockView {
    pub user_id: UserId,
    pub reason: Option<String>,
    pub blocked_at: Timestamp,
}

pub struct Blocks(Arc<Follower>);

impl Blocks {
    pub fn start(resources: &Arc<Resources>) -> Self {
        Self(Follower::start(resources))
    }

    /// Returns once it is in force everywhere. A user who is blocked already keeps that block's time.
    pub async fn block(&self, user: &UserId, reason: Option<String>) -> Result<BlockView, SaleError> {
        let resources = &self.0.resources;
        self.0.catch_up().await?;
        let earlier = resources.blocked.block_of(user);
        let blocked_at = earlier.as_ref().map_or(Timestamp(resources.store.clock()?), |it| it.blocked_at);
        let reason = reason.or(earlier.and_then(|earlier| earlier.reason));
        self.rule(user, Some(Block { reason: reason.clone(), blocked_at })).await?;
        Ok(BlockView { user_id: user.clone(), reason, blocked_at })
    }

    pub async fn unblock(&self, user: &UserId) -> Result<(), SaleError> {
        self.0.catch_up().await?;
        self.rule(user, None).await
    }

    /// Up to `limit`, in the order of their ids, and whether there are more.
    pub async fn list(&self, after: &str, limit: usize) -> Result<(Vec<BlockView>, bool), SaleError> {
        self.0.catch_up().await?;
        let later = self.0.resources.blocked.rulings_where(|user, ruling| ruling.block.is_some() && **user > *after);
        let view = |(user_id, ruling): (UserId, Ruling)| {
            ruling.block.map(|Block { reason, blocked_at }| BlockView { user_id, reason, blocked_at })
        };
        let has_more = later.len() > limit;
        Ok((later.into_iter().take(limit).filter_map(view).collect(), has_more))
    }

    async fn rule(&self, user: &UserId, block: Option<Block>) -> Result<(), SaleError> {
        let resources = &self.0.resources;
        let stamp = stored::rule(&resources.store, user, block.as_ref()).await?;
        resources.blocked.learn(user.clone(), Ruling { stamp, block });
        if !planted!("block-does-not-wait") {
            sleep_until(Instant::now() + SPREADING_TIME).await;
        }
        Ok(())
    }
}
