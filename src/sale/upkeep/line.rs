//! Moves a line on: the draw, serving, the close, and the events of those who missed it.
//!
//! Every instance watches every line, and keeps no plan, so any instance can take over at any moment. It looks
//! twice a second while the product is in use, and otherwise only when the window or the rules call for it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::sleep;

use super::Upkeep;
use super::watch::Watch;
use crate::ledger::Timestamp;
use crate::sale::catalog::Listing;
use crate::sale::error::SaleError;
use crate::sale::lifecycle;
use crate::sale::segment::Depth;
use crate::store::Ack;

/// After a round, so that an open queue is served in batches and its segments' locks are mostly free.
const ROUND_PAUSE: Duration = Duration::from_millis(10);
/// After a failure, and while another instance is at work.
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

/// Runs until the line has closed and is empty, or the product is gone or halted.
pub async fn watch(upkeep: Weak<Upkeep>, watch: Arc<Watch>) {
    let mut has_warned = false;
    while let (Some(upkeep), Some(listing)) = (upkeep.upgrade(), watch.listing.upgrade()) {
        // Listen before the look, so that what happens during the look is not missed.
        let (in_use, new_rules) = (watch.in_use.notified(), Arc::clone(&listing.rules.news).notified_owned());
        let pause = Box::pin(move_on(&upkeep, &listing)).await.unwrap_or_else(|error| {
            if matches!(error, SaleError::Unreadable(_)) && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!(product = ?&*listing.blueprint.id, "the line cannot be served: {error}");
            }
            Some(RETRY_PAUSE)
        });
        drop((upkeep, listing));
        let Some(pause) = pause else { return };
        tokio::select! {
            biased;
            () = sleep(pause) => {}
            () = in_use => {}
            () = new_rules => {}
        }
    }
}

/// Takes the line's next step, and returns how long to pause, or `None` once there will be no more steps.
async fn move_on(upkeep: &Arc<Upkeep>, listing: &Arc<Listing>) -> Result<Option<Duration>, SaleError> {
    let (rules, now) = (listing.rules.get(Clone::clone), Timestamp(upkeep.catalog.resources.store.clock()?));
    if rules.halt.is_some() {
        return Ok(None);
    }
    // The flag stays set if the look fails, since whoever is next in line is then not served.
    listing.line_has_work.store(rules.refusal(now, false).is_none(), Ordering::Relaxed);
    if rules.advanced(now).is_some() {
        return lifecycle::advance_line(&upkeep.catalog, &listing.blueprint.id, now).await.map(|()| Some(ROUND_PAUSE));
    }
    let until_next = [rules.opens_at, rules.closes_at].into_iter().flatten().filter(|time| *time > now).min();
    let idle =
        until_next.map_or(LONGEST_PAUSE, |time| Duration::from_millis(time.0.abs_diff(now.0)).min(LONGEST_PAUSE));
    if rules.has_closed_its_line() {
        return mark_some_as_missed(listing).await;
    }
    if rules.paused || rules.line.is_some_and(|line| line.awaits_its_draw()) {
        return Ok(Some(idle));
    }

    // The last look goes through the barrier, or a failover could undo a round and leave its entries unwatched.
    let ack = if listing.activity.goes_on() { Ack::Primary } else { Ack::Barrier };
    let heads = listing.product_in_passing().segments.survey(&Depth::Even(1), ack).await?;
    if !heads.has_work() {
        listing.line_has_work.store(false, Ordering::Relaxed);
        return Ok(Some(idle));
    }
    let pause = match heads.wait() {
        Some(0) => {
            upkeep.announced(listing).await;
            if listing.product().line.serve_a_round(&heads).await? { ROUND_PAUSE } else { RETRY_PAUSE }
        }
        Some(rest) => Duration::from_millis(rest),
        None => RETRY_PAUSE,
    };
    Ok(Some(pause.min(idle)))
}

async fn mark_some_as_missed(listing: &Listing) -> Result<Option<Duration>, SaleError> {
    let product = listing.product_in_passing();
    let heads = product.segments.survey(&Depth::Even(1), Ack::Barrier).await?;
    if !heads.segments().all(|segment| segment.rules.has_closed_its_line()) {
        return Ok(Some(RETRY_PAUSE));
    }
    let Some(most_lanes) = heads.0.iter().map(|(_, lanes)| lanes.len()).max().filter(|lanes| *lanes > 0) else {
        return Ok(None);
    };
    Ok(Some(if product.line.mark_some_as_missed(most_lanes).await? { ROUND_PAUSE } else { RETRY_PAUSE }))
}
