//! Works out a restored product's stock, from its settings, its restocks and its orders.

use std::collections::HashMap;

use crate::ledger::{
    Counters, CountersByVariant, RestockKey, SegmentIndex, Settings, Units, VariantIndex, Variants, Writes,
};

/// One segment's.
pub type Restocks = HashMap<RestockKey, (VariantIndex, i64)>;

/// Takes what each segment's orders count, and its restocks. Returns the writes of each segment's counters, restocks and
/// transfers, and the units by which the orders exceed the total. Those become a restock, whose key is made of `era`.
pub fn settle(
    settings: &Settings,
    variants: &Variants,
    era: u64,
    segments: Vec<(CountersByVariant, Restocks)>,
) -> (Vec<Writes>, Units) {
    let count = segments.len();
    let stock_up = |((counters, restocks), index): ((CountersByVariant, Restocks), SegmentIndex)| {
        let counters_before = counters.keys().map(|variant| (*variant, Counters::default())).collect();
        let mut writes = Writes { counters, counters_before, ..Writes::default() };
        for (variant, opening) in settings.opening_counters(index, count) {
            writes.counters.entry(variant).or_default().stocked = opening.stocked;
        }
        let mut restocks = Vec::from_iter(restocks);
        restocks.sort_unstable_by_key(|(key, _)| key.0);
        restocks.into_iter().for_each(|(key, (variant, units))| restock(&mut writes, key, variant, units));
        writes
    };
    let mut segments: Vec<Writes> = segments.into_iter().zip(0..=SegmentIndex::MAX).map(stock_up).collect();

    let mut raised = Units::default();
    for variant in Vec::from_iter(segments[0].counters.keys().copied()) {
        if !variants.is_a_stock(variant) {
            segments.iter_mut().for_each(|segment| segment.counters.entry(variant).or_default().available = 0);
            continue;
        }
        let left: i64 = segments.iter().map(|segment| balance(&segment.counters[&variant])).sum();
        if left < 0 {
            restock(&mut segments[0], RestockKey(u128::from(era) << 16 | u128::from(variant)), variant, -left);
            raised.extend([(variant, left.unsigned_abs())]);
        }
        even_out(&mut segments, variant);
    }
    (segments, raised)
}

fn restock(segment: &mut Writes, key: RestockKey, variant: VariantIndex, units: i64) {
    let counters = segment.counters.entry(variant).or_default();
    *(if units > 0 { &mut counters.stocked } else { &mut counters.withdrawn }) += units.unsigned_abs();
    segment.restocks.push((key, (variant, units)));
}

/// What a segment has left without any transfer. It is below 0 if its orders took units from other segments.
fn balance(Counters { stocked, withdrawn, held, sold, .. }: &Counters) -> i64 {
    stocked.cast_signed() - (withdrawn + held + sold).cast_signed()
}

/// Writes the transfers that leave no segment below 0, which is what the audit goes by.
fn even_out(segments: &mut [Writes], variant: VariantIndex) {
    let mut left: Vec<i64> = segments.iter().map(|segment| balance(&segment.counters[&variant])).collect();
    while let Some((to, from)) = left.iter().position(|units| *units < 0).zip(left.iter().position(|units| *units > 0))
    {
        let units = left[from].min(-left[to]);
        (left[from], left[to]) = (left[from] - units, left[to] + units);
        segments[from].sent.insert((variant, to as SegmentIndex), units.unsigned_abs());
        segments[to].received.insert((variant, from as SegmentIndex), units.unsigned_abs());
    }
    for (segment, units) in segments.iter_mut().zip(left) {
        segment.counters.entry(variant).or_default().available = units.unsigned_abs();
    }
}
