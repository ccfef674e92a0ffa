//! Reading and replacing the records in Redis.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use tokio::time::Instant;

use super::keys::{ACTIVE, AWAITED, CREATIONS, DELETED, PRODUCTS, REVISION, SINKS};
use super::record::{Phase, Record};
use crate::ledger::{CreationId, Edition, ProductId};
use crate::sale::deadline::WRITE_LIFETIME;
use crate::sale::error::SaleError;
use crate::store::{Ack, Call, Script, Store};

static ADD: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("add.lua")));
static FIND: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("find.lua")));
static SWAP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("swap.lua")));

/// A record with 500 variants has about 40 kB.
const RECORDS_AT_ONCE: usize = 250;

/// A request names a product by its id, and an order id names one by its creation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Id(ProductId),
    Creation(CreationId),
}

pub type Found = Result<Option<Record>, SaleError>;

/// Every record's text by its product's id, through the barrier.
pub async fn read_all(store: &Store) -> Result<BTreeMap<Vec<u8>, Vec<u8>>, SaleError> {
    // Not by `HSCAN`, whose cursor means something else after a failover. A record that it missed would look lost.
    let (ids, mut records): (Vec<Vec<u8>>, _) =
        (store.run(Call::plain("HKEYS", PRODUCTS), Ack::Barrier).await?, BTreeMap::new());
    for page in ids.chunks(RECORDS_AT_ONCE) {
        let call = page.iter().fold(Call::plain("HMGET", PRODUCTS), |call, id| call.arg(&id[..]));
        let found: Vec<Option<Vec<u8>>> = store.run(call, Ack::Barrier).await?;
        records.extend(page.iter().zip(found).filter_map(|(id, record)| Some((id.clone(), record?))));
    }
    Ok(records)
}

pub async fn revision(store: &Store) -> Result<Option<Vec<u8>>, SaleError> {
    Ok(store.run(Call::plain("GET", REVISION), Ack::Primary).await?)
}

pub async fn find(store: &Store, names: &[Name], ack: Ack) -> Result<Vec<Found>, SaleError> {
    // A whole crowd may be asking for one product.
    let distinct = BTreeSet::from_iter(names);
    let call = distinct.iter().fold(Call::script(&FIND, &[PRODUCTS, CREATIONS]), |call, name| match name {
        Name::Id(id) => call.arg("id").arg(&**id),
        Name::Creation(creation) => call.arg("creation").arg(creation.to_string()),
    });
    let records: Vec<Option<Vec<u8>>> = store.run(call, ack).await?;
    let decode = |(name, record): (&Name, Option<Vec<u8>>)| {
        let id = if let Name::Id(id) = name { Some(id.as_bytes()) } else { None };
        record.map(|record| Record::decode(id, record)).transpose()
    };
    let found: BTreeMap<_, Found> = distinct.into_iter().zip(records).map(|it| (it.0, decode(it))).collect();
    Ok(names.iter().map(|name| found[name].clone()).collect())
}

pub async fn find_one(store: &Store, id: &ProductId) -> Found {
    find(store, &[Name::Id(id.clone())], Ack::Barrier).await?.remove(0)
}

/// The era in which the creation was last deleted, if it ever was.
pub async fn deleted_in(store: &Store, creation: CreationId) -> Result<Option<u64>, SaleError> {
    let era: Option<f64> = store.run(Call::plain("ZSCORE", DELETED).arg(creation.to_string()), Ack::Barrier).await?;
    Ok(era.map(|era| era as u64))
}

/// That a product is absent does not show this: Redis may have lost it, or be the wrong one.
pub async fn was_deleted(store: &Store, Edition { creation, era }: Edition) -> Result<bool, SaleError> {
    Ok(deleted_in(store, creation).await? >= Some(era))
}

/// Twice or late: the era only rises, and a restore begins a later one.
pub fn deletion_call(Edition { creation, era }: Edition) -> Call {
    Call::script(&ADD, &[DELETED]).arg(("GT", era, creation.to_string()))
}

/// Twice or late: no effect while the index has the sink, or the mark that it was forgotten.
pub fn sink_call(id: &str, known_until: i64) -> Call {
    Call::script(&ADD, &[SINKS]).arg(("NX", known_until, id))
}

/// Replaces `old` with `new`, unless the record has changed, `new` is of a deleted product, or a sink is known that
/// `only_sinks` lacks.
/// Either way, returns the durable record as it now stands.
pub async fn swap(store: &Store, old: &Record, new: Option<&Record>, only_sinks: Option<&[String]>) -> Found {
    let Edition { creation, era } = new.unwrap_or(old).edition();
    let call = Call::script(&SWAP, &[PRODUCTS, CREATIONS, REVISION, ACTIVE, DELETED, SINKS, AWAITED])
        .arg((&**old.id(), creation.to_string(), era, &old.stored_as, new.map(Record::encode).unwrap_or_default()))
        .arg(new.is_none_or(|new| new.phase == Phase::Erasing))
        .arg(only_sinks.map_or("*".into(), |sinks| sinks.join(" ")))
        .with_deadline(Instant::now() + WRITE_LIFETIME);
    let record: Option<Vec<u8>> = store.run(call, Ack::Barrier).await.map_err(SaleError::of_write)?;
    record.map(|record| Record::decode(Some(old.id().as_bytes()), record)).transpose()
}
