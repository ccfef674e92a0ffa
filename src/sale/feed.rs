//! Every change of every order, for a reader that keeps its own place.

use std::fmt;
use std::str::FromStr;

use data_encoding::BASE64URL_NOPAD;
use futures_util::future::try_join_all;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::SaleError;
use super::product::Product;
use super::record::Record;
use super::segment::PAGE;
use super::views::{EventPage, EventView};
use crate::ledger::{CreationId, Event, EventKind, Scope, Snapshot};
use crate::random;
use crate::store::Ack;

/// How many events of each segment have been read. Readers store it, so its encoding is a
/// stored format, and the variant is its version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cursor {
    V1 { creation: CreationId, read: Vec<u64> },
}

impl Cursor {
    pub(super) fn of(record: &Record, read: Vec<u64>) -> Self {
        Self::V1 { creation: record.creation, read }
    }

    pub fn creation(&self) -> CreationId {
        let Self::V1 { creation, .. } = self;
        *creation
    }

    /// Whether a reader at `taken` has exactly the events before this cursor. `None` is the start.
    pub fn is_reached_by(&self, taken: Option<&Self>) -> bool {
        taken.map_or_else(|| self.events_after(None) == 0, |taken| taken == self)
    }

    /// How many events come before this cursor and after `earlier`. One of another product counts as the start.
    pub fn events_after(&self, earlier: Option<&Self>) -> u64 {
        let Self::V1 { creation, read } = self;
        let earlier = earlier.filter(|earlier| earlier.creation() == *creation);
        let before = earlier.into_iter().flat_map(|Self::V1 { read, .. }| read).chain(std::iter::repeat(&0));
        read.iter().zip(before).map(|(read, before)| read.saturating_sub(*before)).sum()
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64URL_NOPAD.encode(&postcard::to_allocvec(self).map_err(|_| fmt::Error)?))
    }
}

impl FromStr for Cursor {
    type Err = SaleError;

    fn from_str(text: &str) -> Result<Self, SaleError> {
        let bytes = BASE64URL_NOPAD.decode(text.trim().as_bytes()).unwrap_or_default();
        match postcard::take_from_bytes(&bytes) {
            Ok((cursor, [])) => Ok(cursor),
            _ => Err(SaleError::CursorInvalid("it is not a `next` that this feed gave")),
        }
    }
}

impl Product {
    /// A segment that is lost has no events to pass over.
    pub async fn end_of_feed(&self) -> Result<Cursor, SaleError> {
        let last_event = |head| match head {
            Err(SaleError::SegmentMissing { .. } | SaleError::Unreadable(_)) => Ok(0),
            head => head.map(|head: Snapshot| head.last_event),
        };
        let read = self.segments.read(Scope::default(), Ack::Barrier).await.into_iter().map(last_event);
        Ok(Cursor::of(&self.record, read.collect::<Result<_, _>>()?))
    }

    /// The same, but a segment that is lost is an error.
    pub async fn end_of_whole_feed(&self) -> Result<Cursor, SaleError> {
        let heads = self.segments.read_durably(Scope::default()).await?;
        Ok(Cursor::of(&self.record, heads.iter().map(|head| head.last_event).collect()))
    }

    /// Up to `limit` events after the cursor. A segment that cannot be read is an error only
    /// once the others have nothing more, so an empty page always means the end.
    pub async fn events(&self, after: Option<&Cursor>, limit: usize) -> Result<EventPage, SaleError> {
        let mut read = match after {
            None => vec![0; self.segments.len()],
            Some(Cursor::V1 { creation, read })
                if *creation == self.record.creation && read.len() == self.segments.len() =>
            {
                read.clone()
            }
            Some(_) => return Err(SaleError::CursorInvalid("it is of another product, or of one since deleted")),
        };
        let ack = if planted!("feed-without-barrier") { Ack::Primary } else { Ack::Barrier };
        let heads = self.segments.read(Scope::default(), ack).await;
        let unread = |(head, read): (&Result<_, _>, &u64)| match head {
            Ok(Snapshot { last_event, .. }) => last_event.checked_sub(*read),
            Err(_) => Some(0),
        };
        let unread: Option<Vec<u64>> = heads.iter().zip(&read).map(unread).collect();
        let unread = unread.ok_or(SaleError::CursorInvalid("it is ahead of the stored events"))?;
        let missed_a_segment = heads.iter().any(Result::is_err);
        if unread.iter().all(|count| *count == 0) {
            heads.into_iter().try_for_each(|head| head.map(drop))?;
        }

        let shares = share_out(&unread, limit, random::draw(|random| random.random_range(0..unread.len())));
        let pages = self.segments.iter().zip(&read).zip(&shares).filter(|(_, share)| **share > 0);
        let pages = pages.map(|((segment, read), share)| async move {
            let events = segment.whole_history(&(read + 1..=read + share)).await?;
            let view = |Event { kind, order }| {
                let (amended, order) = (kind == EventKind::Amended, self.order_view(segment.index, order));
                EventView { kind: order.status, amended, order }
            };
            Ok::<_, SaleError>(events.into_iter().map(view))
        });
        let events: Vec<EventView> = try_join_all(pages).await?.into_iter().flatten().collect();

        read.iter_mut().zip(&shares).for_each(|(read, share)| *read += share);
        let next = Cursor::of(&self.record, read).to_string();
        Ok(EventPage { remaining: unread.iter().sum::<u64>() - events.len() as u64, events, next, missed_a_segment })
    }
}

/// Deals `limit` evenly among the segments with unread events, from `first` on, so that a busy
/// segment cannot hide a quiet one.
fn share_out(unread: &[u64], limit: usize, first: usize) -> Vec<u64> {
    let mut order: Vec<usize> = (0..unread.len()).map(|offset| (first + offset) % unread.len()).collect();
    order.sort_by_key(|index| unread[*index].min(limit as u64));
    let (mut shares, mut left) = (vec![0; unread.len()], limit as u64);
    for (dealt, index) in order.into_iter().enumerate() {
        shares[index] = unread[index].min(left.div_ceil((unread.len() - dealt) as u64)).min(PAGE as u64);
        left -= shares[index];
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_quiet_segment_leaves_goes_to_the_busy_ones() {
        assert_eq!(share_out(&[500, 2, 0, 500], 100, 0), [49, 2, 0, 49]);
        assert_eq!(share_out(&[5, 5, 5], 1, 2), [0, 0, 1]);
    }
}
