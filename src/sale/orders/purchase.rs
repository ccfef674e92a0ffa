//! A purchase's way through the sale.

use std::sync::Arc;

use tokio::time::Instant;

use crate::ledger::{
    Cart, Command, IdempotencyKey, Outcome, Pass, ProductId, Purchase, Reference, Refusal, RoomGrant, Scope, Units,
    UserId,
};
use crate::sale::deadline::by_deadline;
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::segment::Segment;
use crate::sale::stock::{Attempt, Ending, PROOF_LIFETIME};
use crate::sale::views::{OrderView, order_view, seconds_until_news};

#[derive(Debug)]
pub struct PurchaseRequest {
    pub product: ProductId,
    pub user: UserId,
    pub cart: Cart,
    pub key: IdempotencyKey,
    /// Whether the caller chose the key. One that the service made cannot have an order yet.
    pub may_be_a_retry: bool,
    pub reference: Option<Reference>,
    pub pass: Option<Arc<Pass>>,
    pub is_for_staff: bool,
    pub arrived: Instant,
}

#[derive(Debug)]
pub struct Purchased {
    pub order: OrderView,
    pub is_replay: bool,
    /// For a new entry: the seconds until it is worth asking about.
    pub retry_after: Option<u64>,
}

/// Makes an order, or an entry if the product has a line.
pub async fn purchase(product: &Product, request: &PurchaseRequest, deadline: Instant) -> Result<Purchased, SaleError> {
    product.rules.check_not_halted()?;
    match product.units_of(&request.cart, |_| request.is_for_staff, deadline).await {
        Err(unknown @ SaleError::VariantNotFound(_)) => {
            Box::pin(replay_if_hidden(product, request, unknown, deadline)).await
        }
        units => purchase_units(product, request, units?, deadline).await,
    }
}

/// A retry still gets its order if the variant has been hidden since. Whatever else would refuse a hidden variant, the
/// caller is told only what an unknown name gets.
async fn replay_if_hidden(
    product: &Product,
    request: &PurchaseRequest,
    unknown: SaleError,
    deadline: Instant,
) -> Result<Purchased, SaleError> {
    let (home, key) =
        (product.segments.home_of(&request.user), product.blueprint.secret.order_key(&request.user, &request.key));
    if !request.may_be_a_retry || by_deadline(deadline, home.look_ups.order(key)).await?.is_none() {
        return Err(unknown);
    }
    let replay = async {
        let units = product.units_of(&request.cart, |_| true, deadline).await?;
        purchase_units(product, request, units, deadline).await
    };
    replay.await.map_err(|error| if error.is_a_refusal() { unknown } else { error })
}

async fn purchase_units(
    product: &Product,
    request: &PurchaseRequest,
    units: Units,
    deadline: Instant,
) -> Result<Purchased, SaleError> {
    let purchase = Purchase {
        key: product.blueprint.secret.order_key(&request.user, &request.key),
        user: request.user.clone(),
        units,
        reference: request.reference.clone(),
        pass: request.pass.clone(),
        is_for_staff: request.is_for_staff,
        sharers: product.segments.count() as u16,
        granted_room: None,
    };
    let buyer = Buyer { product, home: product.segments.home_of(&request.user), request, purchase, deadline };
    let refusal = if product.is_blocked(&request.user, deadline).await? {
        Some(Refusal::UserBlocked)
    } else {
        product.proofs.recent_refusal(&buyer.purchase, request.arrived, deadline).await
    };
    let outcome = match refusal {
        Some(refusal) => buyer.replay_or_refuse(refusal).await?,
        None => buyer.ask_the_segment().await?,
    };
    let view = |order| order_view(product, buyer.home.stored.index, order);
    match outcome {
        Outcome::Created(order) => {
            let order = view(order);
            Ok(Purchased { retry_after: seconds_until_news(product, &order), order, is_replay: false })
        }
        Outcome::Replayed(order) => Ok(Purchased { order: view(order), is_replay: true, retry_after: None }),
        Outcome::Refused(refusal) => {
            product.refusals.count(refusal, &buyer.purchase.units);
            Err(product.rules.name_its_goods(refusal, &buyer.purchase.units))
        }
        other => unreachable!("a purchase ended in {other:?}"),
    }
}

struct Buyer<'a> {
    product: &'a Product,
    home: &'a Segment,
    request: &'a PurchaseRequest,
    purchase: Purchase,
    deadline: Instant,
}

impl Buyer<'_> {
    async fn ask_the_segment(&self) -> Result<Outcome, SaleError> {
        let mut attempt = self.product.attempt(self.home, Command::Purchase(self.purchase.clone()), self.deadline);
        let (proof, demand) = match attempt.run().await? {
            Ending::Decided(Outcome::Crowded) => return Box::pin(self.enter_if_the_line_has_room(attempt)).await,
            Ending::Decided(outcome) => {
                if matches!(outcome, Outcome::Refused(refusal) if refusal.is_for_everyone()) {
                    self.product.proofs.prepare();
                }
                return Ok(outcome);
            }
            Ending::Lacking(proof, demand) => (proof, demand),
        };
        let refusal = proof.refusal(&self.purchase, self.request.arrived).or(proof.lack(&demand));
        let refusal = refusal.expect("the proof lacks the units");
        if attempt.was_in_doubt() {
            // A look-up cannot settle a commit whose outcome is unknown. Only another batch can.
            return attempt.refuse_unless_settled(refusal).await;
        }
        Box::pin(self.replay_or_refuse(refusal)).await
    }

    /// Gets the segment more room from a proof, and from a newer one whenever other entries have taken that room.
    async fn enter_if_the_line_has_room(&self, mut attempt: Attempt<'_>) -> Result<Outcome, SaleError> {
        let mut not_before = Instant::now() - PROOF_LIFETIME;
        loop {
            let proof = by_deadline(self.deadline, self.product.proofs.since(not_before, Scope::default())).await;
            let room = proof.map_err(|error| attempt.explain(error))?.room_in(self.home.stored.index);
            attempt.command = Command::Purchase(Purchase { granted_room: room.map(Box::new), ..self.purchase.clone() });
            not_before = Instant::now();
            match attempt.refuse_unless_settled(Refusal::LineFull).await? {
                Outcome::Refused(Refusal::LineFull) if room.is_some_and(RoomGrant::lapses) => {}
                outcome => return Ok(outcome),
            }
        }
    }

    /// A retry's order is looked up after the proof, since that order may be the one that took the last unit.
    async fn replay_or_refuse(&self, refusal: Refusal) -> Result<Outcome, SaleError> {
        if self.request.may_be_a_retry
            && !planted!("retry-is-not-looked-up")
            && let Some(order) = by_deadline(self.deadline, self.home.look_ups.order(self.purchase.key)).await?
        {
            // A replay acknowledges the order, so a replay too needs `--min-replicas`.
            self.product.resources().store.check_takes_writes(&self.home.stored.keys.stock)?;
            return Ok(self.purchase.replay(&order));
        }
        Ok(Outcome::Refused(refusal))
    }
}
