//! The audit's recount of a segment. It shares no arithmetic with `decide`, so one mistake cannot hide in both.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{
    Account, Counters, CountersByVariant, Event, EventKind, Order, OrderKey, Rules, SegmentIndex, Status, StockIndex,
    Summary, Transferred, Units, UserId, VariantIndex, Waiting,
};

/// The most that are reported for a segment, since one mistake can show in every order.
const MAX_VIOLATIONS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ViolationCode {
    WritesLost,
    SegmentMissing,
    SegmentUnreadable,
    CounterMismatch,
    HistoryBroken,
    OrderMismatch,
    AllowanceMismatch,
    HoldMismatch,
    TransferMismatch,
    LineMismatch,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    pub code: ViolationCode,
    pub segment: SegmentIndex,
    pub detail: String,
}

/// One segment's counters, rebuilt from its events.
pub struct Recount {
    segment: SegmentIndex,
    rules: Rules,
    events: u64,
    tallies: BTreeMap<VariantIndex, Tally>,
    orders: HashMap<OrderKey, Latest>,
    users: BTreeMap<UserId, Units>,
    violations: Vec<Violation>,
}

/// What one variant's counters should be.
#[derive(Default)]
struct Tally {
    stocked: i128,
    withdrawn: i128,
    transferred_in: i128,
    ordered: i128,
    returned: i128,
    held: i128,
    sold: i128,
}

struct Latest {
    version: u32,
    status: Status,
    /// Empty unless it is held or confirmed.
    owned: Units,
    written_off: bool,
}

impl Recount {
    /// The rules must know every variant of the events.
    pub fn new(segment: SegmentIndex, opening: &CountersByVariant, rules: Rules) -> Self {
        let tally = |counters: &Counters| Tally { stocked: counters.stocked.into(), ..Tally::default() };
        let tallies = opening.iter().map(|(variant, counters)| (*variant, tally(counters))).collect();
        let (orders, users, violations) = Default::default();
        Self { segment, rules, events: 0, tallies, orders, users, violations }
    }

    pub fn replay(&mut self, Event { kind, order }: &Event) {
        self.events += 1;
        let owns = matches!(order.status, Status::Held | Status::Confirmed);
        let has = if owns { order.units.clone() } else { Units::default() };
        let latest =
            Latest { version: order.version, status: order.status, owned: has.clone(), written_off: order.written_off };
        let before = self.orders.insert(order.key, latest);
        let follows = match (kind, &before) {
            (EventKind::Made, None) => order.version == 1,
            (EventKind::FirstRestored, None) | (EventKind::LaterRestored, Some(_)) => true,
            (EventKind::Made | EventKind::FirstRestored, _) | (_, None) => false,
            (_, Some(before)) => {
                order.version == before.version + 1 && (before.status == order.status) == (*kind == EventKind::Amended)
            }
        };
        if !follows {
            let detail =
                format!("event {} skips to version {} of an order of {}", self.events, order.version, order.user);
            self.report(ViolationCode::HistoryBroken, detail);
        }
        if order.written_off && !before.as_ref().is_some_and(|before| before.written_off) {
            for (stock, count) in self.with_pools(&order.units) {
                self.tally(stock).withdrawn += if self.has_no_stock(stock) { 0 } else { count };
            }
        }
        let had = before.map(|before| before.owned).unwrap_or_default();
        let mut changes = self.with_pools(&has);
        self.with_pools(&had).into_iter().for_each(|(stock, count)| *changes.entry(stock).or_default() -= count);
        for (stock, change) in changes {
            let tally = self.tally(stock);
            *(if change > 0 { &mut tally.ordered } else { &mut tally.returned }) += change.abs();
        }
        let user = self.users.entry(order.user.clone()).or_default();
        *user = user.beyond(&had).iter().chain(has.iter()).collect();
    }

    fn with_pools(&self, items: &Units) -> BTreeMap<StockIndex, i128> {
        let mut counts = BTreeMap::new();
        for (variant, count) in items.iter() {
            let uses = self.rules.variants.at(variant).into_iter().flat_map(|variant| variant.uses.iter());
            for (stock, each) in uses.chain([(variant, 1)]) {
                *counts.entry(stock).or_default() += i128::from(each) * i128::from(count);
            }
        }
        counts
    }

    fn has_no_stock(&self, index: StockIndex) -> bool {
        self.rules.variants.at(index).is_some_and(|variant| variant.has_no_stock)
    }

    fn tally(&mut self, variant: VariantIndex) -> &mut Tally {
        self.tallies.entry(variant).or_default()
    }

