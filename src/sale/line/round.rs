//! Serving the entries that are next.
//!
//! A round's winners commit apart, so whatever cut a round short would let a later one past an earlier one. So the
//! first segment stores the round before anyone is served, and each turn begins by finishing a stored round.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use tokio::time::Instant;

use super::LineServer;
use super::turn::{OVERTAKEN, unavailable};
use crate::ledger::{Command, OrderRef, Outcome, Refusal, Round, Serve, Status, Turn, Units, Winner};
use crate::lock::Lock;
use crate::sale::error::SaleError;
use crate::sale::stock::Attempt;
use crate::store::Ack;

/// How long each step of a round may take. What is left over is finished by the next turn.
const STEP_PATIENCE: Duration = Duration::from_secs(2);

impl LineServer {
    /// Serves the next entries. About this many `lanes` have one that fits, which tells how deep to read.
    pub async fn serve_a_round(&self, lanes: usize) -> Result<(), SaleError> {
        let lock = self.lock.acquire_within(STEP_PATIENCE).await.map_err(unavailable)?;
        let epoch = self.begin_turn(Instant::now() + STEP_PATIENCE).await?;
        if let Some((rules_version, round)) = self.choose_a_round(lanes).await? {
            let (deadline, round) = (Instant::now() + STEP_PATIENCE, Arc::new(round));
            self.tell_the_first_segment(Command::BeginRound { epoch, rules_version, round: round.clone() }, deadline)
                .await?;
            self.finish(&round, epoch, Instant::now() + STEP_PATIENCE).await?;
        }
        let _advisory = lock.release().await;
        Ok(())
    }

    /// Returns once every round that has been stored so far is over.
    pub async fn see_the_round_out(&self) -> Result<(), SaleError> {
        let first = &self.segments.at(0).stored;
        let Some(round) = first.round().await? else { return Ok(()) };
        match self.lock.acquire_within(STEP_PATIENCE).await {
            Ok(lock) => {
                self.begin_turn(Instant::now() + STEP_PATIENCE).await?;
                let _advisory = lock.release().await;
                Ok(())
            }
            // Other turns kept the lock, and the first of them has finished that round.
            Err(_) if first.round().await? != Some(round) => Ok(()),
            Err(error) => Err(unavailable(error)),
        }
    }

    /// With the version of the rules by which it was chosen.
    async fn choose_a_round(&self, lanes: usize) -> Result<Option<(u64, Round)>, SaleError> {
        let (standing, blocked) = (self.segments.standing(Ack::Barrier).await?, &self.segments.resources.blocked);
        if standing.wait() != Some(0) || !blocked.has_been_read.initialized() {
            return Ok(None);
        }
        let depth = standing.worth_reading(lanes, self.extra_depth.load(Relaxed));
        let earlier = self.segments.survey(standing, depth).await?;
        let survey = self.segments.survey(self.segments.standing(Ack::Barrier).await?, depth).await?;
        let round = survey.round(&earlier, |user| blocked.contains(user));
        let version = survey.standing.rules().version;
        self.extra_depth.store(survey.next_extra_depth(&round, self.extra_depth.load(Relaxed)), Relaxed);
        Ok((survey.standing.wait() == Some(0) && !round.winners.is_empty()).then_some((version, round)))
    }

    /// Without the winners whom an earlier turn has reached, so that each try to finish a round has less to do.
    pub(super) async fn what_is_left_of(&self, round: Round) -> Result<Round, SaleError> {
        let still_waiting = self.segments.stored().map(async |segment| {
            let own: Vec<_> = round.winners.iter().filter(|winner| winner.segment == segment.index).collect();
            let orders = segment.orders(own.iter().map(|winner| winner.key).collect()).await?;
            let waits = own
                .into_iter()
                .zip(orders)
                .filter(|(_, it)| it.as_ref().is_some_and(|it| it.status == Status::Waiting));
            Ok::<Vec<_>, SaleError>(waits.map(|(winner, _)| winner.clone()).collect())
        });
        let winners = try_join_all(still_waiting.collect::<Vec<_>>()).await?.concat();
        Ok(Round { winners, ..round })
    }

    /// Serves those of a stored round's winners who still wait, and then ends it.
    pub(super) async fn finish(&self, round: &Round, epoch: u64, deadline: Instant) -> Result<(), SaleError> {
        // There are units for all the winners, so they need not be served in order.
        let serve = |winner: &Winner| {
            let Winner { segment, key, user, variant, quantity, is_blocked } = winner.clone();
            let units = self.segments.rules.get(|rules| rules.variants.demand(&Units::of(variant, quantity)));
            let (order, turn) = (OrderRef { key, user }, Turn { epoch, units });
            let command = Command::Serve(Serve { order, variant, is_blocked, turn, rest: round.rest });
            let mut attempt = Attempt::new(self.segments.at(segment), &self.transfers, command, deadline);
            async move { attempt.run_to_the_end().await }
        };
        let outcomes = join_all(round.winners.iter().map(serve)).await;
        let served = outcomes
            .iter()
            .filter(|outcome| matches!(outcome, Ok(Outcome::Changed(order)) if order.status.has_units()))
            .count();
        self.segments.metrics.served.increment(served as u64);
        for outcome in outcomes.into_iter().filter(|_| !planted!("line-round-ends-unfinished")) {
            match outcome? {
                Outcome::Overtaken => return Err(OVERTAKEN),
                // The deletion may be given up, and the winner is then still owed the units.
                Outcome::Refused(refusal @ Refusal::Deleting) => return Err(refusal.into()),
                _ => {}
            }
        }
        self.tell_the_first_segment(Command::EndRound { epoch }, Instant::now() + STEP_PATIENCE).await
    }

    async fn tell_the_first_segment(&self, command: Command, deadline: Instant) -> Result<(), SaleError> {
        let served = self.segments.at(0).worker.submit(command, None, deadline).await?;
        if served.outcome == Outcome::Done { Ok(()) } else { Err(OVERTAKEN) }
    }
}
