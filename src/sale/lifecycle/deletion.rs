//! Deleting a product, without erasing an order unasked or an event that a sink still needs.

use std::time::Duration;

use tokio::time::Instant;

use super::phases::{LONGEST_STOP, drain, finish, has_orders};
use crate::ledger::ProductId;
use crate::sale::catalog::{Catalog, Phase, Record};
use crate::sale::error::SaleError;
use crate::sale::sinks;

/// With less of the request timeout left than both of these, a deletion does not stop a sale.
const TIME_TO_STOP: Duration = Duration::from_millis(250);
/// Erasing a product and letting it sell again each wait until older proofs have expired.
const TIME_TO_END: Duration = Duration::from_millis(450);

/// What a deletion may erase.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deletion {
    /// Orders.
    pub force: bool,
    /// Events that a sink has not taken.
    pub discard_events: bool,
}

#[cfg(feature = "tools")]
impl Deletion {
    pub const FORCED: Self = Self { force: true, discard_events: false };
}

pub async fn delete(catalog: &Catalog, id: &ProductId, deletion: Deletion, deadline: Instant) -> Result<(), SaleError> {
    let mut stored = catalog.durable_record(id).await?;
    let doomed = stored.as_ref().ok_or_else(|| SaleError::ProductNotFound(id.clone()))?.creation();
    while let Some(record) = stored.filter(|record| record.creation() == doomed) {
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
        Ok(sinks) if sinks.is_empty() => return catalog.begin_erasing(&record, &sinks).await,
        Ok(_) => {
            catalog.swap(&record, Some(&record.with_rules(Phase::Draining, |rules| rules.deleting = true))).await?
        }
        Err(refusal) => {
            let stored = catalog.durable_record(record.id()).await?;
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
    let is_there = stored.as_ref().is_some_and(|stored| stored.creation() == doomed.creation() && stored.is_on_sale());
    if is_there { Err(refusal) } else { Ok(stored) }
}
