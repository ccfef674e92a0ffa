//! Confirming, cancelling and amending an order.

use tokio::time::Instant;

use crate::ledger::{Change, Command, Order, OrderId, Outcome, Refusal, Units, Wish};
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::views::{OrderView, order_view};

/// The order that a request wants to change.
pub struct Target {
    pub id: OrderId,
    /// As the request found it. A confirm does not look, and so saves a round trip.
    pub seen: Option<Order>,
}

pub async fn find(product: &Product, id: OrderId) -> Result<Order, SaleError> {
    let segment = product.segments.get(id.segment).ok_or(SaleError::ORDER_NOT_FOUND)?;
    segment.look_ups.order(id.key).await?.ok_or(SaleError::ORDER_NOT_FOUND)
}

/// A change checks the order again as it commits, so only "there is no such order" needs the barrier.
pub async fn find_to_change(product: &Product, id: OrderId) -> Result<Order, SaleError> {
    if let Some(segment) = product.segments.get(id.segment)
        && let Some(order) = segment.look_ups.peek_at(id.key).await?
    {
        return Ok(order);
    }
    Box::pin(find(product, id)).await
}

pub async fn change(
    product: &Product,
    Target { id, seen }: &Target,
    wish: &Wish,
    deadline: Instant,
) -> Result<OrderView, SaleError> {
    let segment = product.segments.get(id.segment).ok_or(SaleError::ORDER_NOT_FOUND)?;
    let mut wish = wish.clone();
    let mut added = Units::default();
    if let (Wish::Amend(amendment), Some(order)) = (&mut wish, seen) {
        amendment.is_blocked = product.is_blocked(&order.user, deadline).await?;
        added = amendment.units.as_ref().map(|units| units.beyond(&order.units)).unwrap_or_default();
    }
    let is_a_confirm = matches!(wish, Wish::Confirm(_));
    let change = Change { key: id.key, seen: seen.clone(), wish, pinned: None, turn: None };
    match product.line.run_in_turn(product.attempt(segment, Command::Change(change.into()), deadline)).await? {
        Outcome::Changed(order) | Outcome::Unchanged(order) => Ok(order_view(product, id.segment, order)),
        Outcome::Overtaken => {
            Err(SaleError::OutcomeUnknown("its commit got no answer, and the order has changed since".into()))
        }
        Outcome::Refused(Refusal::SoldOut { .. } | Refusal::NotEnoughStock { .. }) if is_a_confirm => {
            Err(Refusal::NotRevivable("its units are no longer there").into())
        }
        Outcome::Refused(refusal) => Err(product.rules.name_its_goods(refusal, &added)),
        other => unreachable!("a change of an order ended in {other:?}"),
    }
}
