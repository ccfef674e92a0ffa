//! Checks that a decision neither makes nor destroys units, before it is committed.

use crate::ledger::{Counters, SegmentIndex, Transferred, Writes};

/// A decision that does not add up. Either the stored numbers are damaged, or `decide` has a bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Breach(pub(in crate::ledger) &'static str);

/// `sent` and `received` are as they were read, before the decision.
pub fn check(writes: &Writes, sent: &Transferred, received: &Transferred) -> Result<(), Breach> {
    for (&variant, after) in &writes.counters {
        let before = writes.counters_before.get(&variant).ok_or(Breach("a variant was changed without being read"))?;
        let transferred = |old: &Transferred, new: &Transferred| -> Result<i128, Breach> {
            let own = new.range((variant, 0)..=(variant, SegmentIndex::MAX));
            own.map(|(peer, units)| rise(old.get(peer).copied().unwrap_or(0), *units)).sum()
        };
        let transferred_in = transferred(received, &writes.received)? - transferred(sent, &writes.sent)?;
        // A variant without a stock gets its units from its pools.
        let from_pools = || Ok(rise(before.ordered, after.ordered)? - rise(before.returned, after.returned)?);
        check_variant(
            before,
            after,
            if writes.rules.variants.is_a_stock(variant) { transferred_in } else { from_pools()? },
        )?;
    }
    Ok(())
}

fn check_variant(before: &Counters, after: &Counters, transferred_in: i128) -> Result<(), Breach> {
    let taken = |counters: &Counters| i128::from(counters.held) + i128::from(counters.sold);
    let present = |counters: &Counters| i128::from(counters.available) + taken(counters);

    let restocked = rise(before.stocked, after.stocked)? - rise(before.withdrawn, after.withdrawn)?;
    if present(after) != present(before) + restocked + transferred_in {
        return Err(Breach("units would appear or vanish"));
    }
    let ordered = i128::from(before.ordered) + rise(before.ordered, after.ordered)?;
    let returned = i128::from(before.returned) + rise(before.returned, after.returned)?;
    if taken(after) != ordered - returned {
        return Err(Breach("held and sold units are not those ordered less those returned"));
    }
    Ok(())
}

fn rise(old: u64, new: u64) -> Result<i128, Breach> {
    new.checked_sub(old).map(i128::from).ok_or(Breach("a total that only rises fell"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Variant 0 has sent 3 units to segment 1.
    fn check_change(change: impl FnOnce(&mut Counters, &mut Writes)) -> Result<(), &'static str> {
        let mut counters = Counters { available: 5, sold: 1, ordered: 1, stocked: 9, ..Counters::default() };
        let both = [(0, counters), (1, counters)];
        let mut writes = Writes { counters_before: both.into(), counters: both.into(), ..Writes::default() };
        change(&mut counters, &mut writes);
        writes.counters.insert(0, counters);
        check(&writes, &[((0, 1), 3)].into(), &[].into()).map_err(|breach| breach.0)
    }

    #[test]
    fn a_unit_that_leaves_must_go_somewhere_as_the_same_variant() {
        let vanish = Err("units would appear or vanish");
        assert_eq!(check_change(|own, it| (own.available, it.sent) = (4, [((0, 1), 4)].into())), Ok(()));
        assert_eq!(check_change(|own, it| (own.available, it.sent) = (4, [((1, 1), 1)].into())), vanish);
        assert_eq!(check_change(|own, _| own.available = 4), vanish);
        assert_eq!(check_change(|_, it| it.received = [((0, 1), 1)].into()), vanish);
        assert_eq!(
            check_change(|own, it| (own.available, it.sent) = (6, [((0, 1), 2)].into())),
            Err("a total that only rises fell")
        );
        assert!(check_change(|own, _| (own.available, own.sold) = (4, 2)).unwrap_err().contains("ordered"));
    }
}
