//! Every order of a product, in constant memory.

use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};

use super::product::Product;
use super::segment::pages_up_to;
use super::{OrderView, SaleError};
use crate::ledger::{Event, OrderKey, SegmentIndex};

/// Fails at once if a segment cannot be read, before any order has been sent.
pub async fn begin(product: Arc<Product>) -> Result<impl Stream<Item = Result<Vec<OrderView>, SaleError>>, SaleError> {
    let last_events: Vec<u64> = product.read_durably().await?.iter().map(|segment| segment.counters.events).collect();
    let pages = last_events
        .into_iter()
        .enumerate()
        .flat_map(|(index, last_event)| pages_up_to(last_event).map(move |page| (index as SegmentIndex, page)));
    Ok(stream::iter(pages).then(move |(index, page)| orders_made_in(Arc::clone(&product), index, page)))
}

/// Follows the history, since a scan of the orders can give one twice.
async fn orders_made_in(
    product: Arc<Product>,
    index: SegmentIndex,
    page: std::ops::RangeInclusive<u64>,
) -> Result<Vec<OrderView>, SaleError> {
    let segment = &product.segments[usize::from(index)];
    let damaged = || SaleError::Unreadable(format!("segment {index} has lost orders or events; run the audit"));
    let events = segment.history(&page).await?;
    if events.len() != page.count() {
        return Err(damaged());
    }
    let made = |event: &Event| {
        let Event::Order(order) = event;
        (order.version == 1).then_some(order.key)
    };
    let keys: Vec<OrderKey> = events.iter().filter_map(made).collect();
    let orders = segment.orders(keys).await?;
    orders.into_iter().map(|order| Ok(product.order_view(index, order.ok_or_else(damaged)?))).collect()
}
