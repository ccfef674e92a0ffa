//! How many stand before an entry. All who poll an instance share one count of the product's line.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::{Instant, timeout};

use crate::ledger::{Order, Places, Prospect, Units};
use crate::sale::error::SaleError;
use crate::sale::segments::{Progress, Segments};
use crate::store::Ack;

const KEPT_FOR: Duration = Duration::from_secs(1);
/// A count that had to read very many entries is kept for longer, so that counting takes a small part of Redis's time.
const KEPT_FOR_EACH_ENTRY: Duration = Duration::from_micros(100);
/// A count that is due still answers for this long, while the next is made.
const GRACE: Duration = Duration::from_millis(750);
/// An order is shown without its place, rather than not at all.
const PATIENCE: Duration = Duration::from_millis(500);
const PACE_IS_OF: Duration = Duration::from_mins(1);

pub struct PlaceCounter {
    segments: Arc<Segments>,
    latest: ArcSwapOption<Latest>,
    counting: Arc<Mutex<()>>,
}

struct Latest {
    due_at: Instant,
    /// `None` if it failed.
    count: Option<Arc<Count>>,
    /// A few counts of the last while, the oldest first. They show the line's pace.
    earlier: Vec<(Instant, Arc<Count>)>,
}

struct Count {
    /// From before the line was read.
    progress: Progress,
    places: Places,
    unsold: Units,
    entries_read: usize,
}

impl PlaceCounter {
    pub fn new(segments: &Arc<Segments>) -> Self {
        Self { segments: Arc::clone(segments), latest: ArcSwapOption::empty(), counting: Arc::default() }
    }

    /// `None` before the draw, and while a segment cannot be read.
    pub async fn prospect_of(self: &Arc<Self>, order: &Order) -> Option<Prospect> {
        let rank = self.segments.rules.get(|rules| {
            Some(rules.line.as_ref().filter(|line| !line.awaits_its_draw())?.rank(&order.user, order.place?))
        })?;
        let lasts = |beyond: Duration| self.latest.load_full().filter(|it| Instant::now() < it.due_at + beyond);
        if lasts(Duration::ZERO).is_none()
            && let Ok(counting) = Arc::clone(&self.counting).try_lock_owned()
        {
            self.segments.resources.spawn(Arc::clone(self).count_and_keep(counting));
        }
        if lasts(GRACE).is_none() {
            let _counted = timeout(PATIENCE, self.counting.lock()).await;
        }
        let (latest, variant) = (lasts(GRACE)?, order.units.variants().next()?);
        let variants = self.segments.rules.variants();
        let stocks = variants.demand(&Units::of(variant, 1));
        let ahead_in = |places: &Places| variants.takers_of(&stocks).map(|it| places.ahead_of(it, rank)).sum::<u64>();
        let Count { places, unsold, .. } = &**latest.count.as_ref()?;
        let ahead = ahead_in(places);
        // The line's pace promises nothing to an entry that the stock cannot reach.
        // Each entry ahead wants at least one unit of its variant.
        let is_in_reach = variants.demand(&order.units).iter().all(|(stock, own)| {
            let wanted_by = |taker| places.ahead_of(taker, rank) * variants.demand(&Units::of(taker, 1)).get(stock);
            own + variants.takers_of(&Units::of(stock, 1)).map(wanted_by).sum::<u64>() <= unsold.get(stock)
        });
        let seconds = latest.earlier.first().filter(|_| is_in_reach).and_then(|(then, count)| {
            let gained = ahead_in(&count.places).checked_sub(ahead).filter(|gained| *gained > 0)?;
            Some(((ahead + 1) * then.elapsed().as_millis() as u64).div_ceil(1_000 * gained))
        });
        Some(Prospect { ahead, seconds })
    }

    async fn count_and_keep(self: Arc<Self>, _counting: OwnedMutexGuard<()>) {
        let (began, count) = (Instant::now(), self.count().await.ok());
        let for_its_cost = KEPT_FOR_EACH_ENTRY * count.as_ref().map_or(0, |count| count.entries_read as u32);
        let mut earlier = self.latest.load().as_ref().map(|latest| latest.earlier.clone()).unwrap_or_default();
        earlier.retain(|(then, _)| then.elapsed() < PACE_IS_OF);
        if earlier.last().is_none_or(|(then, _)| then.elapsed() > PACE_IS_OF / 3) {
            earlier.extend(count.clone().map(|count| (began, count)));
        }
        self.latest.store(Some(Arc::new(Latest { due_at: began + KEPT_FOR.max(for_its_cost), count, earlier })));
    }

    async fn count(&self) -> Result<Arc<Count>, SaleError> {
        let progress = self.segments.progress(Ack::Primary).await?;
        let last = self.latest.load_full().and_then(|latest| latest.count.clone());
        if let Some(unchanged) = last.filter(|last| last.progress == progress) {
            return Ok(unchanged);
        }
        let (tally, entries_read) = self.segments.tally(&self.segments.rules.get(Clone::clone)).await?;
        let unsold = self.segments.standing(Ack::Primary).await?.unsold();
        Ok(Arc::new(Count { progress, places: tally.into_places(), unsold, entries_read }))
    }
}
