//! Changes that span segments. Each is first recorded in the catalog as a [`Phase`], so whoever
//! finds it unfinished can finish it.

use std::time::Duration;

use futures_util::TryFutureExt;
use tokio::time::{Instant, sleep};

use super::catalog::Catalog;
use super::product::Product;
use super::proofs::PROOF_LIFETIME;
use super::record::{Phase, Record};
use super::segment::Segment;
use super::{SaleError, sinks};
use crate::ledger::{ProductId, RuleChange, Rules, Scope, Settings, Timestamp};
use crate::lock::RedisLock;
use crate::store::{Ack, Call};

/// How long a deletion keeps a sale stopped while it waits for the sinks. One that is well needs about 150 ms.
const LONGEST_STOP: Duration = Duration::from_secs(1);
/// With less of the request timeout left than both of these, a deletion does not stop a sale.
const TIME_TO_STOP: Duration = Duration::from_millis(250);
/// Erasing a product and letting it sell again each wait for [`PROOF_LIFETIME`].
const TIME_TO_END: Duration = Duration::from_millis(450);

// The loops here repeat only when the record or the sinks changed meanwhile, and the request timeout ends them.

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

/// What a deletion may erase.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deletion {
    /// Orders.
    pub force: bool,
    /// Events that a sink has not taken.
    pub discard_events: bool,
}

impl Deletion {
    pub const FORCED: Self = Self { force: true, discard_events: false };
}

pub async fn delete(catalog: &Catalog, id: &ProductId, deletion: Deletion, deadline: Instant) -> Result<(), SaleError> {
    let mut stored = catalog.durable_record(id).await?;
    let doomed = stored.as_ref().ok_or_else(|| SaleError::ProductNotFound(id.clone()))?.creation;
    while let Some(record) = stored.filter(|record| record.creation == doomed) {
        catalog.check_takes_writes(&record)?;
        let next = if !record.is_on_sale() || (deletion.force && deletion.discard_events) {
            record.in_phase(Phase::Erasing)
        } else if deletion.force {
            stored = finish(catalog, begin_erasing_once_taken(catalog, record, deadline).await?).await?;
            continue;
        } else if has_orders(&catalog.product_of(&record)).await? {
            return Err(SaleError::ProductHasOrders(id.clone()));
        } else if planted!("deletion-does-not-stop-sales") {
            record.in_phase(Phase::Erasing)
        } else {
            record.with_rules(Phase::Stopping, |rules| rules.deleting = true)
        };
        stored = finish(catalog, catalog.swap(&record, Some(&next)).await?).await?;
    }
    Ok(())
}

/// One try at a deletion that loses no event. Returns the record as it then stands.
async fn begin_erasing_once_taken(
    catalog: &Catalog,
    record: Record,
    deadline: Instant,
) -> Result<Option<Record>, SaleError> {
    // An earlier deletion is settled first, or that one could erase the product after this one was refused.
    if record.rules.deleting {
        return Ok(Some(record));
    }
    let last_call = deadline - TIME_TO_STOP - TIME_TO_END;
    // The sale is not stopped for sinks that are down, or far behind.
    let stopped = match sinks::wait_until_abreast(&catalog.product_of(&record), last_call).await {
        Ok(none) if none.is_empty() => return catalog.begin_erasing(&record, &none).await,
        Ok(_) => {
            catalog.swap(&record, Some(&record.with_rules(Phase::Draining, |rules| rules.deleting = true))).await?
        }
        Err(refusal) => {
            let stored = catalog.durable_record(&record.id).await?;
            return unless_gone(stored, &record, refusal);
        }
    };
    let Some(draining) = stopped.as_ref().filter(|it| it.phase == Phase::Draining) else { return Ok(stopped) };
    let draining = drain(catalog, draining, (deadline - TIME_TO_END).min(Instant::now() + LONGEST_STOP));
    let (stored, refusal) = draining.await.map_err(SaleError::after_a_write)?;
    let stored = finish(catalog, stored).await?;
    match refusal {
        Some(refusal) if Instant::now() >= last_call => unless_gone(stored, &record, refusal),
        _ => Ok(stored),
    }
}

