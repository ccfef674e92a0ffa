//! How a sale went, from the events of its orders.

use std::collections::BTreeMap;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{Order, OrderKey, Status, Timestamp, Units, VariantIndex};

const MOST_STEPS: i64 = 240;
/// In seconds. A longer sale has steps of whole days.
const STEP_LENGTHS: [i64; 11] = [1, 5, 15, 30, 60, 300, 900, 1_800, 3_600, 21_600, 86_400];

/// `orders`, `entries` and `refused` count requests, and the others units, each as it now stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Figures {
    /// Those that ever had units.
    pub orders: u64,
    pub entries: u64,
    pub sold: u64,
    pub expired: u64,
    /// Given back before they were paid for.
    pub cancelled: u64,
    pub refunded: u64,
    /// Purchases that found no stock. It is approximate, and up to 2 s old.
    pub refused: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TimeStep {
    pub at: Timestamp,
    /// Those that first got units in this step.
    pub orders: u64,
    pub units: u64,
}

#[derive(Default)]
pub struct Summing {
    pub of_product: Figures,
    pub of_variants: BTreeMap<VariantIndex, Figures>,
    pub first_order_at: Option<Timestamp>,
    pub last_taking_at: Option<Timestamp>,
    /// Orders and units, by the second.
    seconds: BTreeMap<i64, (u64, u64)>,
    /// Of the segment that is being read.
    orders: HashMap<OrderKey, Latest>,
}

struct Latest {
    units: Units,
    status: Status,
    is_entry: bool,
    has_had_units: bool,
    refunded: bool,
}

impl Summing {
    /// Takes each version of a segment's orders, in order.
    pub fn add(&mut self, Order { key, units, status, refunded, place, created_at, updated_at, .. }: Order) {
        let before = self.orders.get(&key);
        // A restore may lack the version in which an order had its units.
        let shows_units = status.has_units() || refunded || status == Status::Expired || place.is_none();
        let had_units = before.is_some_and(|before| before.has_had_units);
        if shows_units && !had_units {
            let at = if place.is_some() { updated_at } else { created_at };
            let second = self.seconds.entry(at.0.div_euclid(1_000)).or_default();
            *second = (second.0 + 1, second.1 + units.total());
            self.first_order_at = Some(self.first_order_at.map_or(at, |first| first.min(at)));
        }
        if status.has_units() && before.is_none_or(|it| !it.status.has_units() || !units.beyond(&it.units).is_empty()) {
            self.last_taking_at = self.last_taking_at.max(Some(updated_at));
        }
        if let Some(before) = before.filter(|it| it.status == Status::Confirmed && status == Status::Confirmed) {
            let mut fall = before.units.total().saturating_sub(units.total());
            self.of_product.refunded += fall;
            // What was swapped in the same change is no refund.
            for (variant, fewer) in before.units.beyond(&units).iter() {
                self.of_variants.entry(variant).or_default().refunded += fewer.min(fall);
                fall -= fewer.min(fall);
            }
        }
        let (is_entry, has_had_units) = (place.is_some(), had_units || shows_units);
        self.orders.insert(key, Latest { units, status, is_entry, has_had_units, refunded });
    }

    pub fn end_segment(&mut self) {
        for (_, order) in self.orders.drain() {
            self.of_product.count(&order, order.units.total());
            order
                .units
                .iter()
                .for_each(|(variant, units)| self.of_variants.entry(variant).or_default().count(&order, units));
        }
    }

    /// The length of a step in seconds, and the steps that have orders.
    pub fn timeline(&self) -> (u64, Vec<TimeStep>) {
        let ends = self.seconds.first_key_value().zip(self.seconds.last_key_value());
        let least = ends.map_or(0, |(first, last)| last.0 - first.0) / (MOST_STEPS - 1) + 1;
        let length = STEP_LENGTHS.into_iter().find(|length| *length >= least).unwrap_or((least / 86_400 + 1) * 86_400);
        let mut steps: Vec<TimeStep> = Vec::new();
        for (second, &(orders, units)) in &self.seconds {
            let at = Timestamp(second.div_euclid(length) * length * 1_000);
            match steps.last_mut().filter(|last| last.at == at) {
                Some(last) => (last.orders, last.units) = (last.orders + orders, last.units + units),
                None => steps.push(TimeStep { at, orders, units }),
            }
        }
        (length.unsigned_abs(), steps)
    }
}

impl Figures {
    fn count(&mut self, order: &Latest, units: u64) {
        self.orders += u64::from(order.has_had_units);
        self.entries += u64::from(order.is_entry);
        match order.status {
            Status::Confirmed => self.sold += units,
            Status::Expired => self.expired += units,
            Status::Cancelled if order.refunded => self.refunded += units,
            Status::Cancelled if order.has_had_units => self.cancelled += units,
            Status::Cancelled | Status::Held | Status::Waiting | Status::Missed => {}
        }
    }
}
