//! Keeps an instance's copy of the rulings in step with the catalog, in both directions.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::stored::{self, News, UNBLOCKING_KEPT_FOR};
use crate::ledger::UserId;
use crate::sale::error::SaleError;
use crate::sale::resources::Resources;
use crate::store::Ack;

pub const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Its task polls for as long as it lives.
pub struct Follower {
    pub resources: Arc<Resources>,
    place: Mutex<Place>,
}

#[derive(Default)]
struct Place {
    last_stamp: u64,
    /// When the last whole look began.
    looked_at: Option<Instant>,
}

impl Follower {
    pub fn start(resources: &Arc<Resources>) -> Arc<Self> {
        let follower = Arc::new(Self { resources: Arc::clone(resources), place: Mutex::default() });
        if resources.options.does_upkeep {
            resources.spawn(keep_following(Arc::downgrade(&follower)));
        }
        follower
    }

    /// Callers who come together share one look.
    pub async fn catch_up(&self) -> Result<(), SaleError> {
        let (asked_at, blocked) = (Instant::now(), &self.resources.blocked);
        let mut place = self.place.lock().await;
        if place.looked_at > Some(asked_at) {
            return Ok(());
        }
        let began = Instant::now();
        let glance = self.news_after(place.last_stamp, Ack::Primary).await?;
        if !glance.rulings.is_empty() || glance.sum != blocked.sum() {
            let own_sum = self.read_on(&mut place.last_stamp, |_, _| {}).await?;
            // A ruling of this instance's own can come between. Otherwise Redis has forgotten some, or got some back.
            if own_sum != blocked.sum() && self.read_on(&mut place.last_stamp, |_, _| {}).await? != blocked.sum() {
                self.merge_all(&mut place.last_stamp).await?;
            }
        }
        place.looked_at = Some(began);
        let _earlier = blocked.has_been_read.set(());
        Ok(())
    }

    /// Through the barrier, since a ruling that was learnt is put back. Returns Redis's sum at the end.
    async fn read_on(&self, last_stamp: &mut u64, mut note: impl FnMut(&UserId, u64)) -> Result<u64, SaleError> {
        loop {
            let news = self.news_after(*last_stamp, Ack::Barrier).await?;
            let is_last = news.rulings.len() < self.resources.options.script_page;
            for (user, ruling) in news.rulings {
                *last_stamp = ruling.stamp;
                note(&user, ruling.stamp);
                self.resources.blocked.learn(user, ruling);
            }
            if is_last {
                return Ok(news.sum);
            }
        }
    }

    async fn news_after(&self, stamp: u64, ack: Ack) -> Result<News, SaleError> {
        stored::news_after(&self.resources.store, stamp, self.resources.options.script_page, ack).await
    }

    async fn merge_all(&self, last_stamp: &mut u64) -> Result<(), SaleError> {
        let (Resources { store, blocked, .. }, mut in_redis) = (&*self.resources, HashMap::new());
        *last_stamp = 0;
        self.read_on(last_stamp, |user, stamp| _ = in_redis.insert(user.clone(), stamp)).await?;
        let now = store.clock()?.cast_unsigned() * 1_000;
        blocked.forget_unblocked_before(now.saturating_sub(UNBLOCKING_KEPT_FOR.as_micros() as u64));
        let lost = blocked.rulings_where(|user, ruling| in_redis.get(user).is_none_or(|stamp| *stamp < ruling.stamp));
        if planted!("blocks-are-not-put-back") { Ok(()) } else { stored::put_back(store, &lost).await }
    }
}

async fn keep_following(follower: Weak<Follower>) {
    while let Some(follower) = follower.upgrade() {
        if let Err(error) = follower.catch_up().await {
            tracing::debug!("the blocked users were not followed: {error}");
        }
        // The first purchases wait for the first look.
        let has_been_read = follower.resources.blocked.has_been_read.initialized();
        drop(follower);
        sleep(if has_been_read { POLL_INTERVAL } else { POLL_INTERVAL / 10 }).await;
    }
}
