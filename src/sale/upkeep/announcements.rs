//! Which products are in use. An instance announces each product that it writes to, in an index beside the
//! catalog. All instances watch the holds and lines of those products, and leave the idle ones alone.

use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{OptionFuture, join_all};
use tokio::time::{Instant, sleep, timeout};

use super::Upkeep;
use crate::ledger::{CreationId, Rules};
use crate::sale::catalog::keys::{ACTIVE, CREATIONS};
use crate::sale::catalog::{Listing, Name};
use crate::sale::deadline::WRITE_LIFETIME;
use crate::sale::error::SaleError;
use crate::store::{Ack, Call, Script, Store};

static ANNOUNCE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("announce.lua")));
static LIST_ACTIVE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("active.lua")));

/// One announcement covers the requests that arrive within twice this, and is renewed half-way.
const RENEWAL: Duration = Duration::from_secs(10);
/// A hold waits this long for its announcement, and is then made without: a sale does not stop with
/// the catalog's primary. The instance that makes the hold watches it in any case.
const PATIENCE: Duration = Duration::from_millis(100);
/// Half of the shortest hold.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

impl Upkeep {
    /// Call before each write. If the write may leave work for other instances, this gives a future to await first.
    pub fn announce(
        self: &Arc<Self>,
        listing: &Arc<Listing>,
        now: Instant,
    ) -> Option<impl Future<Output = ()> + use<>> {
        let (resources, mut last) = (&self.catalog.resources, listing.activity.last_announcement.lock());
        if last.as_ref().is_none_or(|(at, _)| now >= *at + RENEWAL) {
            let life = 2 * RENEWAL + resources.options.request_timeout + WRITE_LIFETIME;
            self.note_use(listing, life);
            let sending =
                resources.store.threads().spawn(send(resources.store.clone(), listing.blueprint.creation, life));
            let unbroken = last.take().filter(|(at, _)| now < *at + 2 * RENEWAL).map(|(_, first)| first);
            *last = Some((now, unbroken.unwrap_or_else(|| timeout(PATIENCE, sending).map(drop).boxed().shared())));
        }
        let (_, first) = last.as_ref()?;
        (first.peek().is_none() && listing.rules.get(leave_work)).then(|| first.clone())
    }

    /// [`Self::announce`], and the wait if one is needed.
    pub async fn announced(self: &Arc<Self>, listing: &Arc<Listing>) {
        OptionFuture::from(self.announce(listing, Instant::now())).await;
    }

    fn note_use(self: &Arc<Self>, listing: &Arc<Listing>, time: Duration) {
        listing.activity.note_use_for(time);
        self.watch_holds(listing);
    }

    /// Reads the announcements that were in force since a moment, and returns the present one. Both are by the
    /// clock of the catalog's primary.
    async fn read_announcements(self: &Arc<Self>, since: Option<i64>) -> Result<i64, SaleError> {
        let call = Call::script(&LIST_ACTIVE, &[ACTIVE]).arg(since);
        let (now, active): (i64, Vec<(String, f64)>) = self.catalog.resources.store.run(call, Ack::Primary).await?;
        let note = async |(creation, until): (String, f64)| {
            let name = Name::Creation(creation.parse().ok()?);
            let listing = match self.catalog.cached(&name) {
                Some(listing) => listing,
                None => self.catalog.fetch(name).await.ok()?,
            };
            self.note_use(&listing, Duration::from_millis((until as i64 - now).try_into().unwrap_or(0)));
            Some(())
        };
        join_all(active.into_iter().map(note)).await;
        Ok(now)
    }
}

/// Whether a write can leave work for later: a hold to end, or an entry to serve.
fn leave_work(rules: &Rules) -> bool {
    rules.may_have_holds() || rules.line.is_some()
}

async fn send(store: Store, creation: CreationId, life: Duration) {
    let began = Instant::now();
    let call = || Call::script(&ANNOUNCE, &[ACTIVE, CREATIONS]).arg((creation.to_string(), life.as_millis() as u64));
    while store.run::<()>(call(), Ack::Barrier).await.is_err() && began.elapsed() < life {
        sleep(POLL_INTERVAL).await;
    }
}

pub async fn follow_announcements(upkeep: Weak<Upkeep>) {
    let mut last_read = None;
    while let Some(upkeep) = upkeep.upgrade() {
        last_read = upkeep.read_announcements(last_read).await.ok().or(last_read);
        // Any instance may have given the product holds, moved a hold's end, or made an entry that can be served.
        for listing in upkeep.catalog.active_listings().iter().filter(|listing| listing.rules.get(leave_work)) {
            upkeep.watch_holds(listing);
            upkeep.watch_of(listing).in_use.notify_waiters();
        }
        drop(upkeep);
        sleep(POLL_INTERVAL).await;
    }
}
