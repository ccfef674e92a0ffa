//! The cheapest look at a product's segments, which needs no loaded product.

use super::keys::{Keys, key_prefix};
use crate::ledger::SegmentIndex;
use crate::sale::record::Record;
use crate::store::Call;

/// Each call gives the number of one segment's last event, or nil if the segment is missing.
pub fn last_event_calls(record: &Record) -> impl Iterator<Item = Call> {
    let stock_key = |index| Keys::new(&key_prefix(record, index as SegmentIndex)).stock;
    (0..record.tags.len()).map(move |index| Call::plain("HGET", &stock_key(index)).arg("events"))
}
