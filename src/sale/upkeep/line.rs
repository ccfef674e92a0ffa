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
use crate::ledger::{Rules, Scope, Timestamp};
use crate::sale::catalog::Listing;
use crate::sale::error::SaleError;
use crate::sale::lifecycle;
use crate::sale::line::Step;
use crate::sale::segments::{Progress, Segments};
use crate::store::Ack;

/// After a round, so that an open queue is served in batches and its segments' locks are mostly free.
const ROUND_PAUSE: Duration = Duration::from_millis(10);
/// After a failure, and while another instance is at work.
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

/// A look that found nobody to serve. Until something here changes, another would find the same.
struct Idle {
    progress: Progress,
    ack: Ack,
    /// When a variant or the product next opens or closes.
    until: Option<Timestamp>,
}

/// Runs until the line has closed and is empty, or the product is gone or halted.
pub async fn watch(upkeep: Weak<Upkeep>, watch: Arc<Watch>) {
    let (mut has_warned, mut idle_since) = (false, None);
    while let (Some(upkeep), Some(listing)) = (upkeep.upgrade(), watch.listing.upgrade()) {
        // Listen before the look, so that what happens during the look is not missed.
        let (in_use, new_rules) = (watch.in_use.notified(), Arc::clone(&listing.rules.news).notified_owned());
        let pause = Box::pin(move_on(&upkeep, &listing, &mut idle_since)).await.unwrap_or_else(|error| {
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
async fn move_on(
    upkeep: &Arc<Upkeep>,
    listing: &Arc<Listing>,
    idle_since: &mut Option<Idle>,
) -> Result<Option<Duration>, SaleError> {
    let (rules, now) = (listing.rules.get(Clone::clone), Timestamp(upkeep.catalog.resources.store.clock()?));
    let Some(line) = rules.line.as_ref().filter(|_| rules.halt.is_none()) else { return Ok(None) };
    // The flag stays set if the look fails, since whoever is next in line is then not served.
    listing.line_has_work.store(rules.refusal(now, false).is_none(), Ordering::Relaxed);
    let (id, product) = (&listing.blueprint.id, listing.product_in_passing());
    if line.closed {
        let segments = product.segments.read_durably(Scope::default()).await?;
        let is_closed_everywhere = segments.iter().all(|segment| segment.rules.has_closed_its_line());
        let step = if is_closed_everywhere { product.line.mark_some_as_missed(&rules).await? } else { Step::Left };
        return Ok(pause_after(step));
    }
    if !line.has_no_spares {
        // Until then, an instance of the earlier release could leave new spare entries behind the scan.
        lifecycle::migrate(&upkeep.catalog, id).await?;
        return match pause_after(product.line.end_some_spares(&rules).await?) {
            None => lifecycle::note_no_spares(&upkeep.catalog, id).await.map(|()| Some(ROUND_PAUSE)),
            pause => Ok(pause),
        };
    }
    if rules.advanced(now).is_some() {
        return lifecycle::advance_line(&upkeep.catalog, id, now).await.map(|()| Some(ROUND_PAUSE));
    }
    let until_next = next_turning_point(&rules, now);
    let idle =
        until_next.map_or(LONGEST_PAUSE, |time| Duration::from_millis(time.0.abs_diff(now.0)).min(LONGEST_PAUSE));
    // The entries of a variant that has closed get their events while the others are served.
    let idle = pause_after(product.line.mark_some_as_missed(&rules).await?).map_or(idle, |pause| pause.min(idle));
    if rules.paused || line.awaits_its_draw() {
        return Ok(Some(idle));
    }
    let pause = serve(upkeep, listing, &product.segments, until_next, idle_since).await?;
    listing.line_has_work.store(pause.is_some(), Ordering::Relaxed);
    Ok(Some(pause.map_or(idle, |pause| pause.min(idle))))
}

/// Serves a round if one is due. Returns how long to pause, or `None` if nobody can be served.
async fn serve(
    upkeep: &Arc<Upkeep>,
    listing: &Arc<Listing>,
    segments: &Segments,
    until: Option<Timestamp>,
    idle_since: &mut Option<Idle>,
) -> Result<Option<Duration>, SaleError> {
    // The last look goes through the barrier, or a failover could undo a round and leave its entries unwatched.
    let ack = if listing.activity.goes_on() { Ack::Primary } else { Ack::Barrier };
    let progress = segments.progress(ack).await?;
    // No news comes when rules that this instance knows already reach the segments.
    if !progress.has_everywhere(listing.rules.get(|rules| rules.version)) && !planted!("line-sleeps-through-new-rules")
    {
        return Ok(Some(RETRY_PAUSE));
    }
    let still_holds = |it: &Idle| it.progress == progress && it.until == until && [Ack::Barrier, ack].contains(&it.ack);
    if idle_since.as_ref().is_some_and(still_holds) {
        return Ok(None);
    }
    let standing = segments.standing(ack).await?;
    let lanes = segments.fitting_lanes(&standing.servable(), standing.rules(), ack).await?.len();
    // Some segment's clock may be a little behind this instance's idea of the time.
    let is_up_to_date = next_turning_point(standing.rules(), standing.now()) == until;
    *idle_since = (lanes == 0 && is_up_to_date).then_some(Idle { progress, ack, until });
    Ok(match standing.wait() {
        _ if lanes == 0 && !is_up_to_date => Some(RETRY_PAUSE),
        _ if lanes == 0 => None,
        Some(0) => {
            upkeep.announced(listing).await;
            listing.product().line.serve_a_round(lanes).await?;
            Some(ROUND_PAUSE)
        }
        Some(rest) => Some(Duration::from_millis(rest)),
        None => Some(RETRY_PAUSE),
    })
}

fn next_turning_point(rules: &Rules, now: Timestamp) -> Option<Timestamp> {
    rules.turning_points().filter(|time| *time > now).min()
}

fn pause_after(step: Step) -> Option<Duration> {
    match step {
        Step::Taken => Some(ROUND_PAUSE),
        Step::Left => Some(RETRY_PAUSE),
        Step::NoneNeeded => None,
    }
}
