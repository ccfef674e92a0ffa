//! Taking the units of a product with a line, which only the current turn may do.
//!
//! The line's lock keeps instances from ending each other's turns. Safety rests on the epoch: a turn
//! whose instance stalled finds every segment fenced against it.

use std::sync::Arc;

use futures_util::future::try_join_all;
use rand::RngExt;
use tokio::sync::MutexGuard;
use tokio::time::Instant;

use super::LineServer;
use crate::ledger::{Command, Outcome, Refusal, Scope, StockIndex, Turn, Units, VariantIndex};
use crate::lock::{self, Guard, Lock};
use crate::random;
use crate::sale::deadline::by_deadline;
use crate::sale::error::SaleError;
use crate::sale::stock::{Attempt, Proof};
use crate::store::Ack;

/// The low bits of an epoch are random, so that two turns that begin together differ.
const RANDOM_BITS: u32 = 20;
pub const OVERTAKEN: SaleError = SaleError::Busy("the line is being served");

/// Whether a request may take units of a product with a line.
enum Clearance<'a> {
    Granted(Turn, (Guard<()>, MutexGuard<'a, ()>)),
    MustWait(VariantIndex),
    Lacking(Arc<Proof>),
}

impl LineServer {
    /// Runs a change or a restock to its end, and gets it a turn if its segment asks for one. A product without
    /// a line never does.
    pub async fn run_in_turn(&self, mut attempt: Attempt<'_>) -> Result<Outcome, SaleError> {
        let mut lock = None;
        loop {
            let units = match attempt.run_to_the_end().await? {
                Outcome::NeedsTurn(units) => units,
                outcome => return Ok(outcome),
            };
            drop(lock.take());
            let asking = self.clear(units, attempt.command.yields_to_the_line(), attempt.deadline);
            match Box::pin(by_deadline(attempt.deadline, asking)).await.map_err(|error| attempt.explain(error))? {
                Clearance::Granted(turn, guard) => {
                    attempt.command.give_turn(turn);
                    lock = Some(guard);
                }
                Clearance::MustWait(variant) => {
                    return attempt.refuse_unless_settled(Refusal::MustWait { variant }).await;
                }
                Clearance::Lacking(proof) => {
                    if let Some(outcome) = Box::pin(attempt.refuse_by(&proof)).await? {
                        return Ok(outcome);
                    }
                }
            }
        }
    }

    /// A request that `yields` gets no units that entries wait for.
    async fn clear(&self, units: Units, yields: bool, deadline: Instant) -> Result<Clearance<'_>, SaleError> {
        // Most refusals are found before the lock is asked for, so that a crowd of them does not hold up the serving.
        if let Some(refusal) = self.refusal(&units, yields).await? {
            return Ok(refusal);
        }
        let gate = self.gate.lock().await;
        let lock =
            self.lock.acquire_within(deadline.saturating_duration_since(Instant::now())).await.map_err(unavailable)?;
        let epoch = self.begin_turn(deadline).await?;
        Ok(self.refusal(&units, yields).await?.unwrap_or(Clearance::Granted(Turn { epoch, units }, (lock, gate))))
    }

    async fn refusal(&self, units: &Units, yields: bool) -> Result<Option<Clearance<'static>>, SaleError> {
        let variants = self.segments.rules.variants();
        let rivals = || variants.takers_of(units).filter(|_| yields);
        let stocks = Scope::of(units.variants().chain(rivals()).chain(variants.pools_of(rivals())));
        // Count the stock before looking at the line. If no entry waits afterwards, none has a claim on those units.
        let proof = self.proofs.since(Instant::now(), stocks).await?;
        if yields && !proof.rules.has_closed_its_line() {
            let rules = &proof.rules;
            let rivals = rules.variants.takers_of(units).filter(|variant| could_use(*variant, units, &proof));
            let any_entry = rivals.map(|it| (it, rules.largest_entry(it))).collect();
            if let Some(head) = self.segments.fitting_lanes(&any_entry, rules, Ack::Barrier).await?.first() {
                // A buyer must not learn the name of a hidden variant.
                let (variant, taken) = (head.lane.variant, rules.variants.demand(&Units::of(head.lane.variant, 1)));
                let shared = taken.variants().find(|stock| units.get(*stock) > 0);
                let named = shared.filter(|_| rules.variants.is_staff_only(variant)).unwrap_or(variant);
                return Ok(Some(Clearance::MustWait(named)));
            }
        }
        Ok(proof.lack(units).map(|_| Clearance::Lacking(proof)))
    }

    /// Gives every segment a higher epoch, finishes the round that an earlier turn left, and returns the epoch.
    pub(super) async fn begin_turn(&self, deadline: Instant) -> Result<u64, SaleError> {
        let begin = async {
            let epoch = self.fence(deadline).await?;
            if !planted!("line-round-is-left-unfinished")
                && let Some(round) = self.segments.at(0).stored.round().await?
            {
                self.finish(&self.what_is_left_of(round).await?, epoch, deadline).await?;
            }
            Ok(epoch)
        };
        // None of this is the work of the request that wants the turn, so that request is not in doubt.
        begin.await.map_err(|error| match error {
            SaleError::OutcomeUnknown(cause) => SaleError::Unavailable(cause),
            other => other,
        })
    }

    async fn fence(&self, deadline: Instant) -> Result<u64, SaleError> {
        let reads = self.segments.read(Scope::default(), Ack::Primary).await;
        let last = reads.into_iter().try_fold(0, |last, read| read.map(|read| read.epoch.max(last)))?;
        let epoch =
            ((last >> RANDOM_BITS) + 1) << RANDOM_BITS | random::draw(|it| it.random_range(0..1 << RANDOM_BITS));
        let fences = self.segments.iter().map(|segment| segment.worker.submit(Command::Fence(epoch), None, deadline));
        let fenced = try_join_all(fences).await?;
        if fenced.iter().all(|served| served.outcome == Outcome::Fenced { epoch }) { Ok(epoch) } else { Err(OVERTAKEN) }
    }
}

/// Whether an entry for this variant has a claim on these units. It has none on a pool while the line would pass it over
/// for other variants: while it is not on sale, or lacks a stock that the units are not of.
fn could_use(variant: VariantIndex, units: &Units, proof: &Proof) -> bool {
    let (rules, is_of_its_own_stock) = (&proof.rules, units.get(variant) > 0);
    let is_stopped = rules.variants.at(variant).is_some_and(|it| it.paused || it.opens_at > Some(proof.now()));
    let lacks = |(stock, each): (StockIndex, u64)| {
        units.get(stock) == 0 && proof.levels.get(&stock).is_some_and(|levels| levels.available < each)
    };
    let is_passed_over = is_stopped || rules.variants.demand(&Units::of(variant, 1)).iter().any(lacks);
    rules.missed_since(variant).is_none() && (is_of_its_own_stock || !is_passed_over)
}

pub fn unavailable(error: lock::Error) -> SaleError {
    match error {
        lock::Error::TimedOut => OVERTAKEN,
        error => SaleError::Unavailable(error.to_string()),
    }
}
