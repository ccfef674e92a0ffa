//! Reading the line of every segment, in pages, so that no line keeps Redis from other sales.

use std::ops::ControlFlow;

use redis::Value;

use crate::ledger::{LaneHead, Rules, Scope, Standing, Survey, Tally, Units, VariantIndex};
use crate::sale::error::SaleError;
use crate::sale::segment::{Page, Stored, Wanted};
use crate::sale::segments::Segments;
use crate::store::{Ack, Call};

/// With more segments than this, each has a smaller page, since a primary runs all its pages in one go.
const SEGMENTS_WITH_FULL_PAGES: usize = 8;
const SMALLEST_PAGE: usize = 50;

impl Segments {
    pub async fn standing(&self, ack: Ack) -> Result<Standing, SaleError> {
        self.read(Scope::All, ack).await.into_iter().collect::<Result<_, _>>().map(Standing)
    }

    /// Through the barrier. It reads this many entries of each lane.
    pub async fn survey(&self, standing: Standing, depth: u64) -> Result<Survey, SaleError> {
        let heads = self.heads(&standing.servable(), depth, Ack::Barrier, |_| false).await?;
        Ok(Survey { standing, heads })
    }

    /// Some of the lanes that fit the limits and want at most these units. None only if there are none.
    pub async fn fitting_lanes(&self, most: &Units, rules: &Rules, ack: Ack) -> Result<Vec<LaneHead>, SaleError> {
        let fits =
            |LaneHead { lane, .. }: &LaneHead| lane.quantity <= most.get(lane.variant) && lane.fits_the_limits(rules);
        Ok(self.heads(most, 1, ack, fits).await?.into_iter().filter(fits).collect())
    }

    /// The heads of the lanes that want at most these units, up to the page that has one which `is_enough`.
    pub async fn heads(
        &self,
        largest: &Units,
        depth: u64,
        ack: Ack,
        is_enough: impl Fn(&LaneHead) -> bool,
    ) -> Result<Vec<LaneHead>, SaleError> {
        let (wanted, mut heads) = (Wanted::new(largest, depth), Vec::new());
        let take = |segment: &Stored, page| {
            let (known, new) = (heads.len(), segment.heads_of(page, &wanted)?);
            heads.extend(new);
            Ok(if heads[known..].iter().any(&is_enough) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        if !largest.is_empty() {
            self.scan(|segment, from, size| segment.heads_call(from, size, &wanted), ack, take).await?;
        }
        Ok(heads)
    }

    /// Also returns how many entries it read.
    pub async fn tally(&self, rules: &Rules) -> Result<(Tally, usize), SaleError> {
        let (mut tally, mut read) = (Tally::default(), 0);
        let take = |_: &Stored, page: Page| {
            for run in page.into_runs()? {
                read += run.entries.len() + run.samples.len();
                tally.add(&run, rules);
            }
            Ok(ControlFlow::Continue(()))
        };
        self.scan(Stored::runs_call, Ack::Primary, take).await?;
        Ok((tally, read))
    }

    /// In entries.
    pub fn page_size(&self) -> usize {
        let full_size = self.resources.options.script_page;
        (full_size * SEGMENTS_WITH_FULL_PAGES / self.count()).max(SMALLEST_PAGE).min(full_size)
    }

    /// Each round trip brings the next page of every segment that has more.
    async fn scan(
        &self,
        call: impl Fn(&Stored, &[u8], usize) -> Call,
        ack: Ack,
        mut take: impl FnMut(&Stored, Page) -> Result<ControlFlow<()>, SaleError>,
    ) -> Result<(), SaleError> {
        let size = self.page_size();
        let mut unread: Vec<_> = self.stored().map(|segment| (segment, Vec::new(), None)).collect();
        while !unread.is_empty() {
            let calls: Vec<Call> = unread.iter().map(|(segment, from, _)| call(segment, from, size)).collect();
            let (replies, mut flow) = (self.resources.store.run_all::<Value>(&calls, ack).await, Vec::new());
            for ((segment, from, moves), reply) in std::mem::take(&mut unread).into_iter().zip(replies) {
                let mut page = segment.page_of(reply?, ack)?;
                // An entry may have moved from a lane that is still to be read, to one that has been. It keeps its variant.
                let splits_a_variant = from.len() > size_of::<VariantIndex>();
                if splits_a_variant && moves != Some(page.moves) && !planted!("line-scan-misses-a-move") {
                    return Err(SaleError::Busy("the line changed while it was read"));
                }
                unread.extend(page.next.take().map(|next| (segment, next, Some(page.moves))));
                flow.push(take(segment, page)?);
            }
            if flow.iter().any(ControlFlow::is_break) {
                break;
            }
        }
        Ok(())
    }
}
