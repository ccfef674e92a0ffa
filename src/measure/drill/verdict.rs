//! Compares what buyers were told with what is stored. It trusts no counter of the service's.

use std::collections::HashMap;
use std::ops::{AddAssign, Range};
use std::time::Instant;

use serde::Serialize;

use crate::ledger::Status;
use crate::sale::{OrderView, PROOF_LIFETIME};

/// One buyer's dealings. Each range runs from a request's first sending to its final answer.
#[derive(Clone, Debug)]
pub struct Visit {
    /// The purchase's reference.
    pub name: String,
    pub quantity: u64,
    pub buying: Range<Instant>,
    pub told: Told,
    pub returning: Option<Range<Instant>>,
}

#[derive(Clone, Debug)]
pub enum Told {
    /// As it stood in the last answer.
    Order(OrderView),
    NoStock,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub acknowledged: usize,
    /// Acknowledged orders that are not stored as their buyer last saw them.
    pub lost: usize,
    /// Stored orders beyond one for each acknowledged purchase.
    pub doubled: usize,
    /// The most units beyond the stock that buyers had at once, or that are stored.
    pub oversold: u64,
    /// Refusals for stock.
    pub sold_out: usize,
    /// Those of them made while the units were certainly free.
    pub false_sold_out: usize,
}

impl Verdict {
    pub fn on(visits: &[Visit], stored: &[OrderView], stock: u64) -> Self {
        let (winners, refused): (Vec<&Visit>, Vec<&Visit>) =
            visits.iter().partition(|visit| matches!(visit.told, Told::Order(_)));
        let mut by_name: HashMap<&str, Vec<&OrderView>> = HashMap::new();
        stored
            .iter()
            .for_each(|order| by_name.entry(order.reference.as_deref().unwrap_or("")).or_default().push(order));
        let stored_for = |visit: &Visit| by_name.get(visit.name.as_str()).map_or(&[][..], Vec::as_slice);
        let is_kept = |visit: &Visit| matches!(&visit.told, Told::Order(order) if stored_for(visit).contains(&order));

        let units_where = |has: &dyn Fn(&Visit) -> bool| {
            winners.iter().filter(|visit| has(visit)).map(|visit| visit.quantity).sum::<u64>()
        };
        let surely_taken = |at| {
            units_where(&|visit| visit.buying.end <= at && visit.returning.as_ref().is_none_or(|back| at < back.start))
        };
        let maybe_taken = |at| {
            units_where(&|visit| visit.buying.start <= at && visit.returning.as_ref().is_none_or(|back| at <= back.end))
        };
        let was_short = |refusal: &Visit| {
            let window = refusal.buying.start - PROOF_LIFETIME..=refusal.buying.end;
            // What may be taken peaks as the window opens, or as some purchase begins.
            let peaks = winners.iter().map(|visit| visit.buying.start).filter(|start| window.contains(start));
            peaks.chain([*window.start()]).any(|at| maybe_taken(at) + refusal.quantity > stock)
        };
        let live = stored.iter().filter(|order| matches!(order.status, Status::Held | Status::Confirmed));
        let stored_units = live.map(|order| order.quantity.get()).sum();
        let most_taken = winners.iter().map(|visit| surely_taken(visit.buying.end)).fold(stored_units, u64::max);

        Self {
            acknowledged: winners.len(),
            lost: winners.iter().filter(|visit| !is_kept(visit)).count(),
            doubled: stored.len() - winners.iter().filter(|visit| !stored_for(visit).is_empty()).count(),
            oversold: most_taken.saturating_sub(stock),
            sold_out: refused.len(),
            false_sold_out: refused.iter().filter(|refusal| !was_short(refusal)).count(),
        }
    }

    pub fn is_clean(&self) -> bool {
        (self.lost, self.doubled, self.oversold, self.false_sold_out) == (0, 0, 0, 0)
    }
}

impl AddAssign for Verdict {
    fn add_assign(&mut self, other: Self) {
        self.acknowledged += other.acknowledged;
        self.lost += other.lost;
        self.doubled += other.doubled;
        self.oversold += other.oversold;
        self.sold_out += other.sold_out;
        self.false_sold_out += other.false_sold_out;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn order(name: &str, status: &str) -> OrderView {
        let order = serde_json::json!({
            "order_id": "A".repeat(32), "product_id": "p", "user_id": "u", "quantity": 1, "status": status, "segment": 0,
            "version": 1, "created_at": "2027-01-01T00:00:00Z", "updated_at": "2027-01-01T00:00:00Z", "reference": name,
        });
        serde_json::from_str(&order.to_string()).unwrap()
    }

    /// On a stock of one. Each visit is (name, the status told, when bought, when returned), in
    /// seconds; the result is [lost, doubled, oversold, false "sold out"].
    fn check(visits: &[(&str, &str, u64, Option<u64>)], stored: &[(&str, &str)], expected: [usize; 4]) {
        let start = Instant::now();
        let during = |second| start + Duration::from_secs(second)..start + Duration::from_millis(second * 1_000 + 10);
        let visit = |&(name, status, bought, returned): &(&str, &str, u64, Option<u64>)| {
            let told = if status == "refused" { Told::NoStock } else { Told::Order(order(name, status)) };
            Visit { name: name.into(), quantity: 1, buying: during(bought), told, returning: returned.map(during) }
        };
        let stored: Vec<_> = stored.iter().map(|(name, status)| order(name, status)).collect();
        let found = Verdict::on(&visits.iter().map(visit).collect::<Vec<_>>(), &stored, 1);
        assert_eq!([found.lost, found.doubled, found.oversold as usize, found.false_sold_out], expected);
    }

    #[test]
    fn a_unit_may_be_refused_while_held_and_sold_again_once_returned() {
        let visits = [("a", "cancelled", 1, Some(3)), ("b", "refused", 2, None), ("c", "held", 4, None)];
        check(&visits, &[("a", "cancelled"), ("c", "held")], [0; 4]);
    }

    #[test]
    fn each_broken_promise_is_found() {
        check(&[("a", "held", 1, None)], &[], [1, 0, 0, 0]);
        check(&[("a", "confirmed", 1, None)], &[("a", "held")], [1, 0, 0, 0]);
        check(&[("a", "cancelled", 1, Some(2))], &[("a", "cancelled"), ("a", "held")], [0, 1, 0, 0]);
        check(
            &[("a", "cancelled", 1, Some(3)), ("b", "held", 2, None)],
            &[("a", "cancelled"), ("b", "held")],
            [0, 0, 1, 0],
        );
        check(&[("a", "cancelled", 1, Some(2)), ("b", "refused", 3, None)], &[("a", "cancelled")], [0, 0, 0, 1]);
    }
}
