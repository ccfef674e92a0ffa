//! Compares what buyers were told with what is stored. It trusts no counter of the service's.

use std::collections::{BTreeMap, HashMap};
use std::ops::{AddAssign, Range};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::sale::{OrderView, PROOF_LIFETIME};

/// Units by variant. A product without variants has one, whose name is empty.
pub type Basket = BTreeMap<String, u64>;

/// What the sizes `m` and `l` share.
pub const POOL: &str = "large sizes";

pub fn stock_of(variant: &str) -> &str {
    if matches!(variant, "m" | "l") { POOL } else { variant }
}

/// The same units, by the stock that they come from.
pub fn by_stock(items: impl IntoIterator<Item = (impl AsRef<str>, u64)>) -> Basket {
    let mut stocks = Basket::new();
    items
        .into_iter()
        .for_each(|(variant, units)| *stocks.entry(stock_of(variant.as_ref()).into()).or_default() += units);
    stocks
}

/// One buyer's dealings. Each range runs from a request's first sending to its final answer.
#[derive(Clone, Debug, Default)]
pub struct Visit {
    /// The purchase's reference.
    pub name: String,
    /// As it stood in the last answer.
    pub order: Option<OrderView>,
    /// What they had after each request that succeeded.
    holdings: Vec<(Range<Instant>, Basket)>,
    /// The stock that a request was told it lacked, and how many units would have made that untrue.
    refusals: Vec<(Range<Instant>, String, u64)>,
}

impl Visit {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn was_told(&mut self, during: Range<Instant>, order: OrderView) {
        self.holdings.push((during, units_of(&order)));
        self.order = Some(order);
    }

    pub fn was_refused(&mut self, during: Range<Instant>, variant: &str, wanted: u64) {
        self.refusals.push((during, stock_of(variant).into(), wanted));
    }

    pub fn acknowledged_at(&self) -> Option<Instant> {
        self.holdings.first().map(|(during, _)| during.end)
    }

    /// Each count of a variant that they may have had at that moment.
    fn units_at(&self, at: Instant, variant: &str) -> impl Iterator<Item = u64> {
        let surely = self.holdings.iter().rfind(|(during, _)| during.end < at);
        let perhaps = self.holdings.iter().find(|(during, _)| during.start <= at && at <= during.end);
        let baskets = [surely].into_iter().chain(perhaps.map(Some));
        baskets.map(move |holding| holding.and_then(|(_, basket)| basket.get(variant)).copied().unwrap_or(0))
    }
}

/// The units that an order has taken, by stock.
fn units_of(order: &OrderView) -> Basket {
    let items = order.items.iter().map(|item| (item.variant.to_string(), item.quantity));
    let unnamed = order.items.is_empty().then(|| (String::new(), order.quantity));
    by_stock(items.chain(unnamed).filter(|_| order.status.has_units()))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub acknowledged: usize,
    /// Acknowledged orders that are not stored as their buyer last saw them.
    pub lost: usize,
    /// Stored orders beyond one for each acknowledged purchase.
    pub doubled: usize,
    /// The most units beyond a variant's stock that buyers had at once, or that are stored.
    pub oversold: u64,
    /// Refusals for stock.
    pub sold_out: usize,
    /// Those of them made while the units were certainly free.
    pub false_sold_out: usize,
}

impl Verdict {
    /// `stock` is that of each pool, and of each variant that uses none.
    pub fn on(visits: &[Visit], stored: &[OrderView], stock: u64) -> Self {
        let winners: Vec<&Visit> = visits.iter().filter(|visit| visit.order.is_some()).collect();
        let mut by_name: HashMap<&str, Vec<&OrderView>> = HashMap::new();
        stored
            .iter()
            .for_each(|order| by_name.entry(order.reference.as_deref().unwrap_or("")).or_default().push(order));
        let stored_for = |visit: &Visit| by_name.get(visit.name.as_str()).map_or(&[][..], Vec::as_slice);
        let is_kept = |visit: &Visit| visit.order.as_ref().is_some_and(|order| stored_for(visit).contains(&order));

        let holdings = || winners.iter().flat_map(|visit| &visit.holdings);
        let surely_taken = |at, variant| winners.iter().filter_map(|it| it.units_at(at, variant).min()).sum::<u64>();
        let maybe_taken = |at, variant| winners.iter().filter_map(|it| it.units_at(at, variant).max()).sum::<u64>();
        let refusals = || visits.iter().flat_map(|visit| &visit.refusals);
        let false_refusals = refusals().filter(|(during, variant, wanted)| {
            let window = during.start - PROOF_LIFETIME..=during.end;
            // What may be taken peaks as the window opens, or as some request begins.
            let peaks = holdings().map(|(during, _)| during.start).filter(|start| window.contains(start));
            peaks.chain([*window.start()]).all(|at| maybe_taken(at, variant) + wanted <= stock)
        });
        let mut stored_units = Basket::new();
        stored
            .iter()
            .flat_map(units_of)
            .for_each(|(variant, units)| *stored_units.entry(variant).or_default() += units);
        let just_after = |during: &Range<Instant>| during.end + Duration::from_nanos(1);
        let peaks = holdings().flat_map(|(during, has)| has.keys().map(|it| surely_taken(just_after(during), it)));
        let most_taken = peaks.chain(stored_units.into_values()).max().unwrap_or(0);

        Self {
            acknowledged: winners.len(),
            lost: winners.iter().filter(|visit| !is_kept(visit)).count(),
            doubled: stored.len() - winners.iter().filter(|visit| !stored_for(visit).is_empty()).count(),
            oversold: most_taken.saturating_sub(stock),
            sold_out: refusals().count(),
            false_sold_out: false_refusals.count(),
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
            let mut visit = Visit::named(name);
            match (status, returned) {
                ("refused", _) => visit.was_refused(during(bought), "", 1),
                (_, None) => visit.was_told(during(bought), order(name, status)),
                (_, Some(returned)) => {
                    visit.was_told(during(bought), order(name, "held"));
                    visit.was_told(during(returned), order(name, status));
                }
            }
            visit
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
