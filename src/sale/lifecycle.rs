//! Changes that span segments. Each is first recorded in the catalog as a [`Phase`], so whoever
//! finds it unfinished can finish it.

use tokio::time::sleep;

use super::SaleError;
use super::catalog::Catalog;
use super::product::Product;
use super::proofs::PROOF_LIFETIME;
use super::record::{Phase, Record};
use super::segment::Segment;
use crate::ledger::{ProductId, RuleChange, Rules, Scope, Settings, Timestamp};
use crate::lock::RedisLock;
use crate::store::{Ack, Call};

// The loops here repeat only when another admin changed the record meanwhile, and the request timeout ends them.

/// Returns whether this call made the product.
pub async fn create(catalog: &Catalog, id: &ProductId, settings: &Settings) -> Result<bool, SaleError> {
    loop {
        catalog.resources.store.check_reachable()?;
        let topology = catalog.resources.store.topology();
        let ours = Record::new(id, settings, &topology);
        catalog.check_takes_writes(&ours)?;
        let stored = catalog.swap(&ours, Some(&ours)).await?;
        if let Some(record) = finish(catalog, stored).await? {
            if !record.was_created_with(settings, &topology) {
                return Err(SaleError::ProductExists(id.clone()));
            }
            return Ok(record.creation == ours.creation);
        }
    }
}

pub async fn change_rules(catalog: &Catalog, id: &ProductId, change: &RuleChange) -> Result<(), SaleError> {
    let changed = |record: &Record| {
        if record.rules.line.is_some() {
            record.rules.check_not_too_late(change, Timestamp(catalog.resources.store.clock()?))?;
        }
        Ok(Some(record.rules.changed(change, record.tags.len())?))
    };
    replace_rules(catalog, id, changed).await
}

/// Makes a line's draw or closes it, if that is due by the record as it now stands.
pub async fn advance_line(catalog: &Catalog, id: &ProductId, now: Timestamp) -> Result<(), SaleError> {
    replace_rules(catalog, id, |record| Ok(record.rules.advanced(now))).await
}

/// Brings a product to format 2. That raises the version of its rules, which voids every commit that
/// an instance of format 1 has under way.
pub async fn lift(catalog: &Catalog, product: &Record) -> Result<(), SaleError> {
    let lifted = |record: &Record| match record.creation == product.creation {
        true => Ok((!record.rules.lifted).then(|| Rules { lifted: true, ..record.rules.clone() })),
        false => Err(SaleError::ORDER_NOT_FOUND),
    };
    match replace_rules(catalog, &product.id, lifted).await {
        Err(SaleError::ProductNotFound(_)) => Err(SaleError::ORDER_NOT_FOUND),
        result => result,
    }
}

/// `new_rules` gives `None` if the record's own will do.
async fn replace_rules(
    catalog: &Catalog,
    id: &ProductId,
    new_rules: impl Fn(&Record) -> Result<Option<Rules>, SaleError>,
) -> Result<(), SaleError> {
    let mut stored = catalog.durable_record(id).await?;
    while let Some(record) = stored {
        if !matches!(record.phase, Phase::Live | Phase::Changing) {
            stored = finish(catalog, Some(record)).await?;
            continue;
        }
        let Some(new) = new_rules(&record)? else { return finish(catalog, Some(record)).await.map(drop) };
        // A sale must be stoppable whatever state Redis is in.
        if new != (Rules { paused: true, ..record.rules.clone() }) {
            catalog.check_takes_writes(&record)?;
        }
        // The record holds the whole rule set, so spreading this one also finishes one under way.
        let next = record.with_rules(Phase::Changing, |rules| *rules = new);
        stored = catalog.swap(&record, Some(&next)).await?;
        if stored.as_ref().is_some_and(|stored| stored.creation == next.creation && stored.rules == next.rules) {
            return finish(catalog, stored).await.map(drop);
        }
    }
    Err(SaleError::ProductNotFound(id.clone()))
}

pub async fn delete(catalog: &Catalog, id: &ProductId, force: bool) -> Result<(), SaleError> {
    let mut stored = catalog.durable_record(id).await?;
    let doomed = stored.as_ref().ok_or_else(|| SaleError::ProductNotFound(id.clone()))?.creation;
    while let Some(record) = stored.filter(|record| record.creation == doomed) {
        catalog.check_takes_writes(&record)?;
        let next = if force || !record.is_on_sale() {
            record.in_phase(Phase::Erasing)
        } else if has_orders(&catalog.product_of(&record)).await? {
            return Err(SaleError::ProductHasOrders(id.clone()));
        } else {
            record.with_rules(Phase::Stopping, |rules| rules.deleting = true)
        };
        stored = finish(catalog, catalog.swap(&record, Some(&next)).await?).await?;
    }
    Ok(())
}

/// Carries a durable record through its phases, until the product is live or gone.
pub async fn finish(catalog: &Catalog, mut stored: Option<Record>) -> Result<Option<Record>, SaleError> {
    while let Some(record) = stored.as_ref().filter(|record| record.phase != Phase::Live) {
        let step = async { catalog.swap(record, do_phase(&catalog.product_of(record), record).await?.as_ref()).await };
        stored = step.await.map_err(SaleError::after_a_write)?;
    }
    Ok(stored)
}

/// Does the phase's work on the segments, and returns the record that follows.
async fn do_phase(product: &Product, record: &Record) -> Result<Option<Record>, SaleError> {
    match record.phase {
        Phase::Live => {}
        Phase::Creating => {
            let opening = |segment: &Segment| record.settings.opening_counters(segment.index, record.tags.len());
            on_every_segment(product, |segment| segment.create_call(&opening(segment), &record.rules)).await?;
        }
        Phase::Changing => spread_rules(product, record).await?,
        Phase::Stopping => {
            spread_rules(product, record).await?;
            if has_orders(product).await? {
                return Ok(Some(record.with_rules(Phase::Changing, |rules| rules.deleting = false)));
            }
            return Ok(Some(record.in_phase(Phase::Erasing)));
        }
        Phase::Erasing => {
            let lock_keys = product.locks().map(RedisLock::stored_keys).concat();
            on_every_segment(product, |segment| segment.erase_call(if segment.index == 0 { &lock_keys } else { &[] }))
                .await?;
            sleep(PROOF_LIFETIME).await;
            return Ok(None);
        }
    }
    Ok(Some(record.in_phase(Phase::Live)))
}

async fn spread_rules(product: &Product, record: &Record) -> Result<(), SaleError> {
    on_every_segment(product, |segment| segment.set_rules_call(&record.rules)).await?;
    // Waits until no instance can still answer from a proof that carries the old rules.
    sleep(PROOF_LIFETIME).await;
    Ok(())
}

async fn has_orders(product: &Product) -> Result<bool, SaleError> {
    Ok(product.segments.read_durably(Scope::default()).await?.iter().any(|segment| segment.last_event > 0))
}

async fn on_every_segment(product: &Product, call: impl Fn(&Segment) -> Call) -> Result<(), SaleError> {
    // A call that finds its work done by another writes nothing, so only the barrier shows that the work is durable.
    Ok(product.segments.run::<()>(call, Ack::Barrier).await.into_iter().collect::<Result<(), _>>()?)
}
