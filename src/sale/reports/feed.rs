//! Every change of every order, for a reader that keeps its own place.

use std::sync::Arc;

use futures_util::future::try_join_all;
use rand::RngExt;

use super::cursor::Cursor;
use crate::ledger::{ProductId, Scope, Snapshot};
use crate::random;
use crate::sale::catalog::Catalog;
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::segment::PAGE;
use crate::sale::views::{EventPage, EventView, event_view};
use crate::store::Ack;

/// Up to `limit` events after the cursor, and at most a thousand of each segment.
pub async fn events(
    catalog: &Arc<Catalog>,
    id: &ProductId,
    after: Option<&Cursor>,
    limit: usize,
) -> Result<EventPage, SaleError> {
    let page = page_of(&*catalog.fetch_or_recall(id).await?, after, limit).await;
    let is_suspect =
        page.as_ref().is_err_and(|error| error.is_damage() || matches!(error, SaleError::CursorInvalid(_)));
    if !is_suspect || planted!("cursor-is-judged-from-memory") {
        return page;
    }
    // A recalled product may be older than the cursor's, and one that is being erased looks damaged.
    let record = catalog.durable_record(id).await?.filter(|record| record.is_on_sale());
    page_of(&catalog.product_of(&record.ok_or_else(|| SaleError::ProductNotFound(id.clone()))?), after, limit).await
}

/// A segment that is lost has no events to pass over.
pub async fn end_of_feed(product: &Product) -> Result<Cursor, SaleError> {
    let last_event = |head| match head {
        Err(error) if SaleError::is_damage(&error) => Ok(0),
        head => head.map(|head: Snapshot| head.last_event),
    };
    let read = product.segments.read(Scope::default(), Ack::Barrier).await.into_iter().map(last_event);
    Ok(Cursor::of(&product.blueprint, read.collect::<Result<_, _>>()?))
}

/// The same, but a segment that is lost is an error.
pub async fn end_of_whole_feed(product: &Product) -> Result<Cursor, SaleError> {
    let heads = product.segments.read_durably(Scope::default()).await?;
    Ok(Cursor::of(&product.blueprint, heads.iter().map(|head| head.last_event).collect()))
}

/// Up to `limit` events after the cursor. A segment that cannot be read is an error only
/// once the others have nothing more, so an empty page always means the end.
async fn page_of(product: &Product, after: Option<&Cursor>, limit: usize) -> Result<EventPage, SaleError> {
    let mut read = match after {
        None => vec![0; product.segments.count()],
        Some(Cursor { edition, read })
            if *edition == product.blueprint.edition() && read.len() == product.segments.count() =>
        {
            read.clone()
        }
        Some(_) => {
            return Err(SaleError::CursorInvalid("it is of another product, or of one since deleted or restored"));
        }
    };
    let ack = if planted!("feed-without-barrier") { Ack::Primary } else { Ack::Barrier };
    let heads = product.segments.read(Scope::default(), ack).await;
    let unread = |(head, read): (&Result<_, _>, &u64)| match head {
        Ok(Snapshot { last_event, .. }) => last_event.checked_sub(*read),
        Err(_) => Some(0),
    };
    let unread: Option<Vec<u64>> = heads.iter().zip(&read).map(unread).collect();
    let unread = unread.ok_or(SaleError::CursorInvalid("it is ahead of the stored events"))?;
    let missed_a_segment = heads.iter().any(Result::is_err);
    let marks = heads.iter().map(|head| head.as_ref().map(|head| head.mark.clone()).unwrap_or_default()).collect();
    if unread.iter().all(|count| *count == 0) {
        heads.into_iter().try_for_each(|head| head.map(drop))?;
    }

    let shares = share_out(&unread, limit, random::draw(|random| random.random_range(0..unread.len())));
    let pages = product.segments.stored().zip(&read).zip(&shares).filter(|(_, share)| **share > 0);
    let pages = pages.map(|((segment, read), share)| async move {
        let events = segment.whole_history(&(read + 1..=read + share)).await?;
        Ok::<_, SaleError>(events.into_iter().map(|event| event_view(product, segment.index, event)))
    });
    let events: Vec<EventView> = try_join_all(pages).await?.into_iter().flatten().collect();

    read.iter_mut().zip(&shares).for_each(|(read, share)| *read += share);
    let next = Cursor::of(&product.blueprint, read).to_string();
    Ok(EventPage { remaining: unread.iter().sum::<u64>() - events.len() as u64, events, next, missed_a_segment, marks })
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