/// A product that another admin has just deleted looks like one whose events the sinks lack.
fn unless_gone(stored: Option<Record>, doomed: &Record, refusal: SaleError) -> Result<Option<Record>, SaleError> {
    let is_there = stored.as_ref().is_some_and(|stored| stored.creation == doomed.creation && stored.is_on_sale());
    if is_there { Err(refusal) } else { Ok(stored) }
}

/// Does the work of [`Phase::Draining`]. Returns the record that follows, and the cause if the sale is to go on.
async fn drain(
    catalog: &Catalog,
    record: &Record,
    give_up_at: Instant,
) -> Result<(Option<Record>, Option<SaleError>), SaleError> {
    let product = catalog.product_of(record);
    let taken = async {
        hand_out_rules(&product, record).await?;
        sinks::wait_until_all_is_taken(&product, give_up_at).await
    };
    Ok(match taken.await {
        Ok(sinks) => (catalog.begin_erasing(record, &sinks).await?, None),
        // Whatever the cause, since no order can be paid for meanwhile.
        Err(cause) => (catalog.swap(record, Some(&selling_again(record))).await?, Some(cause)),
    })
}

fn selling_again(record: &Record) -> Record {
    record.with_rules(Phase::Changing, |rules| rules.deleting = false)
}

/// Carries a durable record through its phases, until the product is live or gone.
pub async fn finish(catalog: &Catalog, mut stored: Option<Record>) -> Result<Option<Record>, SaleError> {
    while let Some(record) = stored.as_ref().filter(|record| record.phase != Phase::Live) {
        stored = do_phase(catalog, record).await.map_err(SaleError::after_a_write)?;
    }
    Ok(stored)
}

/// Does the phase's work on the segments, moves the record on, and returns it as it then stands.
async fn do_phase(catalog: &Catalog, record: &Record) -> Result<Option<Record>, SaleError> {
    let (product, live) = (&*catalog.product_of(record), Some(record.in_phase(Phase::Live)));
    let next = match record.phase {
        Phase::Live => live,
        Phase::Creating => {
            let opening = |segment: &Segment| record.settings.opening_counters(segment.index, record.tags.len());
            on_every_segment(product, |segment| segment.create_call(&opening(segment), &record.rules)).await?;
            live
        }
        Phase::Changing => spread_rules(product, record).await.map(|()| live)?,
        Phase::Stopping => match spread_rules(product, record).and_then(|()| has_orders(product)).await {
            Ok(false) => Some(record.in_phase(Phase::Erasing)),
            // After a failure too, since no order can be paid for meanwhile.
            Ok(true) | Err(_) => Some(selling_again(record)),
        },
        Phase::Draining => return Ok(drain(catalog, record, Instant::now() + LONGEST_STOP).await?.0),
        Phase::Erasing => {
            let lock_keys = product.locks().map(RedisLock::stored_keys).concat();
            on_every_segment(product, |segment| segment.erase_call(if segment.index == 0 { &lock_keys } else { &[] }))
                .await?;
            sleep(PROOF_LIFETIME).await;
            None
        }
    };
    catalog.swap(record, next.as_ref()).await
}

async fn spread_rules(product: &Product, record: &Record) -> Result<(), SaleError> {
    hand_out_rules(product, record).await?;
    // Waits until no instance can still answer from a proof that carries the old rules.
    if !planted!("rule-change-does-not-wait") {
        sleep(PROOF_LIFETIME).await;
    }
    Ok(())
}

async fn hand_out_rules(product: &Product, record: &Record) -> Result<(), SaleError> {
    on_every_segment(product, |segment| segment.set_rules_call(&record.rules)).await
}

async fn has_orders(product: &Product) -> Result<bool, SaleError> {
    Ok(product.segments.read_durably(Scope::default()).await?.iter().any(|segment| segment.last_event > 0))
}

async fn on_every_segment(product: &Product, call: impl Fn(&Segment) -> Call) -> Result<(), SaleError> {
    // A call that finds its work done by another writes nothing, so only the barrier shows that the work is durable.
    Ok(product.segments.run::<()>(call, Ack::Barrier).await.into_iter().collect::<Result<(), _>>()?)
}
