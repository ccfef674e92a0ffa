//! Streams a backup: a product's history up to one moment, in constant memory and while the product sells.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::time::sleep;

use super::rows::{BACKUP_FORMAT, Head, Row, SavedOrder, SavedRestock};
use crate::ledger::{SegmentIndex, Summary};
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::reports::{ExportRoom, unbacked_credits};
use crate::sale::terms::Blueprint;
use crate::store::Ack;

const RETRY_PAUSE: Duration = Duration::from_millis(5);

pub async fn back_up(
    room: &ExportRoom,
    product: Arc<Product>,
) -> Result<BoxStream<'static, Result<Vec<u8>, SaleError>>, SaleError> {
    let (seat, cut) = (room.enter()?, cut_through(&product).await?);
    let (rules, mut opening) = (product.rules.get(Clone::clone), Vec::new());
    let Blueprint { id, creation, created_at, era, secret, tags, settings, .. } = (*product.blueprint).clone();
    // A halted segment may have lost the key that has its restocks.
    let mark_of = |Summary { mark, restocks, .. }: &Summary| {
        if restocks.len() as u64 >= mark.restocks { mark.clone() } else { mark.limited_to(mark.events) }
    };
    let marks = cut.iter().map(mark_of).collect();
    let (variants, pools) = (rules.variants.clone(), rules.pools.clone());
    Row::Product(
        Head { format: BACKUP_FORMAT, id, creation, created_at, era, secret, tags, settings, rules, marks }.into(),
    )
    .write_to(&mut opening);
    for (summary, segment) in cut.iter().zip(0..=SegmentIndex::MAX) {
        let mut restocks = Vec::from_iter(&summary.restocks);
        restocks.sort_unstable_by_key(|(key, _)| key.0);
        for (key, &(variant, quantity)) in restocks {
            let pool = pools.at(variant).cloned();
            let (key, variant) = (format!("{:032x}", key.0), variants.at(variant).map(|variant| variant.id.clone()));
            Row::Restock(SavedRestock { segment, key, variant, pool, quantity }).write_to(&mut opening);
        }
    }
    let mut end = Vec::new();
    Row::End { rows: cut.iter().map(|it| it.last_event + it.restocks.len() as u64).sum() }.write_to(&mut end);
    let last_events = (0..=SegmentIndex::MAX).zip(cut.iter().map(|summary| summary.last_event)).collect();
    Ok(stream::iter([Ok(opening)])
        .chain(seat.read(product, last_events, rows_of))
        .chain(stream::iter([Ok(end)]))
        .boxed())
}

/// Segments are read one after another, so a unit could be in an order of one and, after a transfer, in an order of
/// another. They are read again until no segment shows a credit whose debit is not there too.
async fn cut_through(product: &Product) -> Result<Vec<Summary>, SaleError> {
    loop {
        let summaries = product.segments.summaries(Ack::Barrier).await;
        let is_backed = |(summary, index): (&Result<Summary, _>, SegmentIndex)| {
            summary.as_ref().map_or(true, |summary| unbacked_credits(index, summary, &summaries).is_empty())
        };
        let is_halted = product.rules.is_halted();
        if is_halted
            || summaries.iter().zip(0..=SegmentIndex::MAX).all(is_backed)
            || planted!("backup-cuts-through-a-transfer")
        {
            // The halt is in the backup's rules, so a restore knows of the loss.
            let what_is_left = |summary| match summary {
                Err(SaleError::SegmentMissing { .. }) if is_halted => Ok(Summary::default()),
                summary => summary,
            };
            return summaries.into_iter().map(what_is_left).collect();
        }
        sleep(RETRY_PAUSE).await;
    }
}

async fn rows_of(product: Arc<Product>, index: SegmentIndex, page: RangeInclusive<u64>) -> Result<Vec<u8>, SaleError> {
    let mut rows = Vec::new();
    for event in product.segments.at(index).stored.whole_history(&page).await? {
        Row::Order(SavedOrder::of(&product, index, event.order).into()).write_to(&mut rows);
    }
    Ok(rows)
}
