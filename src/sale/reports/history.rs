//! What became of one order, from its segment's events.

use schemars::JsonSchema;
use serde::Serialize;

use crate::ledger::{OrderId, Reads};
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::segment::PAGE;
use crate::sale::views::{EventView, event_view};

const PAGES_IN_A_CALL: u64 = 50;

#[derive(Debug, Serialize, JsonSchema)]
pub struct History {
    /// The oldest first. It may be empty though more follow.
    pub events: Vec<EventView>,
    /// The `after` of the next page. Null at the end.
    pub next: Option<u64>,
}

/// `after` is a number of the segment's events.
pub async fn history(product: &Product, id: OrderId, mut after: u64) -> Result<History, SaleError> {
    let segment = &product.segments.get(id.segment).ok_or(SaleError::ORDER_NOT_FOUND)?.stored;
    let now = segment.read(&Reads { orders: vec![id.key], ..Reads::default() }).await?;
    let (version, mut events) = (now.orders.get(&id.key).ok_or(SaleError::ORDER_NOT_FOUND)?.version, Vec::new());
    for _ in 0..PAGES_IN_A_CALL {
        if after >= now.last_event || events.last().is_some_and(|last: &EventView| last.order.version >= version) {
            return Ok(History { events, next: None });
        }
        let page = after + 1..=now.last_event.min(after + PAGE as u64);
        let own = segment.whole_history(&page).await?.into_iter().filter(|event| event.order.key == id.key);
        events.extend(own.map(|event| event_view(product, id.segment, event)));
        after = *page.end();
    }
    Ok(History { events, next: Some(after) })
}
