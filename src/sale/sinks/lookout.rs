//! Finds where each product's feed ends, for one cheap command on each segment. A sink reads only the
//! feeds that end beyond its cursor, so a product with no news costs Redis next to nothing.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Sinks;
use crate::ledger::{CreationId, ProductId};
use crate::sale::catalog::keys::AWAITED;
use crate::sale::catalog::{Catalog, Listing, Name};
use crate::sale::error::SaleError;
use crate::sale::reports::Cursor;
use crate::sale::segment::last_event_calls;
use crate::store::{Ack, Call};

/// An instance announces the products that it writes to. Those are looked at in turn, this many a
/// second, and each within the longest pause.
const ANNOUNCED: Pace = Pace { a_second: 100, shortest_pause: Duration::ZERO, longest_pause: Duration::from_secs(5) };
/// An announcement can be lost, so the rest are looked at too.
const IDLE: Pace =
    Pace { a_second: 20, shortest_pause: Duration::from_secs(1), longest_pause: Duration::from_secs(20) };
/// A look may come this much early, so that one which is due every second does not slip to every other round.
const LEEWAY: Duration = Duration::from_millis(100);
const PRODUCTS_IN_A_ROUND_TRIP: usize = 200;

struct Pace {
    a_second: u32,
    shortest_pause: Duration,
    longest_pause: Duration,
}

pub struct Lookout {
    catalog: Arc<Catalog>,
    has_read_the_catalog: bool,
    /// From the sink, until the first look that can tell which of them have gone.
    known: Vec<ProductId>,
    feeds: BTreeMap<ProductId, Feed>,
    awaited: HashSet<CreationId>,
    trouble: Option<SaleError>,
}

struct Feed {
    listing: Arc<Listing>,
    is_announced: bool,
    /// As last seen.
    end: Option<Cursor>,
    looked_at: Option<Instant>,
    /// When it last had news, or was announced anew.
    stirred_at: Option<Instant>,
}

pub struct Round {
    pub sightings: Vec<Sighting>,
    /// Why there may be products that the lookout knows nothing of.
    pub trouble: Option<SaleError>,
}

pub struct Sighting {
    pub product: ProductId,
    /// Through the barrier. `None` if the product has gone or a segment cannot be read; reading the feed tells which.
    pub end: Option<Cursor>,
    /// The lookout has not seen an end of this feed before.
    pub is_first: bool,
    /// A deletion waits for the sinks to take its events.
    pub is_awaited: bool,
}

impl Sinks {
    /// `known` are the products that the sink has a place in. Those that are not on sale are sighted as gone.
    pub fn lookout(&self, known: Vec<ProductId>) -> Lookout {
        let (has_read_the_catalog, feeds, awaited, trouble) = Default::default();
        Lookout { catalog: Arc::clone(&self.catalog), has_read_the_catalog, known, feeds, awaited, trouble }
    }
}

impl Lookout {
    /// Learns which products deletions wait for, and returns whether there are any. Call it before each look.
    pub async fn listen(&mut self) -> bool {
        (self.awaited, self.trouble) = match self.read_awaited().await {
            Ok(awaited) => (awaited, self.catalog.check_all_readable().err()),
            Err(error) => (HashSet::new(), Some(error)),
        };
        !self.awaited.is_empty()
    }

    async fn read_awaited(&mut self) -> Result<HashSet<CreationId>, SaleError> {
        if !self.has_read_the_catalog {
            self.catalog.refresh().await?;
            self.has_read_the_catalog = true;
        }
        let stored: Vec<(String, String)> =
            self.catalog.resources.store.run(Call::plain("HGETALL", AWAITED), Ack::Primary).await?;
        let mut awaited = HashSet::new();
        for creation in stored.into_iter().filter_map(|(creation, _)| creation.parse().ok()) {
            // The copy of the catalog may be a second old, which is longer than a deletion can wait.
            let name = Name::Creation(creation);
            if self.catalog.cached(&name).is_some() || self.catalog.fetch(name).await.is_ok() {
                awaited.insert(creation);
            }
        }
        Ok(awaited)
    }

