//! Serving the entries that are next, and marking those that the close has left over.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use tokio::time::Instant;

use super::LineServer;
use super::turn::unavailable;
use crate::ledger::{Command, Entry, OrderRef, Outcome, SegmentIndex, Serve, Survey, Turn, Units};
use crate::lock::Lock;
use crate::sale::error::SaleError;
use crate::sale::segment::Depth;
use crate::sale::stock::Attempt;
use crate::store::Ack;

/// How long each step of a round may take. What is left over is served by the next round.
const STEP_PATIENCE: Duration = Duration::from_secs(2);
/// Entries that one command marks as missed, which leaves room in its batch for confirms.
const MISSED_AT_ONCE: usize = 500;
const MARKING_PATIENCE: Duration = Duration::from_secs(5);

impl LineServer {
    /// Serves the next entries. `heads` is a recent survey of each lane's first entry, which tells how deep to read.
    /// False if another instance is serving.
    pub async fn serve_a_round(&self, heads: &Survey) -> Result<bool, SaleError> {
        let Some(lock) = self.lock.try_acquire().await.map_err(unavailable)? else { return Ok(false) };
        let epoch = self.begin_turn(Instant::now() + STEP_PATIENCE).await?;
        let depth = Depth::ByLane(heads.worth_reading());
        let earlier = self.segments.survey(&depth, Ack::Barrier).await?;
        let survey = self.segments.survey(&depth, Ack::Barrier).await?;
        let winners = if survey.wait() == Some(0) { survey.winners(&earlier) } else { Vec::new() };

        // There are units for all the winners, so they need not be served in order.
        let (deadline, rest) = (Instant::now() + STEP_PATIENCE, survey.pace().1);
        let serve = |(segment, Entry { key, user, lane, .. }): (SegmentIndex, &Entry)| {
            let (order, units) = (OrderRef { key: *key, user: user.clone() }, Units::of(lane.variant, lane.quantity));
            let command = Command::Serve(Serve { order, turn: Turn { epoch, units }, rest });
            let mut attempt = Attempt::new(self.segments.at(segment), &self.transfers, command, deadline);
            async move { attempt.run_to_the_end().await }
        };
        let outcomes = join_all(winners.into_iter().map(serve)).await;
        let served = outcomes.iter().filter(|outcome| matches!(outcome, Ok(Outcome::Changed(_)))).count();
        self.segments.metrics.served.increment(served as u64);
        let _advisory = lock.release().await;
        outcomes.into_iter().find_map(Result::err).map_or(Ok(true), Err)
    }

    /// Writes the events of some entries of a closed line, whose fullest segment has this many lanes.
    /// False if another instance is doing so.
    pub async fn mark_some_as_missed(&self, most_lanes: usize) -> Result<bool, SaleError> {
        let Ok(Some(lock)) = self.lock.try_acquire().await else { return Ok(false) };
        let depth = Depth::Even(MISSED_AT_ONCE.div_ceil(most_lanes) as u64);
        let Survey(lanes) = self.segments.survey(&depth, Ack::Primary).await?;
        let marks = self.segments.iter().zip(lanes).map(|(segment, (_, heads))| {
            let entries = heads.into_iter().flat_map(|head| head.entries).take(MISSED_AT_ONCE);
            let orders = entries.map(|entry| OrderRef { key: entry.key, user: entry.user }).collect();
            segment.worker.submit(Command::Expire(orders), None, Instant::now() + MARKING_PATIENCE)
        });
        try_join_all(marks).await?;
        let _advisory = lock.release().await;
        Ok(true)
    }
}
