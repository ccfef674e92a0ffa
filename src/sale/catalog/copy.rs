//! This instance's copy of the catalog.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::keys::PRODUCTS;
use super::listing::Listing;
use super::record::{Phase, Record};
use super::stored::{self, Found, Name};
use super::unfinished::Unfinished;
use crate::ledger::{CreationId, ProductId};
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::resources::Resources;
use crate::sale::shared_reads::{self, Reader, SharedReads};
use crate::sale::terms::{Blueprint, KnownRules};
use crate::store::Ack;

/// This many products stay loaded and have metrics, even if they are idle: those last used or created.
const IN_FOCUS_AT_LEAST: usize = 32;
/// So do all that were in use this recently, up to the next number.
const IN_FOCUS_FOR: Duration = Duration::from_mins(5);
const IN_FOCUS_AT_MOST: usize = 500;

/// A [`Listing`] of every product that is on sale. Requests are served from this copy, so known products go on
/// selling while the catalog's primary is down. It learns from every record that passes through it, and upkeep
/// refreshes it each second.
pub struct Catalog {
    pub resources: Arc<Resources>,
    known: RwLock<Known>,
    fetches: SharedReads<Name, Result<Arc<Listing>, SaleError>>,
    /// The ids of the records that could not be read at the last refresh, so that each is logged once.
    unreadable: Mutex<HashSet<Vec<u8>>>,
    /// The latest first.
    pub(super) deletions: Mutex<VecDeque<Arc<Blueprint>>>,
    pub unfinished: Unfinished,
    additions: mpsc::UnboundedSender<Weak<Listing>>,
}

#[derive(Default)]
struct Known {
    by_id: BTreeMap<ProductId, Arc<Listing>>,
    by_creation: HashMap<CreationId, Arc<Listing>>,
}

impl Known {
    fn get(&self, name: &Name) -> Option<Arc<Listing>> {
        match name {
            Name::Id(id) => self.by_id.get(id).cloned(),
            Name::Creation(creation) => self.by_creation.get(creation).cloned(),
        }
    }

    fn remove(&mut self, listing: &Listing) {
        self.by_id.remove(&listing.blueprint.id);
        self.by_creation.remove(&listing.blueprint.creation);
        listing.product_in_passing().unsubscribe();
    }
}

impl Catalog {
    /// Each listing that is added to the copy is sent to `additions`.
    pub fn new(resources: &Arc<Resources>, additions: mpsc::UnboundedSender<Weak<Listing>>) -> Self {
        let ((known, unreadable, deletions, unfinished), fetches) = (Default::default(), SharedReads::new(resources));
        Self { resources: Arc::clone(resources), known, fetches, unreadable, deletions, unfinished, additions }
    }

    pub fn cached(&self, name: &Name) -> Option<Arc<Listing>> {
        self.known.read().get(name)
    }

    /// In the order of their ids.
    pub fn listings(&self) -> Vec<Arc<Listing>> {
        self.known.read().by_id.values().cloned().collect()
    }

    /// The products that some instance may be writing to.
    pub fn active_listings(&self) -> Vec<Arc<Listing>> {
        let now = Some(Instant::now());
        self.known.read().by_id.values().filter(|listing| listing.activity.until() > now).cloned().collect()
    }

    /// The products that stay loaded and have metrics, and then the rest.
    pub fn split_by_focus(&self) -> [Vec<Arc<Listing>>; 2] {
        let (mut listings, now) = (self.listings(), Instant::now());
        let recent_use = |listing: &Listing| listing.activity.until().filter(|until| now < *until + IN_FOCUS_FOR);
        listings.sort_by_cached_key(|it| Reverse((recent_use(it), it.activity.until().unwrap_or(it.since))));
        let in_use = listings.iter().take_while(|listing| recent_use(listing).is_some()).count();
        let rest = listings.split_off(in_use.clamp(IN_FOCUS_AT_LEAST, IN_FOCUS_AT_MOST).min(listings.len()));
        [listings, rest]
    }

    /// Asks Redis, in a read shared with whoever else is asking.
    pub async fn fetch(self: &Arc<Self>, name: Name) -> Result<Arc<Listing>, SaleError> {
        shared_reads::ask(self, name).await?
    }

    /// The product that has this id now. If Redis does not answer, the one that last had it.
    pub async fn fetch_or_recall(self: &Arc<Self>, id: &ProductId) -> Result<Arc<Product>, SaleError> {
        let name = Name::Id(id.clone());
        let listing = match self.fetch(name.clone()).await {
            Err(error @ (SaleError::Unavailable(_) | SaleError::Forgotten(_))) => self.cached(&name).ok_or(error),
            found => found,
        };
        Ok(listing?.product())
    }

