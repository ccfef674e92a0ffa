//! What two reads of every segment show of the whole product.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;

use crate::ledger::{
    Counters, Levels, Purchase, Refusal, Room, RoomGrant, Rules, SegmentIndex, Snapshot, Timestamp, Units, VariantIndex,
};

/// An upper bound on a product's free units, with the rules that were in force. Only a proof may refuse a buyer
/// for lack of stock. [`Levels::from_passes`] has the arithmetic.
#[derive(Debug)]
pub struct Proof {
    /// Of the variants and pools that were asked about.
    pub levels: BTreeMap<VariantIndex, Levels>,
    pub rules: Rules,
    /// How many entries are in the line.
    pub waiting: u64,
    /// Every segment has ended its part of the draw, for good.
    pub is_drawn: bool,
    /// How many entries and events each segment had in the first pass.
    waiting_before: Vec<(u64, u64)>,
    made_at: Instant,
    /// At `made_at`, every segment's clock was between these.
    clocks: [Timestamp; 2],
}

impl Proof {
    /// `second` was asked for at `asked_at`.
    pub fn from_passes(first: &[Snapshot], second: &[Snapshot], asked_at: Instant) -> Self {
        let newest = second.iter().max_by_key(|segment| segment.rules.version).expect("a product has a segment");
        let levels_of = |variant: VariantIndex| {
            // A variant that has not yet reached a segment has no units there.
            let own = |segment: &Snapshot| segment.counters.get(&variant).copied().unwrap_or_default();
            let counters = |pass: &[Snapshot]| pass.iter().map(own).collect::<Vec<Counters>>();
            if newest.rules.variants.is_a_stock(variant) {
                (variant, Levels::from_passes(&counters(first), &counters(second)))
            } else {
                (variant, Levels::without_a_stock(&counters(first)))
            }
        };
        let variants: BTreeSet<_> = second.iter().flat_map(|segment| segment.counters.keys().copied()).collect();
        let levels = variants.into_iter().map(levels_of).collect();
        let (made_at, times) = (Instant::now(), || second.iter().map(|segment| segment.now));
        // Three figures here are rounded down to whole milliseconds.
        let latest = times().fold(newest.now, Timestamp::max).0 + (made_at - asked_at).as_millis() as i64 + 3;
        let clocks = [times().fold(newest.now, Timestamp::min), Timestamp(latest)];
        let open_lines = second.iter().filter(|segment| !segment.rules.has_closed_its_line());
        let waiting = open_lines.map(|segment| segment.waiting).sum();
        let asked = if planted!("line-seed-is-shown-early") { &second[..1] } else { second };
        let is_drawn = asked.iter().all(|segment| segment.rules.line.as_ref().is_some_and(|line| line.drawn));
        let waiting_before = first.iter().map(|segment| (segment.waiting, segment.last_event)).collect();
        Self { levels, rules: newest.rules.clone(), waiting, is_drawn, waiting_before, made_at, clocks }
    }

    pub fn now(&self) -> Timestamp {
        self.clocks_at(Instant::now())[0]
    }

    /// What the rules say to a buyer who arrived then. `None` near the opening and the close, where
    /// only the buyer's segment can tell.
    fn refusal_by_rules(&self, purchase: &Purchase, arrived: Instant) -> Option<Refusal> {
        let [earliest, latest] = self.clocks_at(arrived).map(|now| self.rules.purchase_refusal(purchase, now));
        earliest.filter(|_| earliest == latest || planted!("opening-goes-by-a-slow-clock"))
    }

    /// The refusal for this purchase, if the proof shows that it cannot succeed. The rules come first, and an entry needs no stock.
    pub fn refusal(&self, purchase: &Purchase, arrived: Instant) -> Option<Refusal> {
        // A variant that was added since may use a pool that has units.
        if !purchase.units.variants().all(|variant| self.rules.variants.indexes().contains(&variant)) {
            return None;
        }
        let for_stock =
            || self.lack(&self.rules.variants.demand(&purchase.units)).filter(|_| self.rules.line.is_none());
        self.refusal_by_rules(purchase, arrived).or_else(for_stock)
    }

    /// `None` if the line is full.
    pub fn room_in(&self, segment: SegmentIndex) -> Option<RoomGrant> {
        let capacity = self.rules.line.as_ref()?.settings.capacity;
        let room = Room::of(capacity, self.waiting_before.len() as u64);
        let is_full = self.waiting >= capacity.get() && !planted!("line-is-never-full");
        let (entries, events) = self.waiting_before[usize::from(segment)];
        (!is_full).then(|| room.after_a_proof(entries, events))
    }

    /// The refusal for a stock that cannot meet this demand in the whole product, if there is one.
    pub fn lack(&self, demand: &Units) -> Option<Refusal> {
        demand.iter().find_map(|(stock, count)| self.levels.get(&stock)?.refusal(stock, count))
    }

    /// Of every stock.
    pub fn sum(&self) -> Levels {
        let stocks = self.levels.iter().filter(|(index, _)| self.rules.variants.is_a_stock(**index));
        stocks.map(|(_, levels)| levels).fold(Levels::default(), Levels::plus)
    }

    fn clocks_at(&self, moment: Instant) -> [Timestamp; 2] {
        let since = moment.saturating_duration_since(self.made_at).as_millis() as i64;
        self.clocks.map(|clock| Timestamp(clock.0 + since))
    }
}
