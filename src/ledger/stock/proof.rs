//! A stock's levels, from segments that cannot be read at one instant.

use crate::ledger::{Counters, Refusal, VariantIndex};

/// `available + held + sold = total`, units between segments included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Levels {
    pub total: u64,
    /// At least what was free at any moment between the two passes.
    pub available: u64,
    pub held: u64,
    pub sold: u64,
}

impl Levels {
    /// All of `first` must be read before any of `second`. What takes units away is then counted
    /// early and what adds them late, and since those counters only rise, the difference can only
    /// overstate. Summing `available` would instead miss units that move behind the scan.
    pub fn from_passes(first: &[Counters], second: &[Counters]) -> Self {
        let (first, second) = if planted!("proof-passes-are-swapped") { (second, first) } else { (first, second) };
        let sum = |pass: &[Counters], field: fn(&Counters) -> u64| pass.iter().map(field).fold(0, u64::saturating_add);
        // Each difference is of counters read at different times, or of only some segments, so it may be below zero.
        let total = sum(second, |late| late.stocked).saturating_sub(sum(first, |early| early.withdrawn));
        let taken = sum(first, |early| early.ordered).saturating_sub(sum(second, |late| late.returned)).min(total);
        let sold = sum(first, |early| early.sold).min(taken);
        let most = if planted!("proof-sums-available") { sum(second, |late| late.available) } else { total };
        Self { total, available: most.min(total - taken), held: taken - sold, sold }
    }

    /// For a variant that only uses pools. What is available of it follows from those.
    pub fn without_a_stock(pass: &[Counters]) -> Self {
        let Counters { held, sold, .. } = Counters::sum(pass);
        Self { total: held.saturating_add(sold), available: 0, held, sold }
    }

    pub fn plus(self, other: &Self) -> Self {
        Self {
            total: self.total.saturating_add(other.total),
            available: self.available.saturating_add(other.available),
            held: self.held.saturating_add(other.held),
            sold: self.sold.saturating_add(other.sold),
        }
    }

    /// What to tell someone who wants these units, if the whole product lacks them. Nothing else may
    /// refuse a buyer for stock.
    pub fn refusal(&self, variant: VariantIndex, units: u64) -> Option<Refusal> {
        match self.available {
            left if left >= units => None,
            0 => Some(Refusal::SoldOut { variant }),
            left => Some(Refusal::NotEnoughStock { variant, left }),
        }
    }
}
