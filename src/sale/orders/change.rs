//! Confirming, cancelling and amending an order.

use tokio::time::Instant;

use crate::ledger::{Change, Command, Order, OrderId, Outcome, Refusal, Wish};
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::views::{OrderView, order_view};

/// An order as a request found it, before the request asks for a change.
pub struct FoundOrder {
    pub id: OrderId,
    pub order: Order,
}

pub async fn find(product: &Product, id: OrderId) -> Result<FoundOrder, SaleError> {
    let segment = product.segments.get(id.segment).ok_or(SaleError::ORDER_NOT_FOUND)?;
    Ok(FoundOrder { id, order: segment.look_ups.order(id.key).await?.ok_or(SaleError::ORDER_NOT_FOUND)? })
}

/// A change checks the order again as it commits, so only "there is no such order" needs the barrier.
pub async fn find_to_change(product: &Product, id: OrderId) -> Result<FoundOrder, SaleError> {
    if let Some(segment) = product.segments.get(id.segment)
        && let Some(order) = segment.look_ups.peek_at(id.key).await?
    {
        return Ok(FoundOrder { id, order });
    }
    Box::pin(find(product, id)).await
}

pub async fn change(
    product: &Product,
    found: &FoundOrder,
    wish: &Wish,
    deadline: Instant,
) -> Result<OrderView, SaleError> {
    let change = Change { seen: found.order.clone(), wish: wish.clone(), pinned: None, turn: None };
    let attempt = product.attempt(product.segments.at(found.id.segment), Command::Change(change.into()), deadline);
    match product.line.run_in_turn(attempt).await? {
        Outcome::Changed(order) | Outcome::Unchanged(order) => Ok(order_view(product, found.id.segment, order)),
        Outcome::Overtaken => {
            Err(SaleError::OutcomeUnknown("its commit got no answer, and the order has changed since".into()))
        }
        Outcome::Refused(Refusal::SoldOut { .. } | Refusal::NotEnoughStock { .. })
            if matches!(wish, Wish::Confirm(_)) =>
        {
            Err(Refusal::NotRevivable("its units are no longer there").into())
        }
        Outcome::Refused(refusal) => Err(product.rules.name_variant(refusal)),
        other => unreachable!("a change of an order ended in {other:?}"),
    }
}