    /// `stored` was read later than the event, so it may have moved on.
    pub fn check_order(&mut self, told: &Order, stored: Option<&Order>) {
        let problem = match stored {
            None => "is gone",
            Some(stored) if stored == told || stored.recency() > told.recency() => return,
            Some(_) => "differs from its history",
        };
        self.report(
            ViolationCode::OrderMismatch,
            format!("the order of {} made at {} {problem}", told.user, told.created_at),
        );
    }

    pub fn users(&self) -> Vec<UserId> {
        self.users.keys().cloned().collect()
    }

    /// Call after the last event. An account that has changed since is left to the next audit.
    pub fn check_account(&mut self, user: &UserId, stored: Option<&Account>) {
        let (recounted, stored) = (&self.users[user], stored.cloned().unwrap_or_default());
        if stored.as_of <= self.events && stored.units != *recounted {
            let (shown, recounted) = (stored.units.total(), recounted.total());
            let other = if shown == recounted { " of other variants" } else { "" };
            let detail = format!("the account of {user} shows {shown} units, but they have orders for {recounted}");
            self.report(ViolationCode::AllowanceMismatch, detail + other);
        }
        let waits = |entry: &Waiting| self.orders.get(&entry.key).is_some_and(|it| it.status == Status::Waiting);
        if stored.as_of <= self.events && !stored.waiting.iter().all(waits) {
            self.report(ViolationCode::LineMismatch, format!("the account of {user} has an entry that is not waiting"));
        }
    }

    /// `summary` was read when the last replayed event was the latest.
    pub fn finish(mut self, summary: &Summary) -> Vec<Violation> {
        let orders = std::mem::take(&mut self.orders);
        self.compare("events", summary.last_event, self.events.into());
        self.compare("the number of orders", summary.orders, orders.len() as i128);
        for order in orders.values() {
            for (stock, count) in self.with_pools(&order.owned) {
                let tally = self.tally(stock);
                *(if order.status == Status::Held { &mut tally.held } else { &mut tally.sold }) += count;
            }
        }
        for &(variant, units) in summary.restocks.values() {
            let tally = self.tally(variant);
            *(if units > 0 { &mut tally.stocked } else { &mut tally.withdrawn }) += i128::from(units).abs();
        }
        self.add_transfers(&summary.received, 1);
        self.add_transfers(&summary.sent, -1);
        summary.counters.keys().for_each(|variant| _ = self.tally(*variant));
        for (index, mut tally) in std::mem::take(&mut self.tallies) {
            tally.transferred_in += if self.has_no_stock(index) { tally.held + tally.sold } else { 0 };
            let of_pool = self.rules.pools.at(index).map(|pool| format!(" of pool `{pool}`"));
            let of_variant = self.rules.variants.at(index).map(|variant| format!(" of `{}`", variant.id));
            let of = of_pool.or(of_variant).unwrap_or_default();
            self.compare_counters(&summary.counters.get(&index).copied().unwrap_or_default(), &tally, &of);
        }
        let holds = orders.values().filter(|order| order.status == Status::Held).count();
        if summary.holds != holds as u64 {
            self.report(
                ViolationCode::HoldMismatch,
                format!("{holds} orders are held, but {} are due to expire", summary.holds),
            );
        }
        let waiting = orders.values().filter(|order| order.status == Status::Waiting).count();
        if summary.waiting != waiting as u64 {
            let detail = format!("{waiting} orders are waiting, but {} are in the line", summary.waiting);
            self.report(ViolationCode::LineMismatch, detail);
        }
        self.violations
    }

    fn add_transfers(&mut self, totals: &Transferred, sign: i128) {
        for (&(variant, _), &units) in totals {
            self.tally(variant).transferred_in += sign * i128::from(units);
        }
    }

    fn compare_counters(&mut self, stored: &Counters, tally: &Tally, of_variant: &str) {
        let Tally { stocked, withdrawn, transferred_in, ordered, returned, held, sold } = *tally;
        for (name, stored, recounted) in [
            ("available", stored.available, stocked - withdrawn + transferred_in - held - sold),
            ("held", stored.held, held),
            ("sold", stored.sold, sold),
            ("ordered", stored.ordered, ordered),
            ("returned", stored.returned, returned),
            ("stocked", stored.stocked, stocked),
            ("withdrawn", stored.withdrawn, withdrawn),
        ] {
            self.compare(format_args!("{name}{of_variant}"), stored, recounted);
        }
    }

    fn compare(&mut self, name: impl Display, stored: u64, recounted: i128) {
        if i128::from(stored) != recounted {
            self.report(ViolationCode::CounterMismatch, format!("{name} is {stored}, but recounts to {recounted}"));
        }
    }

    fn report(&mut self, code: ViolationCode, detail: String) {
        if self.violations.len() < MAX_VIOLATIONS {
            self.violations.push(Violation { code, segment: self.segment, detail });
        }
    }
}