    /// Brings the copy up to date, and returns the records that upkeep has work on.
    pub async fn refresh(&self) -> Result<Vec<Record>, SaleError> {
        let asked_at = Instant::now();
        let mut stored = stored::read_all(&self.resources.store).await?;
        // Decoding thousands of records would stall a sale, and few have changed.
        let mut changed = self.listings();
        changed.retain(|listing| {
            let id = listing.blueprint.id.as_bytes();
            !(stored.get(id).is_some_and(|record| listing.knows(record)) && stored.remove(id).is_some())
        });
        let records = self.decode_all(stored).into_iter();
        let mut by_id: BTreeMap<ProductId, Record> = records.map(|record| (record.id().clone(), record)).collect();
        for id in changed.iter().map(|listing| &listing.blueprint.id) {
            let (name, is_unreadable) = (Name::Id(id.clone()), self.unreadable.lock().contains(id.as_bytes()));
            if !is_unreadable && self.check_remembered(&name, by_id.get(id), asked_at).await.is_err() {
                by_id.remove(id);
            } else if !by_id.contains_key(id) {
                self.learn(&name, None, asked_at);
            }
        }
        for (id, record) in &by_id {
            self.learn_durable(id, Some(record), asked_at);
        }
        Ok(by_id.into_values().filter(|record| !record.is_at_rest()).collect())
    }

    fn decode_all(&self, stored: BTreeMap<Vec<u8>, Vec<u8>>) -> Vec<Record> {
        let (mut unreadable, mut records) = (self.unreadable.lock(), Vec::new());
        let logged = std::mem::take(&mut *unreadable);
        for (id, bytes) in stored {
            match Record::decode(Some(&id), bytes) {
                Ok(record) => records.push(record),
                Err(error) => {
                    if !logged.contains(&id) {
                        tracing::warn!(product = ?String::from_utf8_lossy(&id), "not on sale: {error}");
                    }
                    unreadable.insert(id);
                }
            }
        }
        records
    }

    /// Whether the catalog and each of this product's segments have the replicas of `--min-replicas`, and evict nothing.
    pub fn check_takes_writes(&self, record: &Record) -> Result<(), SaleError> {
        let product = self.product_of(record);
        let mut keys = product.segments.stored().map(|segment| &*segment.keys.stock).chain([PRODUCTS]);
        Ok(keys.try_for_each(|key| self.resources.store.check_takes_writes(key))?)
    }

    /// Fails if the copy lacks a product whose record could not be read.
    pub fn check_all_readable(&self) -> Result<(), SaleError> {
        match self.unreadable.lock().len() {
            0 => Ok(()),
            count => Err(SaleError::Unreadable(format!("{count} of the catalog's records"))),
        }
    }

    /// Changes with every record.
    pub async fn revision(&self) -> Result<Option<Vec<u8>>, SaleError> {
        stored::revision(&self.resources.store).await
    }

    /// A record that a failover cannot take back, and so one that may be acted on.
    pub async fn durable_record(&self, id: &ProductId) -> Found {
        let asked_at = Instant::now();
        let record = stored::find_one(&self.resources.store, id).await?;
        self.check_believable(id, record.as_ref(), asked_at).await?;
        // A repeat of its creation may have taken the id of a product that was flushed.
        if record.as_ref().is_some_and(|it| it.phase == Phase::Creating) {
            self.check_not_just_flushed(asked_at).await?;
        }
        Ok(record)
    }

    /// Replaces `old`, unless someone else has. Either way, returns the durable record as it now
    /// stands. To create a product, pass a new record as `old`: it expects that none is stored.
    pub async fn swap(&self, old: &Record, new: Option<&Record>) -> Found {
        self.swap_if(old, new, None).await
    }

    /// Like [`Self::swap`] to the phase `Erasing`, but it also changes nothing if a sink is known beside these.
    pub async fn begin_erasing(&self, old: &Record, sinks: &[String]) -> Found {
        self.check_not_just_flushed(Instant::now()).await?;
        self.swap_if(old, Some(&old.in_phase(Phase::Erasing)), Some(sinks)).await
    }

    async fn swap_if(&self, old: &Record, new: Option<&Record>, only_sinks: Option<&[String]>) -> Found {
        let asked_at = Instant::now();
        let record = stored::swap(&self.resources.store, old, new, only_sinks).await?;
        self.check_believable(old.id(), record.as_ref(), asked_at).await.map_err(SaleError::after_a_write)?;
        self.learn_durable(old.id(), record.as_ref(), asked_at);
        Ok(record)
    }

    /// The product of a record in any phase, without adding it to the copy.
    pub fn product_of(&self, record: &Record) -> Arc<Product> {
        let build =
            || Product::new(Arc::clone(&record.blueprint), KnownRules::new(&record.rules), &self.resources).into();
        self.listing_of(record).map_or_else(build, |listing| listing.product_in_passing())
    }

