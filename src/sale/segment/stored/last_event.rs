//! The cheapest look at a product's segments, which needs no loaded product.

use super::keys::key_of;
use crate::sale::terms::Blueprint;
use crate::store::Call;

/// Each call gives the number of one segment's last event, or nil if the segment is missing.
pub fn last_event_calls(blueprint: &Blueprint) -> impl Iterator<Item = Call> {
    blueprint.segment_indexes().map(|index| Call::plain("HGET", &key_of(blueprint, index, "stock")).arg("events"))
}
