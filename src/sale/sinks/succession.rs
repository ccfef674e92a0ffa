//! Which webhook a new URL takes over from.

use std::cmp::Reverse;

use super::entry::{Entry, SinkKind};
use super::place::decode_cursors;
use crate::sale::catalog::{Catalog, Name};
use crate::sale::error::SaleError;
use crate::store::{Ack, Call};

/// A webhook that ran on for longer than this beside its successor may be a second receiver, and not an old address.
const LONGEST_OVERLAP_MS: i64 = 60_000;
const WEEK_MS: i64 = 7 * 86_400_000;

impl Entry {
    /// Its successor has all that it has, and stands for it.
    pub fn was_replaced(&self) -> bool {
        self.succeeded_at.is_some_and(|succeeded_at| self.checked_at < succeeded_at.plus_millis(LONGEST_OVERLAP_MS))
    }

    pub fn was_seen_this_week(&self) -> bool {
        self.now < self.checked_at.plus_millis(WEEK_MS)
    }
}

/// The webhook with the most events still to deliver. Of two that are level, the one that has been silent for longer.
pub async fn furthest_behind<'a>(catalog: &Catalog, others: &'a [Entry]) -> Result<Option<&'a Entry>, SaleError> {
    let mut ranked = Vec::new();
    for other in others.iter().filter(|other| other.kind == SinkKind::Webhook && !other.was_replaced()) {
        ranked.push((
            (Reverse(other.was_seen_this_week()), delivered_by(catalog, other).await?, other.checked_at),
            other,
        ));
    }
    Ok(ranked.into_iter().min_by_key(|(rank, _)| *rank).map(|(_, other)| other))
}

/// The events that it has read of the products on sale, less all that it has yet to deliver.
async fn delivered_by(catalog: &Catalog, Entry { id, .. }: &Entry) -> Result<i64, SaleError> {
    let store = &catalog.resources.store;
    let cursors = decode_cursors(store.run(Call::plain("HGETALL", &id.cursors_key()), Ack::Primary).await?);
    let on_sale = cursors.values().filter(|cursor| catalog.cached(&Name::Creation(cursor.creation())).is_some());
    let read: u64 = on_sale.map(|cursor| cursor.events_after(None)).sum();
    let lines: Option<Vec<u8>> =
        store.run(Call::plain("HGET", &id.entry_key()).arg("undelivered"), Ack::Primary).await?;
    Ok(read as i64 - lines.unwrap_or_default().split_inclusive(|byte| *byte == b'\n').count() as i64)
}