    pub fn listing_of(&self, record: &Record) -> Option<Arc<Listing>> {
        self.cached(&Name::Creation(record.creation())).filter(|listing| listing.blueprint.era == record.blueprint.era)
    }

    pub fn drop_listing(&self, listing: &Arc<Listing>) {
        let mut known = self.known.write();
        if known.by_id.get(&listing.blueprint.id).is_some_and(|listed| Arc::ptr_eq(listed, listing)) {
            known.remove(listing);
        }
    }

    /// Anything but a product that is on sale, and in the copy already.
    fn is_news(&self, found: &Found) -> bool {
        let is_known = |record: &Record| record.is_on_sale() && self.listing_of(record).is_some();
        found.as_ref().is_ok_and(|record| !record.as_ref().is_some_and(is_known))
    }

    /// Like [`Self::learn`] for a read through the barrier, whose rules can be learnt too.
    pub fn learn_durable(&self, id: &ProductId, found: Option<&Record>, asked_at: Instant) {
        let listing = self.learn(&Name::Id(id.clone()), found, asked_at);
        if let Some((listing, record)) =
            listing.zip(found).filter(|(it, record)| it.blueprint.edition() == record.edition())
        {
            listing.learn(record);
        }
    }

    /// Updates the copy with what a read that began at `asked_at` found under `name`.
    fn learn(&self, name: &Name, found: Option<&Record>, asked_at: Instant) -> Option<Arc<Listing>> {
        let name = found.map_or_else(|| name.clone(), |record| Name::Id(record.id().clone()));
        let on_sale = found.filter(|record| record.is_on_sale());
        on_sale.inspect(|record| self.unfinished.note_id_taken_by(&record.blueprint));
        found.filter(|record| record.phase == Phase::Erasing).inspect(|record| self.note_deletion(&record.blueprint));

        let mut known = self.known.write();
        if let Some(old) = known.get(&name) {
            // A read that began before the listing was added cannot show that its product is gone.
            if on_sale.is_some_and(|new| new.edition() == old.blueprint.edition()) || old.since >= asked_at {
                return Some(old);
            }
            known.remove(&old);
        }
        let new = Arc::new(Listing::new(on_sale?, &self.resources));
        known.by_id.insert(new.blueprint.id.clone(), Arc::clone(&new));
        known.by_creation.insert(new.blueprint.creation, Arc::clone(&new));
        let _stopping = self.additions.send(Arc::downgrade(&new));
        Some(new)
    }
}

impl Reader<Name> for Catalog {
    type Answer = Result<Arc<Listing>, SaleError>;

    fn shared_reads(&self) -> &SharedReads<Name, Self::Answer> {
        &self.fetches
    }

    async fn read_all(&self, names: Vec<Name>) -> Result<Vec<Self::Answer>, SaleError> {
        let asked_at = Instant::now();
        let mut records = stored::find(&self.resources.store, &names, Ack::Primary).await?;
        // News needs the barrier. A primary that has been replaced lacks the products made since, and
        // a failover can take back a creation's last step, which would hide the orders made meanwhile.
        if records.iter().any(|found| self.is_news(found)) && !planted!("catalog-news-without-barrier") {
            match stored::find(&self.resources.store, &names, Ack::Barrier).await {
                Ok(durable) => records = durable,
                Err(error) => records.iter_mut().filter(|it| self.is_news(it)).for_each(|it| *it = Err(error.clone())),
            }
        }
        for (name, found) in names.iter().zip(&mut records).filter(|(_, found)| self.is_news(found)) {
            let record = found.as_ref().ok().and_then(Option::as_ref);
            if let Err(error) = self.check_remembered(name, record, asked_at).await {
                *found = Err(error);
            }
        }
        // A repeat of its creation may have taken the id of a product that was flushed.
        let is_absent =
            |found: &Found| found.as_ref().is_ok_and(|it| it.as_ref().is_none_or(|it| it.phase == Phase::Creating));
        if records.iter().any(is_absent)
            && let Err(error) = self.check_not_just_flushed(asked_at).await
        {
            records.iter_mut().filter(|it| is_absent(it)).for_each(|it| *it = Err(error.clone()));
        }
        let answer = |(name, record): (Name, Found)| {
            let listing = self.learn(&name, record?.as_ref(), asked_at);
            match name {
                Name::Id(id) => listing.ok_or(SaleError::ProductNotFound(id)),
                Name::Creation(creation) => {
                    listing.filter(|listing| listing.blueprint.creation == creation).ok_or(SaleError::ORDER_NOT_FOUND)
                }
            }
        };
        Ok(names.into_iter().zip(records).map(answer).collect())
    }
}
