//! A purchase's way through the sale.

use std::sync::Arc;

use tokio::time::Instant;

use super::product::Product;
use super::segment::Segment;
use super::transfer::Supply;
use super::{OrderView, SaleError, by_deadline};
use crate::ledger::{Command, IdempotencyKey, Outcome, ProductId, Purchase, Quantity, Reference, Refusal, UserId};

#[derive(Debug)]
pub struct PurchaseRequest {
    pub product: ProductId,
    pub user: UserId,
    pub quantity: Quantity,
    pub key: IdempotencyKey,
    /// Whether the caller chose the key. One that the service made cannot have an order yet.
    pub may_be_a_retry: bool,
    pub reference: Option<Reference>,
    pub arrived: Instant,
}

#[derive(Debug)]
pub struct Purchased {
    pub order: OrderView,
    pub is_replay: bool,
}

impl Product {
    pub async fn purchase(
        self: &Arc<Self>,
        request: &PurchaseRequest,
        deadline: Instant,
    ) -> Result<Purchased, SaleError> {
        let secret = &self.record.secret;
        let home = &self.segments[usize::from(secret.home_segment(&request.user, self.segments.len()))];
        let purchase = Purchase {
            key: secret.order_key(&request.user, &request.key),
            user: request.user.clone(),
            quantity: request.quantity,
            reference: request.reference.clone(),
        };
        let outcome = match self.buy_or_refute(home, &purchase, request.arrived, deadline).await? {
            Ok(outcome) => outcome,
            // Looked up after the proof, since the order may have taken the very last unit.
            Err(refusal) if request.may_be_a_retry => by_deadline(deadline, home.look_up(purchase.key))
                .await?
                .map_or(Outcome::Refused(refusal), |order| purchase.replay(&order)),
            Err(refusal) => Outcome::Refused(refusal),
        };
        match outcome {
            Outcome::Created(order) => Ok(Purchased { order: self.order_view(home.index, order), is_replay: false }),
            Outcome::Replayed(order) => Ok(Purchased { order: self.order_view(home.index, order), is_replay: true }),
            Outcome::Refused(refusal) => Err(refusal.into()),
            other => unreachable!("a purchase ended in {other:?}"),
        }
    }

    /// The home segment's answer, with stock brought to it as needed, or the refusal of a proof
    /// that the whole product lacks the units.
    async fn buy_or_refute(
        self: &Arc<Self>,
        home: &Arc<Segment>,
        purchase: &Purchase,
        arrived: Instant,
        deadline: Instant,
    ) -> Result<Result<Outcome, Refusal>, SaleError> {
        if let Some(refusal) = self.standing_refusal(purchase.quantity, arrived, deadline).await {
            return Ok(Err(refusal));
        }
        let mut delivery = None;
        loop {
            match home.submit(Command::Purchase(purchase.clone()), delivery.take(), deadline).await? {
                Outcome::Short => {}
                outcome => return Ok(Ok(outcome)),
            }
            match self.request_supply(home.index, purchase.quantity, deadline).await? {
                Supply::Delivered(units) => delivery = Some(units),
                Supply::Refuted(refusal) => return Ok(Err(refusal)),
            }
        }
    }
}
