//! Which segment gives how much to which, so that short buyers can be served.

use std::collections::{BTreeMap, BTreeSet};

use crate::ledger::{SegmentIndex, Units, VariantIndex};

/// A buyer whose home segment was short, and all that they want.
#[derive(Clone, Debug)]
pub struct Demand {
    pub segment: SegmentIndex,
    pub units: Units,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub variant: VariantIndex,
    pub from: SegmentIndex,
    pub to: SegmentIndex,
    pub units: u64,
}

#[derive(Debug)]
pub struct Plan {
    pub transfers: Vec<Transfer>,
    /// For each demand, whether the transfers cover it.
    pub met: Vec<bool>,
}

/// Shares out the free units among the demands, in their order. `available` gives each segment's, for one variant.
///
/// A demand is met whole, in every variant, or gets nothing. So of two buyers who each want more than
/// half of what is left, one wins, where separate pulls would swap the units for ever.
pub fn plan(available: impl Fn(VariantIndex) -> Vec<u64>, demands: &[Demand]) -> Plan {
    let variants: BTreeSet<VariantIndex> = demands.iter().flat_map(|demand| demand.units.variants()).collect();
    let planner = |variant| (variant, Planner { spare: available(variant), moves: BTreeMap::new() });
    let mut planners: BTreeMap<VariantIndex, Planner> = variants.into_iter().map(planner).collect();
    let mut meet = |Demand { segment, units }: &Demand, within_reach: fn(&[u64], SegmentIndex) -> u64| {
        let fits = units.iter().all(|(variant, count)| within_reach(&planners[&variant].spare, *segment) >= count);
        for (variant, count) in units.iter().filter(|_| fits) {
            planners.entry(variant).and_modify(|planner| planner.reserve(*segment, count));
        }
        fits
    };
    // Demands that their own segment can meet go first, so that their units are not sent away and replaced.
    let mut met: Vec<bool> = demands.iter().map(|it| meet(it, |spare, home| spare[usize::from(home)])).collect();
    for (demand, met) in demands.iter().zip(&mut met).filter(|(_, met)| !**met) {
        *met = meet(demand, |spare, _| spare.iter().sum());
    }
    let mut transfers = Vec::new();
    for (variant, mut planner) in planners {
        planner.top_up();
        transfers.extend(planner.moves.into_iter().map(|((from, to), units)| Transfer { variant, from, to, units }));
    }
    Plan { transfers, met }
}

/// For one variant.
struct Planner {
    /// Units that no demand has been promised.
    spare: Vec<u64>,
    moves: BTreeMap<(SegmentIndex, SegmentIndex), u64>,
}

impl Planner {
    /// Takes what the segment lacks from the richest first, which makes for the fewest transfers.
    fn reserve(&mut self, segment: SegmentIndex, wanted: u64) {
        let home = usize::from(segment);
        while self.spare[home] < wanted {
            let others = (0..self.spare.len()).filter(|index| *index != home);
            let donor = others.max_by_key(|index| self.spare[*index]).expect("the units are somewhere");
            self.send(donor as SegmentIndex, segment, self.spare[donor].min(wanted - self.spare[home]));
        }
        self.spare[home] -= wanted;
    }

    /// Sends each receiver half of what one donor has more than it, so that plentiful stock moves in bulk.
    fn top_up(&mut self) {
        let mut levelled = BTreeSet::new();
        // Donors give at the same time, so a receiver cannot pass on what it is sent.
        let receives = |segment: &SegmentIndex| self.moves.keys().any(|(_, to)| to == segment);
        for (from, to) in self.moves.keys().copied().filter(|(from, _)| !receives(from)).collect::<Vec<_>>() {
            let units = self.spare[usize::from(from)].saturating_sub(self.spare[usize::from(to)]) / 2;
            if units > 0 && levelled.insert(to) {
                self.send(from, to, units);
            }
        }
    }

    fn send(&mut self, from: SegmentIndex, to: SegmentIndex, units: u64) {
        self.spare[usize::from(from)] -= units;
        self.spare[usize::from(to)] += units;
        *self.moves.entry((from, to)).or_default() += units;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(available: &[u64], demands: &[(u8, u64)], transfers: &[(u8, u8, u64)], met: &[bool]) {
        let demand = |&(segment, units)| Demand { segment, units: Units::of(0, units) };
        let plan = plan(|_| available.to_vec(), &demands.iter().map(demand).collect::<Vec<_>>());
        assert_eq!(plan.transfers.iter().map(|t| (t.from, t.to, t.units)).collect::<Vec<_>>(), transfers);
        assert_eq!(plan.met, met);
    }

    #[test]
    fn plentiful_stock_moves_in_bulk() {
        check(&[0, 10, 101], &[(0, 1)], &[(2, 0, 51)], &[true]);
    }

    #[test]
    fn scattered_units_are_gathered() {
        check(&[1, 1, 1], &[(1, 3)], &[(0, 1, 1), (2, 1, 1)], &[true]);
    }

    #[test]
    fn of_two_large_demands_the_first_is_met_and_a_small_one_after_them_too() {
        check(&[2, 2, 0], &[(0, 3), (1, 3), (2, 1)], &[(1, 0, 1), (1, 2, 1)], &[true, false, true]);
    }
}
