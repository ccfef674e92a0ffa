//! Ends overdue holds. Every instance watches each segment that has holds or may be getting some,
//! and the ledger makes sure that a hold ends once.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::Upkeep;
use super::watch::Watch;
use crate::ledger::{Command, Rules, SegmentIndex};
use crate::sale::catalog::Listing;
use crate::sale::error::SaleError;
use crate::sale::segment::{Due, Holds};
use crate::store::Ack;

/// Holds ended by one command, which leaves room in its batch for purchases.
const CHUNK: usize = 250;
/// In a line, each of them can also move its user's other entries.
const CHUNK_IN_A_LINE: usize = 100;
/// Holds that fall due within this of each other share a commit.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
const PATIENCE: Duration = Duration::from_secs(5);
/// How many segments a sweep counts the holds of in one step, and its pause between steps.
const FIRST_SWEEP: (usize, Duration) = (500, Duration::from_millis(20));
const LATER_SWEEPS: (usize, Duration) = (25, Duration::from_secs(1));

impl Upkeep {
    pub(super) fn watch_holds(self: &Arc<Self>, listing: &Arc<Listing>) {
        self.segments_with_holds(listing).for_each(|index| self.watch_segment(listing, index));
    }

    /// None if the product makes no holds, or if this instance leaves them to others.
    fn segments_with_holds(&self, listing: &Listing) -> impl Iterator<Item = SegmentIndex> + use<> {
        let is_our_job = self.catalog.resources.options.does_upkeep && listing.rules.get(Rules::may_have_holds);
        listing.blueprint.segment_indexes().take_while(move |_| is_our_job)
    }

    fn watch_segment(self: &Arc<Self>, listing: &Arc<Listing>, index: SegmentIndex) {
        let watch = self.watch_of(listing);
        if watch.segments.lock().insert(index, true).is_none() {
            let watcher = Watcher { watch, index, holds: Holds::of(&listing.blueprint, index) };
            self.catalog.resources.spawn(watcher.run(Arc::downgrade(self)));
        }
    }
}

/// Watches one segment, until it has no holds and its product is idle.
struct Watcher {
    watch: Arc<Watch>,
    index: SegmentIndex,
    holds: Holds,
}

impl Watcher {
    async fn run(self, upkeep: Weak<Upkeep>) {
        let mut has_warned = false;
        while let (Some(upkeep), Some(listing)) = (upkeep.upgrade(), self.watch.listing.upgrade()) {
            // Listen before the look, so that a write during the look is not missed.
            let in_use = self.watch.in_use.notified();
            let pause = Box::pin(self.expire_due(&upkeep, &listing)).await.unwrap_or_else(|error| {
                if matches!(error, SaleError::Unreadable(_)) && !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(product = ?&*listing.blueprint.id, segment = self.index, "holds cannot expire: {error}");
                }
                Some(2 * SHORTEST_PAUSE)
            });
            drop((upkeep, listing));
            let Some(pause) = pause else { return };
            let _woken_or_not = timeout(pause, in_use).await;
        }
    }

    /// Returns how long to pause before the next look, or `None` once the watch has ended.
    async fn expire_due(&self, upkeep: &Arc<Upkeep>, listing: &Arc<Listing>) -> Result<Option<Duration>, SaleError> {
        if listing.rules.is_halted() {
            return Ok(None);
        }
        self.watch.segments.lock().insert(self.index, false);
        let may_get_more = listing.activity.goes_on();
        // The last look goes through the barrier, or a failover could bring back a hold that nobody watches.
        let ack = if may_get_more { Ack::Primary } else { Ack::Barrier };
        // No pause is longer than a hold, so a hold that is made meanwhile is seen before it is due.
        let hold = listing.rules.get(|rules| rules.hold_seconds);
        let hold = hold.map_or(LONGEST_PAUSE, |hold| Duration::from_secs(hold.get()));
        let chunk = if listing.blueprint.settings.line.is_some() { CHUNK_IN_A_LINE } else { CHUNK };
        let pause = match self.holds.due(&upkeep.catalog.resources.store, chunk, ack).await? {
            Due::Now(orders) => {
                let (pause, deadline) = (SHORTEST_PAUSE * u32::from(orders.len() < chunk), Instant::now() + PATIENCE);
                upkeep.announced(listing).await;
                listing
                    .product()
                    .segments
                    .at(self.index)
                    .worker
                    .submit(Command::Expire(orders), None, deadline)
                    .await?;
                pause
            }
            Due::In(time) => time.clamp(SHORTEST_PAUSE, hold),
            Due::Never if may_get_more => hold,
            Due::Never => {
                let mut watched = self.watch.segments.lock();
                if !watched[&self.index] {
                    watched.remove(&self.index);
                    return Ok(None);
                }
                SHORTEST_PAUSE
            }
        };
        Ok(Some(pause.min(LONGEST_PAUSE)))
    }
}

/// Finds the holds that were never announced to this instance: those made before it started, or while the
/// catalog's primary was down.
pub async fn sweep(upkeep: Weak<Upkeep>) {
    let mut pace = FIRST_SWEEP;
    while let Some(own) = upkeep.upgrade() {
        let segments =
            |listing: Arc<Listing>| own.segments_with_holds(&listing).map(move |it| (Arc::clone(&listing), it));
        let mut left: VecDeque<_> = own.catalog.listings().into_iter().flat_map(segments).collect();
        drop(own);
        while let Some(own) = upkeep.upgrade().filter(|_| !left.is_empty()) {
            let step: Vec<_> = left.drain(..pace.0.min(left.len())).collect();
            let calls: Vec<_> = step.iter().map(|(it, index)| Holds::of(&it.blueprint, *index).count_call()).collect();
            let (counts, mut pause) = (own.catalog.resources.store.run_all::<u64>(&calls, Ack::Primary).await, pace.1);
            for ((listing, index), count) in step.into_iter().zip(counts) {
                match count {
                    Ok(0) => {}
                    // Only the first sweep tries again. A later one moves on, so that one dead primary does not
                    // keep it from the others.
                    Err(error) if pace == FIRST_SWEEP && !error.is_wrong_type() => {
                        left.push_back((listing, index));
                        pause = 2 * SHORTEST_PAUSE;
                    }
                    Err(_) => {}
                    Ok(_) => own.watch_segment(&listing, index),
                }
            }
            drop(own);
            sleep(pause).await;
        }
        pace = LATER_SWEEPS;
        sleep(LONGEST_PAUSE).await;
    }
}
