//! Which products exist. Each instance keeps a copy, so that known products go on selling while
//! the catalog's primary is down.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

use super::known_rules::KnownRules;
use super::listing::Listing;
use super::product::Product;
use super::record::{Phase, Record};
use super::resources::Resources;
use super::shared_reads::{self, Reader, SharedReads};
use super::{SaleError, WRITE_LIFETIME, line};
use crate::ledger::{CreationId, ProductId};
use crate::store::{Ack, Call, Script};

const PRODUCTS: &str = "seckill:{catalog}:products";
pub const CREATIONS: &str = "seckill:{catalog}:creations";
const REVISION: &str = "seckill:{catalog}:revision";
pub const ACTIVE: &str = "seckill:{catalog}:active";
pub const DELETED: &str = "seckill:{catalog}:deleted";
pub const SINKS: &str = "seckill:{catalog}:sinks";
pub const AWAITED: &str = "seckill:{catalog}:awaited";

const ANY_SINKS: &str = "*";

/// This many products stay loaded and have metrics, even if they are idle: those last used or created.
const IN_FOCUS_AT_LEAST: usize = 32;
/// So do all that were in use this recently, up to the next number.
const IN_FOCUS_FOR: Duration = Duration::from_mins(5);
const IN_FOCUS_AT_MOST: usize = 500;

static FIND: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("find.lua")));
static SWAP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("swap.lua")));

/// A request names a product by its id, and an order id names one by its creation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Id(ProductId),
    Creation(CreationId),
}

type Found = Result<Option<Record>, SaleError>;

pub struct Catalog {
    pub resources: Arc<Resources>,
    own: Weak<Self>,
    known: RwLock<Known>,
    fetches: SharedReads<Name, Result<Arc<Listing>, SaleError>>,
    /// The ids of the records that could not be read at the last refresh, so that each is logged once.
    unreadable: Mutex<HashSet<Vec<u8>>>,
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
}

impl Catalog {
    pub fn new(resources: &Arc<Resources>) -> Arc<Self> {
        let ((known, unreadable), fetches) = (Default::default(), SharedReads::new(resources));
        Arc::new_cyclic(|own| Self { resources: Arc::clone(resources), own: own.clone(), known, fetches, unreadable })
    }

    pub fn cached(&self, name: &Name) -> Option<Arc<Listing>> {
        self.known.read().get(name)
    }

    /// In the order of their ids.
    pub fn listings(&self) -> Vec<Arc<Listing>> {
        self.known.read().by_id.values().cloned().collect()
    }

