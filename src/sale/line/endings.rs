//! Ending the entries that will not be served: those that the close has left over, and format 2's spare ones.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::LineServer;
use crate::ledger::{Command, LaneHead, OrderRef, Rules, Units, VariantIndex};
use crate::lock::Lock;
use crate::sale::error::SaleError;
use crate::sale::segment::Segment;
use crate::store::Ack;

/// Entries of each segment that one step ends, which leaves room in its batch for confirms.
const AT_ONCE: usize = 500;
const PATIENCE: Duration = Duration::from_secs(5);

pub enum Step {
    Taken,
    /// Another instance is at work.
    Left,
    NoneNeeded,
}

impl LineServer {
    /// Writes the events of some entries whose line or variant has closed. Each segment goes by its own rules.
    pub async fn mark_some_as_missed(&self, rules: &Rules) -> Result<Step, SaleError> {
        let closed = rules.variants.indexes().filter(|variant| rules.missed_since(*variant).is_some());
        self.end_some(closed, |_| true, |orders| vec![Command::Expire(orders)]).await
    }

    /// Format 2 left a winner's spare entries in the line.
    pub async fn end_some_spares(&self, rules: &Rules) -> Result<Step, SaleError> {
        let commands = |orders: Vec<OrderRef>| orders.into_iter().map(Command::EndSpares).collect();
        self.end_some(rules.variants.indexes(), |head| head.lane.is_of_spares(rules), commands).await
    }

    async fn end_some(
        &self,
        variants: impl Iterator<Item = VariantIndex>,
        is_to_end: impl Fn(&LaneHead) -> bool,
        commands: impl Fn(Vec<OrderRef>) -> Vec<Command>,
    ) -> Result<Step, SaleError> {
        let any_entry = |variant| (variant, u64::from(u32::MAX));
        let all: Units = variants.map(any_entry).collect();
        let found = self.segments.heads(&all, 1, Ack::Barrier, &is_to_end).await?;
        let variants: BTreeSet<_> = found.iter().filter(|head| is_to_end(head)).map(|head| head.lane.variant).collect();
        if variants.is_empty() {
            return Ok(Step::NoneNeeded);
        }
        let Ok(Some(lock)) = self.lock.try_acquire().await else { return Ok(Step::Left) };
        let (wanted, depth) = (variants.into_iter().map(any_entry).collect(), AT_ONCE.min(self.segments.page_size()));
        let heads = self.segments.heads(&wanted, depth as u64, Ack::Primary, &is_to_end).await?;
        let of_segment = |segment: &Segment| {
            let own = heads.iter().filter(|head| head.segment == segment.stored.index && is_to_end(head));
            let entries = own.flat_map(|head| &head.entries).take(AT_ONCE);
            let orders: Vec<_> = entries.map(|entry| OrderRef { key: entry.key, user: entry.user.clone() }).collect();
            if orders.is_empty() { Vec::new() } else { commands(orders) }
        };
        let mut endings = Vec::new();
        for segment in self.segments.iter() {
            let submit = |command| segment.worker.submit(command, None, Instant::now() + PATIENCE);
            endings.extend(of_segment(segment).into_iter().map(submit));
        }
        try_join_all(endings).await?;
        let _advisory = lock.release().await;
        Ok(Step::Taken)
    }
}
