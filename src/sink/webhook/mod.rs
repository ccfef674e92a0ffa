//! Posts every product's events to one URL: each at least once, and each order's in order.

mod brake;
mod courier;
mod endpoint;
mod message;
mod outbox;
mod reader;

use std::convert::Infallible;
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

#[cfg(feature = "sandbox")]
pub use endpoint::Failure;
pub use endpoint::{Endpoint, Receiver};
pub use message::EventType;

use super::{Outage, Progress};
use crate::lock::{self, Guard, Lock};
use crate::outbound;
use crate::sale::sinks::{Beginning, Bookmark, Claim, Opened, Place};
use crate::sale::{SaleError, Sales};
use courier::Post;
use outbox::Outbox;
use reader::Reader;

/// After a kill, what was delivered within this is sent again.
const SAVE_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const STOP_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Start {
    /// With the next event
    Now,
    /// With the first event of every product
    Start,
}

pub struct Webhook {
    pub receiver: Arc<dyn Receiver>,
    pub types: Vec<EventType>,
    /// For a URL that has no place yet. `None` begins where the furthest-behind webhook stands.
    pub start: Option<Start>,
    pub progress: Progress,
}

/// Outlasts every outage. Of several sinks for one URL one posts, and the others wait to take over.
pub async fn run(sales: &Sales, webhook: Webhook, stop: impl Future<Output = ()>) -> Result<()> {
    let Webhook { receiver, types, start, progress } = webhook;
    let site = outbound::site_of(receiver.url());
    let (bookmark, mut stop) = (sales.sinks().bookmark(receiver.url().as_str(), &site), pin!(stop));
    // Where this sink last stood, in case Redis has lost that.
    let mut remembered = None;
    loop {
        progress.lag.forget();
        let (guard, Opened { mut claim, place, predecessor }) = tokio::select! {
            biased;
            taken = take_over(sales, &bookmark, start, remembered.as_ref(), &progress) => taken?,
            never = post_the_orphans(&bookmark, remembered.as_ref(), &receiver, &progress) => match never {},
            () = &mut stop => return Ok(()),
        };
        if let Some(earlier) = predecessor {
            tracing::info!("this URL is new, so it begins where sink {} ({}) stands", earlier.id, earlier.target);
        }
        let post = Post::new(Outbox::new(place), &receiver, &progress);
        tracing::info!("posting events to {site}");
        tokio::select! {
            biased;
            never = Reader::new(sales, &types, &post).run() => match never {},
            () = keep_saving(&post, &mut claim) => tracing::warn!("the place for {site} has changed, and is read again"),
            () = guard.lost() => tracing::warn!("the lock for {site} is lost, so another sink may take over"),
            () = &mut stop => {
                let _only_saves_repeats = timeout(STOP_PATIENCE, save(&post, &mut claim)).await;
                let _left_to_its_lease = timeout(STOP_PATIENCE, guard.release()).await;
                return Ok(());
            }
        }
        remembered = Some(post.outbox.lock().place());
    }
}

/// Waits for the lock, and opens the place. Only a place that cannot be understood is an error.
async fn take_over(
    sales: &Sales,
    bookmark: &Bookmark,
    start: Option<Start>,
    remembered: Option<&Place>,
    progress: &Progress,
) -> Result<(Guard<()>, Opened)> {
    let (mut outage, mut has_waited) = (Outage::default(), false);
    loop {
        let cause = match bookmark.lock.acquire_within(RETRY_PAUSE).await {
            Ok(guard) => match open(sales, bookmark, start, remembered).await {
                Ok(opened) => return Ok((guard, opened)),
                Err(error @ SaleError::Unreadable(_)) => return Err(error.into()),
                Err(error) => error.to_string(),
            },
            Err(lock::Error::TimedOut) => {
                if !std::mem::replace(&mut has_waited, true) {
                    tracing::info!("standing by, since another sink posts to this URL");
                }
                continue;
            }
            Err(error) => error.to_string(),
        };
        progress.failures.increment(1);
        outage.warn(format!("cannot begin to post: {cause}"));
        sleep(RETRY_PAUSE).await;
    }
}

/// If Redis has lost the place and another sink has begun it anew, only this sink still has the events of deleted
/// products. So it posts those while it stands by, at the price of a repeat where the place was not lost.
async fn post_the_orphans(
    bookmark: &Bookmark,
    remembered: Option<&Place>,
    receiver: &Arc<dyn Receiver>,
    progress: &Progress,
) -> Infallible {
    let remembered =
        remembered.filter(|_| !planted!("standby-keeps-the-orphans")).map_or(&[][..], |it| &it.undelivered);
    let undelivered = loop {
        sleep(RETRY_PAUSE).await;
        if let Ok(orphans) = bookmark.orphans_among(remembered).await {
            break orphans;
        }
    };
    let post = Post::new(Outbox::new(Place { undelivered, ..Place::default() }), receiver, progress);
    let orders = post.outbox.lock().orders();
    join_all(orders.into_iter().map(|order| post.deliver_all(order))).await;
    pending().await
}

async fn open(
    sales: &Sales,
    bookmark: &Bookmark,
    start: Option<Start>,
    remembered: Option<&Place>,
) -> Result<Opened, SaleError> {
    match remembered {
        Some(place) if !bookmark.has_a_place().await? => bookmark.open(&Beginning::At(place.clone()), &[]).await,
        _ => {
            bookmark.open(&beginning(sales, bookmark, start).await?, remembered.map_or(&[], |it| &it.undelivered)).await
        }
    }
}

async fn beginning(sales: &Sales, bookmark: &Bookmark, start: Option<Start>) -> Result<Beginning, SaleError> {
    let mut place = Place::default();
    if start == Some(Start::Now) && !bookmark.has_a_place().await? {
        for product in sales.product_ids().await? {
            match sales.end_of_feed(&product).await {
                Err(SaleError::ProductNotFound(_)) => {}
                end => drop(place.cursors.insert(product, end?)),
            }
        }
    }
    Ok(if start.is_some() { Beginning::At(place) } else { Beginning::AsSuccessor })
}

/// Ends when the claim does. A save with no changes still tells Redis that the sink runs.
async fn keep_saving(post: &Post, claim: &mut Claim) {
    let (mut outage, failing) = (Outage::default(), metrics::gauge!("seckill_webhook_failing_orders"));
    loop {
        let _is_due_either_way = timeout(SAVE_INTERVAL, post.save_now.notified()).await;
        failing.set(post.outbox.lock().failing_orders as f64);
        match save(post, claim).await {
            Ok(true) => outage = Outage::default(),
            Ok(false) => return,
            Err(error) => {
                post.progress.failures.increment(1);
                outage.warn(format!("the webhook's place cannot be stored, so a restart would repeat more: {error}"));
            }
        }
    }
}

async fn save(post: &Post, claim: &mut Claim) -> Result<bool, SaleError> {
    let unsaved = post.outbox.lock().unsaved();
    let is_saved = claim.save(&unsaved.cursors, unsaved.undelivered.as_deref(), post.progress.lag.get()).await?;
    if is_saved {
        post.outbox.lock().note_saved(&unsaved);
    }
    Ok(is_saved)
}
