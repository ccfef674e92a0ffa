//! A restore's first source: what Redis still has of a halted product.

use super::staging::Staging;
use crate::ledger::{Loss, Mark};
use crate::sale::error::SaleError;
use crate::sale::segment::{Condition, Finding, Stored};
use crate::store::{Ack, Store};

/// Adds to `losses` what the segment turns out to lack, since a halt does not wait to hear of every segment.
pub async fn salvage(
    store: &Store,
    segment: &Stored,
    staging: &mut Staging,
    losses: &mut Vec<Loss>,
) -> Result<(), SaleError> {
    let compare = async || segment.finding_of(store.run(segment.compare_call(""), Ack::Barrier).await?, Ack::Barrier);
    let Finding { condition, mark, wanted, .. } = compare().await?;
    let is_known = losses.iter().any(|loss| loss.segment == segment.index);
    if condition != Condition::Whole {
        let mut seen: Vec<&Mark> = [&wanted, &mark].into_iter().filter(|mark| !mark.is_empty()).collect();
        seen.extend((seen.is_empty() && !is_known).then_some(&wanted));
        losses.extend(seen.into_iter().map(|seen| Loss { segment: segment.index, seen: seen.clone() }));
    }

    let mut events = take_the_history(segment, staging).await?;
    if events < mark.events || mark.is_empty() {
        events = events.max(take_the_orders(segment, staging, &mark).await?);
    }
    let restocks = take_the_restocks(segment, staging).await?;

    if !compare().await?.mark.includes(&mark) {
        return Err(SaleError::Unavailable(
            "Redis has lost more while it was being read; run the restore again".into(),
        ));
    }
    let has_all = !mark.is_empty() && events >= mark.events && restocks >= mark.restocks;
    staging.note_source(segment.index, if has_all { mark } else { Mark::without_terms(events, restocks) });
    Ok(())
}

/// For the era before a restore that Redis has forgotten. Usually that era has been erased.
pub async fn salvage_what_is_left(segment: &Stored, staging: &mut Staging) -> Result<(), SaleError> {
    take_the_history(segment, staging).await?;
    take_the_restocks(segment, staging).await.map(drop)
}

/// Returns how many there were.
async fn take_the_restocks(segment: &Stored, staging: &mut Staging) -> Result<u64, SaleError> {
    let restocks = segment.salvage_restocks().await?;
    restocks.iter().try_for_each(|(key, restock)| staging.add_restock(segment.index, *key, *restock))?;
    Ok(restocks.len() as u64)
}

/// Returns how many events there were.
async fn take_the_history(segment: &Stored, staging: &mut Staging) -> Result<u64, SaleError> {
    let (mut after, mut events) = (0, 0);
    while let Some((last, orders)) = segment.salvage_history(after).await? {
        (after, events) = (last, events + orders.len() as u64);
        for order in orders {
            staging.add_order(segment.index, order).await?;
        }
    }
    Ok(events)
}

/// For a segment that has lost its history. Returns how many events its orders stand for.
async fn take_the_orders(segment: &Stored, staging: &mut Staging, mark: &Mark) -> Result<u64, SaleError> {
    let (mut cursor, mut events) = (0, 0);
    loop {
        let (next, orders) = segment.salvage_orders(cursor).await?;
        for order in orders {
            // A key is lost whole or not at all. Without a mark, the events are known only to be no fewer than the orders.
            events = (events + 1).max(mark.events);
            staging.add_order(segment.index, order).await?;
        }
        cursor = next;
        if cursor == 0 {
            return Ok(events);
        }
    }
}
