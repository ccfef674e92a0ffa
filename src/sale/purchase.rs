//! A purchase's way through the sale.

use std::sync::Arc;

use tokio::time::Instant;

use super::product::Product;
use super::{OrderView, SaleError, by_deadline};
use crate::ledger::{Command, IdempotencyKey, Outcome, ProductId, Purchase, Quantity, Reference, UserId};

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
        let home = self.home_of(&request.user);
        let purchase = Purchase {
            key: self.record.secret.order_key(&request.user, &request.key),
            user: request.user.clone(),
            quantity: request.quantity,
            reference: request.reference.clone(),
        };
        let attempt = match self.standing_proof(purchase.quantity.get(), request.arrived, deadline).await {
            Some(proof) => Err(proof),
            None => self.run_with_supply(home, &Command::Purchase(purchase.clone()), deadline).await?,
        };
        let outcome = match attempt {
            Ok(outcome) => outcome,
            // Looked up after the proof, since the order may have taken the very last unit.
            Err(proof) if request.may_be_a_retry => match by_deadline(deadline, home.look_up(purchase.key)).await? {
                Some(order) => self.store.check_replicas(home.stock_key()).map(|()| purchase.replay(&order))?,
                None => Outcome::Refused(proof.refusal()),
            },
            Err(proof) => Outcome::Refused(proof.refusal()),
        };
        match outcome {
            Outcome::Created(order) => Ok(Purchased { order: self.order_view(home.index, order), is_replay: false }),
            Outcome::Replayed(order) => Ok(Purchased { order: self.order_view(home.index, order), is_replay: true }),
            Outcome::Refused(refusal) => Err(refusal.into()),
            other => unreachable!("a purchase ended in {other:?}"),
        }
    }
}
