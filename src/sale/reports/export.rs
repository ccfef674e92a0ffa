//! Every order of a product, in constant memory.

use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::sync::Semaphore;

use crate::ledger::{EventKind, Scope, SegmentIndex};
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::segment::pages_up_to;
use crate::sale::views::{OrderView, order_view};
use crate::store::Ack;

pub struct Export {
    pub has_variants: bool,
    /// The segments that a partial export leaves out.
    pub skipped: Vec<SegmentIndex>,
    pub pages: BoxStream<'static, Result<Vec<OrderView>, SaleError>>,
}

/// Each export has up to a page in memory while its client reads. One more is told `busy`.
const EXPORTS_AT_ONCE: usize = 128;
/// If every export read at once, they would time each other out, and the sale too.
const READS_AT_ONCE: usize = 4;

pub struct ExportRoom {
    exports: Arc<Semaphore>,
    reads: Arc<Semaphore>,
}

impl ExportRoom {
    pub fn new() -> Self {
        Self { exports: Semaphore::new(EXPORTS_AT_ONCE).into(), reads: Semaphore::new(READS_AT_ONCE).into() }
    }

    /// Unless `partial`, a segment that cannot be read fails it before any order has been sent.
    pub async fn begin(&self, product: Arc<Product>, partial: bool) -> Result<Export, SaleError> {
        let no_room = |_| SaleError::Busy("too many exports are under way");
        let place = Arc::clone(&self.exports).try_acquire_owned().map_err(no_room)?;
        let (mut last_events, mut skipped) = (Vec::new(), Vec::new());
        for (segment, head) in
            product.segments.stored().zip(product.segments.read(Scope::default(), Ack::Barrier).await)
        {
            match head {
                Ok(head) => last_events.push((segment.index, head.last_event)),
                Err(_) if partial => skipped.push(segment.index),
                Err(error) => return Err(error),
            }
        }
        let pages = last_events.into_iter().flat_map(|(index, last)| pages_up_to(last).map(move |page| (index, page)));
        let has_variants = product.blueprint.settings.variants.is_some();
        let (threads, reads) = (product.resources().store.threads().clone(), Arc::clone(&self.reads));
        let read = move |(index, page)| {
            let (_kept_to_the_end, product, reads) = (&place, Arc::clone(&product), Arc::clone(&reads));
            // In a task of its own, so that a client who stops reading does not keep other exports from reading.
            let reading = threads.run(async move {
                let _permit = reads.acquire().await;
                orders_made_in(product, index, page, partial).await
            });
            async { reading.await? }
        };
        Ok(Export { has_variants, skipped, pages: stream::iter(pages).then(read).boxed() })
    }
}

/// Follows the history, since a scan of the orders can give one twice.
async fn orders_made_in(
    product: Arc<Product>,
    index: SegmentIndex,
    page: RangeInclusive<u64>,
    partial: bool,
) -> Result<Vec<OrderView>, SaleError> {
    let segment = &product.segments.at(index).stored;
    let events = if partial { segment.history(&page).await? } else { segment.whole_history(&page).await? };
    let made = events.iter().filter(|event| event.kind == EventKind::Made).map(|event| event.order.key);
    let orders = segment.orders(made.collect()).await?;
    if !partial && orders.contains(&None) {
        return Err(SaleError::Unreadable(format!("segment {index} has lost orders; run the audit")));
    }
    Ok(orders.into_iter().flatten().map(|order| order_view(&product, index, order)).collect())
}