    /// Those that some instance may be writing to.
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
            Err(error @ SaleError::Unavailable(_)) => self.cached(&name).ok_or(error),
            found => found,
        };
        Ok(listing?.product())
    }

    /// Brings the copy up to date, and returns the records whose change is unfinished.
    pub async fn refresh(&self) -> Result<Vec<Record>, SaleError> {
        let asked_at = Instant::now();
        let mut stored: BTreeMap<Vec<u8>, Vec<u8>> =
            self.resources.store.run(Call::plain("HGETALL", PRODUCTS), Ack::Barrier).await?;
        // Decoding thousands of records would stall a sale, and few have changed.
        let mut changed = self.listings();
        changed.retain(|listing| {
            let Record { id, phase, stored_as, .. } = &listing.record;
            let is_same = stored.get(id.as_bytes()).is_some_and(|bytes| bytes == stored_as.as_bytes());
            !(is_same && *phase == Phase::Live && stored.remove(id.as_bytes()).is_some())
        });
        let mut records = self.decode_all(stored);
        let by_id: BTreeMap<&ProductId, &Record> = records.iter().map(|record| (&record.id, record)).collect();
        for gone in changed.iter().filter(|listing| !by_id.contains_key(&listing.record.id)) {
            self.learn(&Name::Id(gone.record.id.clone()), None, asked_at);
        }
        for (id, record) in by_id {
            self.learn(&Name::Id(id.clone()), Some(record), asked_at);
            self.learn_rules(record);
        }
        records.retain(|record| record.phase != Phase::Live);
        Ok(records)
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
        let mut keys = product.segments.iter().map(|segment| segment.stock_key()).chain([PRODUCTS]);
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
        Ok(self.resources.store.run(Call::plain("GET", REVISION), Ack::Primary).await?)
    }

    /// A record that a failover cannot take back, and so one that may be acted on.
    pub async fn durable_record(&self, id: &ProductId) -> Result<Option<Record>, SaleError> {
        let record: Option<Vec<u8>> =
            self.resources.store.run(Call::plain("HGET", PRODUCTS).arg(&**id), Ack::Barrier).await?;
        record.map(|record| Record::decode(Some(id.as_bytes()), record)).transpose()
    }

    /// Replaces `old`, unless someone else has. Either way, returns the durable record as it now
    /// stands. To create a product, pass a new record as `old`: it expects that none is stored.
    pub async fn swap(&self, old: &Record, new: Option<&Record>) -> Result<Option<Record>, SaleError> {
        self.swap_if(old, new, ANY_SINKS).await
    }

    /// Like [`Self::swap`] to the phase `Erasing`, but it also changes nothing if a sink is known beside these.
    pub async fn begin_erasing(&self, old: &Record, sinks: &[String]) -> Result<Option<Record>, SaleError> {
        self.swap_if(old, Some(&old.in_phase(Phase::Erasing)), &sinks.join(" ")).await
    }

    async fn swap_if(&self, old: &Record, new: Option<&Record>, sinks: &str) -> Result<Option<Record>, SaleError> {
        let asked_at = Instant::now();
        let call = Call::script(&SWAP, &[PRODUCTS, CREATIONS, REVISION, ACTIVE, DELETED, SINKS, AWAITED])
            .arg(&*old.id)
            .arg(old.creation.to_string())
            .arg(&old.stored_as)
            .arg(new.map(Record::encode).unwrap_or_default())
            .arg((new.is_none_or(|new| new.phase == Phase::Erasing), sinks))
            .with_deadline(asked_at + WRITE_LIFETIME);
        let record: Option<Vec<u8>> =
            self.resources.store.run(call, Ack::Barrier).await.map_err(SaleError::of_write)?;
        let record = record.map(|record| Record::decode(Some(old.id.as_bytes()), record)).transpose()?;
        self.learn(&Name::Id(old.id.clone()), record.as_ref(), asked_at);
        record.iter().for_each(|record| self.learn_rules(record));
        Ok(record)
    }

    /// The product of a record in any phase, without adding it to the copy.
    pub fn product_of(&self, record: &Record) -> Arc<Product> {
        let build = || Arc::new(Product::new(record.clone(), KnownRules::new(&record.rules), &self.resources));
        self.cached(&Name::Creation(record.creation)).map_or_else(build, |listing| listing.product_in_passing())
    }

    async fn find(&self, names: &[Name], ack: Ack) -> Result<Vec<Found>, SaleError> {
        let call = names.iter().fold(Call::script(&FIND, &[PRODUCTS, CREATIONS]), |call, name| match name {
            Name::Id(id) => call.arg("id").arg(&**id),
            Name::Creation(creation) => call.arg("creation").arg(creation.to_string()),
        });
        let records: Vec<Option<Vec<u8>>> = self.resources.store.run(call, ack).await?;
        let decode = |(name, record): (&Name, Option<Vec<u8>>)| {
            let id = if let Name::Id(id) = name { Some(id.as_bytes()) } else { None };
            record.map(|record| Record::decode(id, record)).transpose()
        };
        Ok(names.iter().zip(records).map(decode).collect())
    }

    /// Anything but a product that is on sale, and in the copy already.
    fn is_news(&self, found: &Found) -> bool {
        let is_known = |record: &Record| record.is_on_sale() && self.cached(&Name::Creation(record.creation)).is_some();
        found.as_ref().is_ok_and(|record| !record.as_ref().is_some_and(is_known))
    }

    /// Only from a record that was read through the barrier.
    fn learn_rules(&self, record: &Record) {
        self.cached(&Name::Creation(record.creation)).inspect(|listing| listing.known_rules.learn(&record.rules));
    }

    /// Updates the copy with what a read that began at `asked_at` found under `name`.
    fn learn(&self, name: &Name, found: Option<&Record>, asked_at: Instant) -> Option<Arc<Listing>> {
        let name = found.map_or_else(|| name.clone(), |record| Name::Id(record.id.clone()));
        let on_sale = found.filter(|record| record.is_on_sale());

        let mut known = self.known.write();
        if let Some(old) = known.get(&name) {
            // A read that began before it was added cannot remove it.
            if on_sale.is_some_and(|new| new.creation == old.record.creation) || old.since > asked_at {
                return Some(old);
            }
            known.by_id.remove(&old.record.id);
            known.by_creation.remove(&old.record.creation);
            old.product_in_passing().unsubscribe();
        }
        let new = Listing::new(on_sale?, &self.resources);
        known.by_id.insert(new.record.id.clone(), Arc::clone(&new));
        known.by_creation.insert(new.record.creation, Arc::clone(&new));
        if new.record.rules.line.is_some() && self.resources.options.does_upkeep {
            self.resources.spawn(line::watch(self.own.clone(), Arc::downgrade(&new)));
        }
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
        let mut records = self.find(&names, Ack::Primary).await?;
        // News needs the barrier. A primary that has been replaced lacks the products made since, and
        // a failover can take back a creation's last step, which would hide the orders made meanwhile.
        if records.iter().any(|found| self.is_news(found)) && !planted!("catalog-news-without-barrier") {
            match self.find(&names, Ack::Barrier).await {
                Ok(durable) => records = durable,
                Err(error) => records.iter_mut().filter(|it| self.is_news(it)).for_each(|it| *it = Err(error.clone())),
            }
        }
        let answer = |(name, record): (Name, Found)| {
            let listing = self.learn(&name, record?.as_ref(), asked_at);
            match name {
                Name::Id(id) => listing.ok_or(SaleError::ProductNotFound(id)),
                Name::Creation(creation) => {
                    listing.filter(|listing| listing.record.creation == creation).ok_or(SaleError::ORDER_NOT_FOUND)
                }
            }
        };
        Ok(names.into_iter().zip(records).map(answer).collect())
    }
}
