//! Running a command that may need more units than its segment has.

use std::sync::Arc;

use tokio::time::Instant;

use super::SaleError;
use super::product::Product;
use super::segment::Segment;
use super::sold_out::Proof;
use super::transfer::Supply;
use crate::ledger::{Command, Outcome, Refusal};

impl Product {
    /// The segment's answer, with stock brought to it as needed, or a proof that the whole
    /// product lacks the units.
    pub async fn run_with_supply(
        self: &Arc<Self>,
        segment: &Arc<Segment>,
        command: &Command,
        deadline: Instant,
    ) -> Result<Result<Outcome, Arc<Proof>>, SaleError> {
        let mut delivery = None;
        loop {
            let units = match segment.submit(command.clone(), delivery.take(), deadline).await? {
                Outcome::Short(units) => units,
                outcome => return Ok(Ok(outcome)),
            };
            match self.request_supply(segment.index, units, deadline).await? {
                Supply::Delivered(credits) => delivery = Some(credits),
                Supply::Refuted(proof) => return Ok(Err(proof)),
            }
        }
    }

    /// Like [`Self::run_with_supply`], but asks the segment once more after a proof: the units may
    /// have gone to this very command, sent twice.
    pub async fn run_to_the_end(
        self: &Arc<Self>,
        segment: &Arc<Segment>,
        command: &Command,
        deadline: Instant,
    ) -> Result<Result<Outcome, Refusal>, SaleError> {
        let proof = match self.run_with_supply(segment, command, deadline).await? {
            Ok(outcome) => return Ok(Ok(outcome)),
            Err(proof) => proof,
        };
        Ok(match segment.submit(command.clone(), None, deadline).await? {
            Outcome::Short(_) => Err(proof.counts.lack()),
            outcome => Ok(outcome),
        })
    }
}
