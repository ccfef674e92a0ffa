//! Running a command that may need more units than its segment has.

use std::sync::Arc;

use tokio::time::Instant;

use super::proof::Proof;
use super::transfers::{Supply, Transfers};
use crate::ledger::{Command, Outcome, Refusal, Units};
use crate::sale::error::SaleError;
use crate::sale::segment::{Delivery, Segment};

/// One request's command, through as many batches and transfers as it takes.
pub struct Attempt<'a> {
    pub command: Command,
    pub deadline: Instant,
    segment: &'a Segment,
    transfers: &'a Arc<Transfers>,
    /// The command was in a commit whose outcome is unknown, so no failure may say that it did nothing.
    was_in_doubt: bool,
}

pub enum Ending {
    /// By the segment. It is never [`Outcome::Short`].
    Decided(Outcome),
    /// The whole product lacks this demand.
    Lacking(Arc<Proof>, Units),
}

impl<'a> Attempt<'a> {
    pub fn new(segment: &'a Segment, transfers: &'a Arc<Transfers>, command: Command, deadline: Instant) -> Self {
        Self { command, deadline, segment, transfers, was_in_doubt: false }
    }

    pub fn was_in_doubt(&self) -> bool {
        self.was_in_doubt
    }

    /// Submits the command, and whenever the segment is short, has units brought to it and submits again.
    pub async fn run(&mut self) -> Result<Ending, SaleError> {
        let (mut delivery, mut deliveries) = (None, 0);
        loop {
            let units = match self.submit(delivery.take()).await? {
                Outcome::Short(units) => units,
                outcome => return Ok(Ending::Decided(outcome)),
            };
            let (home, is_purchase) = (self.segment.stored.index, self.command.is_purchase());
            let supply = self.transfers.request(home, units.clone(), is_purchase, deliveries, self.deadline);
            match Box::pin(supply).await.map_err(|error| self.explain(error))? {
                Supply::Delivered(credits) => (delivery, deliveries) = (Some(credits), deliveries + 1),
                Supply::Lacking(proof) => return Ok(Ending::Lacking(proof, units)),
            }
        }
    }

    /// Like [`Self::run`], but a lack of units ends as a refusal.
    pub async fn run_to_the_end(&mut self) -> Result<Outcome, SaleError> {
        loop {
            let outcome = match self.run().await? {
                Ending::Decided(outcome) => Some(outcome),
                Ending::Lacking(proof, _) => self.refuse_by(&proof).await?,
            };
            if let Some(outcome) = outcome {
                return Ok(outcome);
            }
        }
    }

    /// Asks the segment once more after a proof, since a twin of this request may have taken the last units.
    /// `None` if the command's order has changed meanwhile, so that it needs units which the proof is not about.
    pub async fn refuse_by(&mut self, proof: &Proof) -> Result<Option<Outcome>, SaleError> {
        Ok(match self.submit(None).await? {
            Outcome::Short(units) | Outcome::NeedsTurn(units) => proof.lack(&units).map(Outcome::Refused),
            outcome => Some(outcome),
        })
    }

    /// Asks the segment once more before a refusal that was found elsewhere, since a twin of this
    /// request may have succeeded meanwhile.
    pub async fn refuse_unless_settled(&mut self, refusal: Refusal) -> Result<Outcome, SaleError> {
        Ok(match Box::pin(self.submit(None)).await? {
            Outcome::Short(_) | Outcome::NeedsTurn(_) | Outcome::Crowded => Outcome::Refused(refusal),
            _ if planted!("twin-is-told-to-wait") && matches!(refusal, Refusal::MustWait { .. }) => {
                Outcome::Refused(refusal)
            }
            outcome => outcome,
        })
    }

    /// Every failure on the way goes through here, so that `busy` and `unavailable` stay true.
    pub fn explain(&self, error: SaleError) -> SaleError {
        if self.was_in_doubt { error.after_a_write() } else { error }
    }

    async fn submit(&mut self, delivery: Option<Delivery>) -> Result<Outcome, SaleError> {
        let served = self.segment.worker.submit(self.command.clone(), delivery, self.deadline).await;
        let served = served.map_err(|error| self.explain(error))?;
        self.was_in_doubt |= served.was_in_doubt;
        Ok(served.outcome)
    }
}
