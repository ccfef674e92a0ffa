//! Cancelling all that a blocked user holds or waits for.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use crate::ledger::{OrderId, Refusal, Status, UserId, Wish};
use crate::sale::catalog::{Catalog, Listing};
use crate::sale::deadline::{WRITE_LIFETIME, by_deadline};
use crate::sale::error::SaleError;
use crate::sale::orders::{self, Target};
use crate::sale::upkeep::Upkeep;

const PRODUCTS_AT_ONCE: usize = 64;

/// The block must be in force. Confirmed orders stay, and so do those of a halted product, which takes no writes.
pub async fn cancel_orders_of(
    catalog: &Arc<Catalog>,
    upkeep: &Arc<Upkeep>,
    user: &UserId,
) -> Result<Vec<OrderId>, SaleError> {
    let timeout = catalog.resources.options.request_timeout;
    // A purchase that came before the block can still make an order until then.
    sleep(timeout + WRITE_LIFETIME).await;
    by_deadline(Instant::now() + timeout, catalog.refresh()).await?;
    let mut listings = catalog.listings();
    listings
        .retain(|it| it.rules.get(|rules| rules.halt.is_none() && (rules.may_have_holds() || rules.line.is_some())));
    let each: Vec<_> = listings.into_iter().map(|listing| cancel_in(listing, upkeep, user)).collect();
    // A product that fails must not keep the others from being done.
    let outcomes: Vec<_> = stream::iter(each).buffered(PRODUCTS_AT_ONCE).collect().await;
    Ok(outcomes.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}

async fn cancel_in(listing: Arc<Listing>, upkeep: &Arc<Upkeep>, user: &UserId) -> Result<Vec<OrderId>, SaleError> {
    let (product, mut cancelled, mut from) = (listing.product_in_passing(), Vec::new(), None);
    let (home, timeout) = (&product.segments.home_of(user).stored, product.resources().options.request_timeout);
    loop {
        let page = by_deadline(Instant::now() + timeout, home.orders_of_one(user, from)).await?;
        // The page may hold orders that were made after an unblocking.
        if !product.resources().blocked.contains(user) {
            return Ok(cancelled);
        }
        from = page.last().and_then(|oldest| oldest.previous);
        for order in page.into_iter().filter(|order| matches!(order.status, Status::Held | Status::Waiting)) {
            upkeep.announced(&listing).await;
            let target = Target { id: home.id_of(order.key), seen: Some(order) };
            match orders::change(&product, &target, &Wish::Cancel { refund: false }, Instant::now() + timeout).await {
                Ok(order) => cancelled.extend((order.status == Status::Cancelled).then_some(order.order_id)),
                Err(SaleError::Refused(Refusal::OrderConfirmed(_))) => {}
                Err(error) => return Err(error),
            }
        }
        if from.is_none() {
            return Ok(cancelled);
        }
    }
}
