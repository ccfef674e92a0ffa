//! About how many entries stand before each rank, from a sample of every lane.

use std::collections::BTreeMap;

use crate::ledger::{Entry, Rank, Rules, VariantIndex};

/// The entries between two samples are taken to stand at this many even steps.
const STEPS_IN_A_GAP: u64 = 8;
/// Further back, places are kept only to within this part of their size.
const FINENESS: u64 = 128;

/// Entries that follow each other in a segment, and samples from the rest of the last one's lane.
pub struct Run {
    pub entries: Vec<Entry>,
    /// Each with how many places it is behind the one before.
    pub samples: Vec<(u64, Rank)>,
}

/// For each variant: ranks in any order, each with the number of entries that it stands for.
#[derive(Default)]
pub struct Tally(BTreeMap<VariantIndex, Vec<(Rank, u64)>>);

/// For each variant: rising ranks, each with the number of entries up to and including it.
pub struct Places(BTreeMap<VariantIndex, Vec<(Rank, u64)>>);

impl Tally {
    /// It leaves out the entries that their limits keep from being served.
    pub fn add(&mut self, Run { entries, samples }: &Run, rules: &Rules) {
        for entry in entries.iter().filter(|entry| entry.lane.fits_the_limits(rules)) {
            self.0.entry(entry.lane.variant).or_default().push((entry.rank, 1));
        }
        let Some(last) = entries.last().filter(|last| last.lane.fits_the_limits(rules)) else { return };
        let (ranks, mut low) = (self.0.entry(last.lane.variant).or_default(), last.rank.0);
        for &(count, Rank(high)) in samples {
            let steps = count.min(STEPS_IN_A_GAP);
            let rank = |step: u64| Rank(low + high.saturating_sub(low) * u128::from(step) / u128::from(steps));
            ranks.extend((1..=steps).map(|step| (rank(step), count * step / steps - count * (step - 1) / steps)));
            low = high;
        }
    }

    pub fn into_places(mut self) -> Places {
        for ranks in self.0.values_mut() {
            ranks.sort_unstable();
            let (mut total, mut kept) = (0, 0);
            ranks.retain_mut(|(_, count)| {
                total += *count;
                *count = total;
                (total > kept + kept / FINENESS).then(|| kept = total).is_some()
            });
            ranks.shrink_to_fit();
        }
        Places(self.0)
    }
}

impl Places {
    pub fn ahead_of(&self, variant: VariantIndex, rank: Rank) -> u64 {
        let ranks = self.0.get(&variant).map_or(&[][..], Vec::as_slice);
        ranks[..ranks.partition_point(|(own, _)| *own < rank)].last().map_or(0, |(_, count)| *count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{Lane, OrderKey, UserLimit};

    #[test]
    fn a_place_is_exact_in_the_runs_estimated_between_samples_and_counts_only_those_who_fit() {
        let entry = |(rank, variant, quantity)| {
            let lane = Lane { variant, quantity, owned: 0, owned_of_variant: 0 };
            Entry { rank: Rank(rank), key: OrderKey([0; 13]), user: "ann".parse().unwrap(), lane }
        };
        let entries = [(1, 1, 1), (2, 0, 3), (15, 0, 2), (10, 0, 1), (20, 0, 1)].map(entry).into();
        let (mut tally, rules) = (Tally::default(), Rules { limit_per_user: UserLimit::new(2), ..Rules::default() });
        tally.add(&Run { entries, samples: vec![(80, Rank(820)), (2, Rank(1_000))] }, &rules);
        let places = tally.into_places();
        assert_eq!([5, 15, 20, 421, 2_000].map(|rank| places.ahead_of(0, Rank(rank))), [0, 1, 2, 43, 85]);
    }
}
