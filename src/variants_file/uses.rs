//! What a variant takes from pools, as people type it: `hall`, `hall=4`, or `hall=4 + parking`.

use crate::ledger::Uses;
use crate::numeral::{narrowed, whole};

pub fn parse_uses(text: &str) -> Result<Uses, String> {
    let mut uses = Uses::new();
    for part in text.split(['+', ';', '＋', '；']).map(str::trim).filter(|part| !part.is_empty()) {
        let (pool, units) = part.rsplit_once(['=', '＝']).unwrap_or((part, "1"));
        if narrowed(pool).contains('=') || pool.trim().is_empty() {
            return Err("write it as hall=4, with a + between two pools".into());
        }
        if uses.insert(pool.trim().into(), whole(units)?).is_some() {
            return Err("a pool is there twice".into());
        }
    }
    Ok(uses)
}
