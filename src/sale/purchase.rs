//! A purchase's way through the sale.

use std::sync::Arc;

use tokio::time::Instant;

use super::attempt::Attempt;
use super::product::Product;
use super::{OrderView, SaleError, by_deadline};
use crate::ledger::{Cart, Command, IdempotencyKey, Outcome, ProductId, Purchase, Reference, Refusal, UserId};

#[derive(Debug)]
pub struct PurchaseRequest {
    pub product: ProductId,
    pub user: UserId,
    pub cart: Cart,
    pub key: IdempotencyKey,
    /// Whether the caller chose the key. One that the service made cannot have an order yet.
    pub may_be_a_retry: bool,
    pub reference: Option<Reference>,
    pub has_priority: bool,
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
        let purchase = Purchase {
            key: self.record.secret.order_key(&request.user, &request.key),
            user: request.user.clone(),
            units: self.units_of(&request.cart, deadline).await?,
            reference: request.reference.clone(),
            has_priority: request.has_priority,
            sharers: self.segments.len() as u64,
        };
        let outcome = match self.proofs.recent_refusal(&purchase, request.arrived, deadline).await {
            Some(refusal) => self.replay_or_refuse(request, &purchase, refusal, deadline).await?,
            None => self.attempt(request, purchase, deadline).await?,
        };
        let view = |order| self.order_view(self.home_of(&request.user).index, order);
        match outcome {
            Outcome::Created(order) => Ok(Purchased { order: view(order), is_replay: false }),
            Outcome::Replayed(order) => Ok(Purchased { order: view(order), is_replay: true }),
            Outcome::Refused(refusal) => Err(self.name_variant(refusal)),
            other => unreachable!("a purchase ended in {other:?}"),
        }
    }

    async fn attempt(
        self: &Arc<Self>,
        request: &PurchaseRequest,
        purchase: Purchase,
        deadline: Instant,
    ) -> Result<Outcome, SaleError> {
        let mut attempt =
            Attempt::new(self, self.home_of(&request.user), Command::Purchase(purchase.clone()), deadline);
        let proof = match attempt.run_with_supply().await? {
            Ok(outcome @ Outcome::Refused(refusal)) if refusal.is_for_everyone() => {
                self.proofs.prepare();
                return Ok(outcome);
            }
            Ok(outcome) => return Ok(outcome),
            Err(proof) => proof,
        };
        let refusal = proof.refusal(&purchase, request.arrived).expect("the proof lacks the units");
        if attempt.was_in_doubt {
            // Only a batch settles a commit in doubt.
            return Ok(Box::pin(attempt.ask_again()).await?.unwrap_or(Outcome::Refused(refusal)));
        }
        Box::pin(self.replay_or_refuse(request, &purchase, refusal, deadline)).await
    }

    /// A retry's order is looked up after the proof, since it may be the one that took the last unit.
    async fn replay_or_refuse(
        &self,
        request: &PurchaseRequest,
        purchase: &Purchase,
        refusal: Refusal,
        deadline: Instant,
    ) -> Result<Outcome, SaleError> {
        if request.may_be_a_retry && !planted!("retry-is-not-looked-up") {
            let home = self.home_of(&request.user);
            if let Some(order) = by_deadline(deadline, home.look_up(purchase.key)).await? {
                // A replay acknowledges the order, so it too needs `--min-replicas`.
                self.resources.store.check_takes_writes(home.stock_key())?;
                return Ok(purchase.replay(&order));
            }
        }
        Ok(Outcome::Refused(refusal))
    }
}
