//! Running a command that may need more than its segment has: units, a turn, or room in the line.

use std::sync::Arc;

use tokio::time::Instant;

use super::line::Clearance;
use super::product::Product;
use super::proofs::{PROOF_LIFETIME, Proof};
use super::segment::{Delivery, Segment};
use super::transfer::Supply;
use super::{SaleError, by_deadline};
use crate::ledger::{Command, Outcome, Refusal, Scope};

/// One request's command, through as many batches and transfers as it takes.
pub struct Attempt<'a> {
    product: &'a Arc<Product>,
    segment: &'a Arc<Segment>,
    command: Command,
    deadline: Instant,
    /// It was in a commit whose outcome is unknown, so no failure may say that it did nothing.
    pub was_in_doubt: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(product: &'a Arc<Product>, segment: &'a Arc<Segment>, command: Command, deadline: Instant) -> Self {
        Self { product, segment, command, deadline, was_in_doubt: false }
    }

    /// The segment's answer, with stock brought to it as needed, or a proof that the whole
    /// product lacks the units.
    pub async fn run_with_supply(&mut self) -> Result<Result<Outcome, Arc<Proof>>, SaleError> {
        let (mut delivery, mut _line_lock) = (None, None);
        loop {
            let units = match self.submit(delivery.take()).await? {
                Outcome::Short(units) => units,
                Outcome::NeedsTurn(units) => {
                    _line_lock = None;
                    let asking = self.product.clear(units, self.command.yields_to_the_line(), self.deadline);
                    match Box::pin(by_deadline(self.deadline, asking)).await.map_err(|error| self.explain(error))? {
                        Clearance::Granted(turn, lock) => {
                            self.command.give_turn(turn);
                            _line_lock = Some(lock);
                            continue;
                        }
                        Clearance::MustWait(variant) => {
                            return self.refuse_unless_settled(Refusal::MustWait { variant }).await.map(Ok);
                        }
                        Clearance::Lacking(proof) => return Ok(Err(proof)),
                    }
                }
                Outcome::Crowded if Box::pin(self.find_room_in_the_line()).await? => continue,
                Outcome::Crowded => return self.refuse_unless_settled(Refusal::LineFull).await.map(Ok),
                outcome => return Ok(Ok(outcome)),
            };
            let supply = self
                .product
                .transfers
                .request(self.segment.index, units, self.command.is_purchase(), self.deadline)
                .await;
            match supply.map_err(|error| self.explain(error))? {
                Supply::Delivered(credits) => delivery = Some(credits),
                Supply::Lacking(proof) => return Ok(Err(proof)),
            }
        }
    }

    /// Asks the segment once more after a proof, since a duplicate of this request may have
    /// taken the last units. `None` if the segment is still short.
    pub async fn ask_again(&mut self) -> Result<Option<Outcome>, SaleError> {
        Ok(Some(self.submit(None).await?).filter(|outcome| !matches!(outcome, Outcome::Short(_))))
    }

    /// Asks the segment once more before a refusal that was found elsewhere, since a twin of this
    /// request may have succeeded meanwhile.
    async fn refuse_unless_settled(&mut self, refusal: Refusal) -> Result<Outcome, SaleError> {
        Ok(match Box::pin(self.submit(None)).await? {
            Outcome::Short(_) | Outcome::NeedsTurn(_) | Outcome::Crowded => Outcome::Refused(refusal),
            _ if planted!("twin-is-told-to-wait") && matches!(refusal, Refusal::MustWait { .. }) => {
                Outcome::Refused(refusal)
            }
            outcome => outcome,
        })
    }

    /// Runs with supply, and asks again after a proof. The inner error means too little stock.
    pub async fn run_to_the_end(mut self) -> Result<Result<Outcome, Refusal>, SaleError> {
        loop {
            let proof = match self.run_with_supply().await? {
                Ok(outcome) => return Ok(Ok(outcome)),
                Err(proof) => proof,
            };
            match self.submit(None).await? {
                Outcome::Short(units) | Outcome::NeedsTurn(units) if let Some(refusal) = proof.lack(&units) => {
                    return Ok(Err(refusal));
                }
                // Its order has changed meanwhile, so that it needs other units.
                Outcome::Short(_) | Outcome::NeedsTurn(_) => {}
                outcome => return Ok(Ok(outcome)),
            }
        }
    }

    /// Lets an entry past its segment's share of the line, if the other segments have not used theirs.
    async fn find_room_in_the_line(&mut self) -> Result<bool, SaleError> {
        let proof = self.product.proofs.since(Instant::now() - PROOF_LIFETIME, Scope::default());
        let proof = by_deadline(self.deadline, proof).await.map_err(|error| self.explain(error))?;
        let Command::Purchase(entry) = &mut self.command else { return Ok(false) };
        Ok(std::mem::replace(&mut entry.sharers, 1) > 1 && proof.lets_one_in())
    }

    async fn submit(&mut self, delivery: Option<Delivery>) -> Result<Outcome, SaleError> {
        let served = self.segment.submit(self.command.clone(), delivery, self.deadline).await;
        let served = served.map_err(|error| self.explain(error))?;
        self.was_in_doubt |= served.was_in_doubt;
        Ok(served.outcome)
    }

    fn explain(&self, error: SaleError) -> SaleError {
        if self.was_in_doubt { error.after_a_write() } else { error }
    }
}
