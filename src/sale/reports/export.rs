//! Every order of a product, in constant memory.

use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::ledger::{Scope, SegmentIndex};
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

    pub fn enter(&self) -> Result<Seat, SaleError> {
        let no_room = |_| SaleError::Busy("too many exports are under way");
        Ok(Seat {
            _permit: Arc::clone(&self.exports).try_acquire_owned().map_err(no_room)?,
            reads: Arc::clone(&self.reads),
        })
    }

    /// Unless `partial`, a segment that cannot be read fails it before any order has been sent.
    pub async fn begin(&self, product: Arc<Product>, partial: bool) -> Result<Export, SaleError> {
        let seat = self.enter()?;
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
        let has_variants = product.blueprint.settings.variants.is_some();
        let pages =
            seat.read(product, last_events, move |product, index, page| orders_made_in(product, index, page, partial));
        Ok(Export { has_variants, skipped, pages })
    }
}

/// One export's, or one backup's.
pub struct Seat {
    _permit: OwnedSemaphorePermit,
    reads: Arc<Semaphore>,
}

impl Seat {
    /// Reads each segment's events up to its last one, a page at a time. The seat is kept until the stream is dropped.
    pub fn read<T: Send + 'static, F: Future<Output = Result<T, SaleError>> + Send + 'static>(
        self,
        product: Arc<Product>,
        last_events: Vec<(SegmentIndex, u64)>,
        read_page: impl Fn(Arc<Product>, SegmentIndex, RangeInclusive<u64>) -> F + Send + 'static,
    ) -> BoxStream<'static, Result<T, SaleError>> {
        let pages = last_events.into_iter().flat_map(|(index, last)| pages_up_to(last).map(move |page| (index, page)));
        let read = move |(index, page)| {
            let (kept_to_the_end, reading) = (&self, read_page(Arc::clone(&product), index, page));
            let reads = Arc::clone(&kept_to_the_end.reads);
            // In a task of its own, so that a client who stops reading does not keep other exports from reading.
            let reading = product.resources().store.threads().run(async move {
                let _permit = reads.acquire().await;
                reading.await
            });
            async { reading.await? }
        };
        stream::iter(pages).then(read).boxed()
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
    let made = events.iter().filter(|event| event.kind.is_first()).map(|event| event.order.key);
    let orders = segment.orders(made.collect()).await?;
    if !partial && orders.contains(&None) {
        return Err(SaleError::Unreadable(format!("segment {index} has lost orders; run the audit")));
    }
    Ok(orders.into_iter().flatten().map(|order| order_view(&product, index, order)).collect())
}