    /// Looks at the products that are due. The first look is at all of them.
    pub async fn look(&mut self) -> Round {
        let gone = |product| Sighting { product, end: None, is_first: false, is_awaited: false };
        let mut sightings: Vec<Sighting> = self.follow_the_catalog().into_iter().map(gone).collect();

        let (now, announced) = (Instant::now(), self.feeds.values().filter(|feed| feed.is_announced).count());
        let pauses = [IDLE.pause_among(self.feeds.len()), ANNOUNCED.pause_among(announced)];
        let is_awaited = |feed: &Feed| self.awaited.contains(&feed.listing.blueprint.creation);
        let is_due = |feed: &&mut Feed| is_awaited(feed) || feed.is_due(now, pauses[usize::from(feed.is_announced)]);
        let mut due: Vec<&mut Feed> = self.feeds.values_mut().filter(is_due).collect();
        for feeds in due.chunks_mut(PRODUCTS_IN_A_ROUND_TRIP) {
            let calls: Vec<Call> = feeds.iter().flat_map(|feed| last_event_calls(&feed.listing.blueprint)).collect();
            let mut replies =
                self.catalog.resources.store.run_all::<Option<u64>>(&calls, Ack::Barrier).await.into_iter();
            for feed in feeds {
                let blueprint = &feed.listing.blueprint;
                let last_events: Vec<_> =
                    replies.by_ref().take(blueprint.tags.len()).map(|it| it.ok().flatten()).collect();
                let end = last_events.into_iter().collect::<Option<_>>().map(|read| Cursor::of(blueprint, read));
                let is_first = feed.end.is_none() && end.is_some();
                sightings.push(Sighting {
                    product: blueprint.id.clone(),
                    end: end.clone(),
                    is_first,
                    is_awaited: is_awaited(feed),
                });
                feed.note(end, now);
            }
        }
        Round { sightings, trouble: self.trouble.clone() }
    }

    /// Returns the products that have gone.
    fn follow_the_catalog(&mut self) -> Vec<ProductId> {
        let (mut earlier, now) = (std::mem::take(&mut self.feeds), Instant::now());
        let feed = |listing: Arc<Listing>| {
            let (id, is_announced) = (listing.blueprint.id.clone(), listing.activity.until() > Some(now));
            let known =
                earlier.remove(&id).filter(|feed| feed.listing.blueprint.edition() == listing.blueprint.edition());
            let (was_announced, end, looked_at, stirred_at) =
                known.map(|it| (it.is_announced, it.end, it.looked_at, it.stirred_at)).unwrap_or_default();
            let stirred_at = if is_announced && !was_announced { Some(now) } else { stirred_at };
            (id, Feed { listing, is_announced, end, looked_at, stirred_at })
        };
        self.feeds = self.catalog.listings().into_iter().map(feed).collect();
        let known = if self.has_read_the_catalog { std::mem::take(&mut self.known) } else { Vec::new() };
        earlier.into_keys().chain(known.into_iter().filter(|id| !self.feeds.contains_key(id))).collect()
    }
}

impl Pace {
    fn pause_among(&self, products: usize) -> Duration {
        (Duration::from_secs(products as u64) / self.a_second).clamp(self.shortest_pause, self.longest_pause)
    }
}

impl Feed {
    /// News comes in bursts, so after any the pause begins at nothing and grows with the silence.
    fn is_due(&self, now: Instant, longest_pause: Duration) -> bool {
        let pause = self.stirred_at.map_or(longest_pause, |at| longest_pause.min((now - at) / 2));
        self.looked_at.is_none_or(|at| now + LEEWAY >= at + pause)
    }

    fn note(&mut self, end: Option<Cursor>, now: Instant) {
        if self.end.is_some() && end.is_some() && self.end != end {
            self.stirred_at = Some(now);
        }
        (self.end, self.looked_at) = (end.or(self.end.take()), Some(now));
    }
}
