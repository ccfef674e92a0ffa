//! The goods that share one sale: sizes, ticket classes, a console and its games.
//!
//! What is sold and what is counted are apart. Orders and limits know variants. Counters, transfers and proofs know
//! *stocks*: each pool, and each variant's own. [`Variants::demand`] leads from the one to the other.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Display;
use std::hash::Hash;
use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::in_force::{check_order, is_false, present};
use super::pools::{Pools, Uses};
use crate::ledger::{
    FIRST_POOL, Invalid, Refusal, StockIndex, Timestamp, Units, UserLimit, VariantId, VariantIndex, Whole,
};

pub const MOST_VARIANTS: usize = 500;
/// The most that variants and pools times segments may be, since reading a whole product reads each such share.
pub const MOST_SHARES: usize = 4_096;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    pub id: VariantId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit_per_user: Option<UserLimit>,
    /// What each unit takes from pools, by their indexes as stocks.
    #[serde(default, skip_serializing_if = "Units::is_empty")]
    pub uses: Units,
    /// Its own counters then tell only what is held and sold.
    #[serde(default, skip_serializing_if = "is_false")]
    pub has_no_stock: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub paused: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opens_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closes_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub staff_only: bool,
    /// In a line, a variant closes in the same two steps as the line does.
    #[serde(default, skip_serializing_if = "is_false")]
    pub closing: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub closed: bool,
}

/// An absent field stays as it is, and `null` clears one. An unknown id is added, last and with no units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VariantChange {
    pub id: VariantId,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub limit_per_user: Option<Option<UserLimit>>,
    /// Only for a new variant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uses: Option<Uses>,
    /// 0 gives a new variant with `uses` a stock of its own too, which a restock then fills.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stock: Option<Whole<0, 0>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub paused: Option<Option<bool>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub opens_at: Option<Option<Timestamp>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub closes_at: Option<Option<Timestamp>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub staff_only: Option<Option<bool>>,
}

/// A product's variants. None is ever removed or moved, so an index from an old list stays true.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Variant>", into = "Vec<Variant>")]
pub struct Variants(Arc<Indexed>);

#[derive(Debug, Default, PartialEq, Eq)]
struct Indexed {
    list: Vec<Variant>,
    indexes: HashMap<VariantId, VariantIndex>,
    use_pools: bool,
    turning_points: BTreeSet<Timestamp>,
}

impl VariantChange {
    /// It changes nothing, or adds a plain variant.
    pub fn of(id: VariantId) -> Self {
        let (limit_per_user, uses, stock, paused, opens_at, closes_at, staff_only) = Default::default();
        Self { id, limit_per_user, uses, stock, paused, opens_at, closes_at, staff_only }
    }
}

impl Variant {
    pub fn new(change: &VariantChange, pools: &Pools) -> Result<Self, Invalid> {
        let (id, uses) = (change.id.clone(), pools.units_of(change.uses.as_ref(), &change.id)?);
        let has_no_stock = !uses.is_empty() && change.stock.is_none();
        let (limit_per_user, paused, opens_at, closes_at, staff_only, closing, closed) = Default::default();
        Self { id, limit_per_user, uses, has_no_stock, paused, opens_at, closes_at, staff_only, closing, closed }
            .changed(change, pools)
    }

    fn changed(&self, change: &VariantChange, pools: &Pools) -> Result<Self, Invalid> {
        let has_other_uses = change.uses.is_some() && pools.units_of(change.uses.as_ref(), &self.id)? != self.uses;
        if has_other_uses || (change.stock.is_some() && self.has_no_stock) {
            return Err(Invalid(format!("variants: what `{}` uses is fixed; add a new variant instead", self.id)));
        }
        let new = Self {
            limit_per_user: change.limit_per_user.unwrap_or(self.limit_per_user),
            paused: change.paused.map_or(self.paused, Option::unwrap_or_default),
            opens_at: change.opens_at.unwrap_or(self.opens_at),
            closes_at: change.closes_at.unwrap_or(self.closes_at),
            staff_only: change.staff_only.map_or(self.staff_only, Option::unwrap_or_default),
            ..self.clone()
        };
        let named = |Invalid(fault)| Invalid(format!("variants: `{}`: {fault}", self.id));
        check_order(("opens_at", new.opens_at), ("closes_at", new.closes_at)).map_err(named).map(|()| new)
    }

    /// Why its own rules let none of it be taken. `index` is its own.
    pub fn refusal(&self, index: VariantIndex, now: Timestamp) -> Option<Refusal> {
        let not_open = self.opens_at.filter(|opens| now < *opens).map(|at| Refusal::VariantNotOpen(index, at));
        self.closure(index, now).or(not_open).or(self.pause(index))
    }

    /// An entry may come before its variant opens, and then waits.
    pub fn entry_refusal(&self, index: VariantIndex, now: Timestamp) -> Option<Refusal> {
        self.closure(index, now).or(self.pause(index))
    }

    pub fn has_ended(&self) -> bool {
        self.closing || self.closed
    }

    pub fn closure(&self, index: VariantIndex, now: Timestamp) -> Option<Refusal> {
        self.closes_at.filter(|closes| now >= *closes || self.has_ended()).map(|at| Refusal::VariantClosed(index, at))
    }

    fn pause(&self, index: VariantIndex) -> Option<Refusal> {
        self.paused.then_some(Refusal::VariantPaused(index))
    }
}

impl Variants {
    pub fn are_absent(&self) -> bool {
        self.is_empty()
    }

    /// A product without variants has one, with no name.
    pub fn indexes(&self) -> std::ops::Range<VariantIndex> {
        0..self.len().max(1) as VariantIndex
    }

    pub fn index_of(&self, id: &VariantId) -> Option<VariantIndex> {
        self.0.indexes.get(id).copied()
    }

    pub fn at(&self, index: VariantIndex) -> Option<&Variant> {
        self.get(usize::from(index))
    }

    /// False for a variant that only uses pools.
    pub fn is_a_stock(&self, index: StockIndex) -> bool {
        !self.at(index).is_some_and(|variant| variant.has_no_stock)
    }

    pub fn is_staff_only(&self, index: VariantIndex) -> bool {
        self.at(index).is_some_and(|variant| variant.staff_only)
    }

    /// What these items add to the counters: each variant's own, and those of its pools.
    pub fn counted(&self, items: &Units) -> Units {
        let mut counted = items.clone();
        if self.0.use_pools && !planted!("pools-are-not-counted") {
            for (variant, count) in items.iter().filter_map(|(index, count)| Some((self.at(index)?, count))) {
                counted.extend(variant.uses.iter().map(|(pool, each)| (pool, each * count)));
            }
        }
        counted
    }

    /// What these items take from each stock.
    pub fn demand(&self, items: &Units) -> Units {
        let counted = self.counted(items);
        if self.0.use_pools { counted.iter().filter(|(stock, _)| self.is_a_stock(*stock)).collect() } else { counted }
    }

    /// How many of a variant these free units would supply.
    pub fn most_from(&self, variant: VariantIndex, free: impl Fn(StockIndex) -> u64) -> u64 {
        self.demand(&Units::of(variant, 1)).iter().map(|(stock, each)| free(stock) / each).min().unwrap_or(0)
    }

    /// The variants that take from any of these stocks.
    pub fn takers_of(&self, stocks: &Units) -> impl Iterator<Item = VariantIndex> {
        let pools = stocks.variants().filter(|stock| *stock >= FIRST_POOL);
        let shares = move |variant: &VariantIndex| {
            let uses_one = |it: &Variant| it.uses.variants().any(|pool| stocks.get(pool) > 0);
            stocks.get(*variant) == 0 && self.at(*variant).is_some_and(uses_one)
        };
        let others = pools.take(1).flat_map(move |_| self.indexes().filter(shares));
        stocks.variants().filter(|stock| *stock < FIRST_POOL).chain(others)
    }

    /// The pools that these variants use, each perhaps several times.
    pub fn pools_of(&self, variants: impl Iterator<Item = VariantIndex>) -> impl Iterator<Item = StockIndex> {
        variants.take_while(|_| self.0.use_pools).filter_map(|it| self.at(it)).flat_map(|it| it.uses.variants())
    }

    /// Of these items, the units to which the product's limit does not apply.
    pub fn staff_units(&self, items: &Units) -> u64 {
        items.iter().filter(|(variant, _)| self.is_staff_only(*variant)).map(|(_, count)| count).sum()
    }

    pub fn turning_points(&self) -> impl Iterator<Item = Timestamp> {
        self.0.turning_points.iter().copied()
    }

    /// With the next step of each close that is due in a line, if there is one.
    pub fn advanced(&self, now: Timestamp, may_begin_a_close: bool) -> Option<Self> {
        let begins = |it: &Variant| may_begin_a_close && !it.has_ended() && it.closes_at.is_some_and(|at| at <= now);
        let advanced = |it: &Variant| Variant { closing: begins(it), closed: it.has_ended(), ..it.clone() };
        self.iter().any(|it| it.closing || begins(it)).then(|| Vec::from_iter(self.iter().map(advanced)).into())
    }

    pub fn changed(&self, changes: &[VariantChange], pools: &Pools) -> Result<Self, Invalid> {
        check_ids("variants", changes.iter().map(|change| &change.id))?;
        let mut list = self.to_vec();
        for change in changes {
            match self.index_of(&change.id).map(|index| &mut list[usize::from(index)]) {
                Some(variant) => *variant = variant.changed(change, pools)?,
                None => list.push(Variant::new(change, pools)?),
            }
        }
        if !(1..=MOST_VARIANTS).contains(&list.len()) {
            return Err(Invalid(format!("variants: a product has 1 to {MOST_VARIANTS}, not {}", list.len())));
        }
        Ok(list.into())
    }
}

pub fn check_ids<T: Copy + Display + Eq + Hash>(field: &str, mut ids: impl Iterator<Item = T>) -> Result<(), Invalid> {
    let mut seen = HashSet::new();
    ids.find(|id| !seen.insert(*id)).map_or(Ok(()), |id| Err(Invalid(format!("{field}: `{id}` is there twice"))))
}

impl Deref for Variants {
    type Target = [Variant];

    fn deref(&self) -> &[Variant] {
        &self.0.list
    }
}

impl From<Vec<Variant>> for Variants {
    fn from(list: Vec<Variant>) -> Self {
        let indexes = list.iter().map(|variant| variant.id.clone()).zip(0..=VariantIndex::MAX).collect();
        let use_pools = list.iter().any(|variant| !variant.uses.is_empty());
        let turning_points = list.iter().flat_map(|variant| [variant.opens_at, variant.closes_at]).flatten().collect();
        Self(Arc::new(Indexed { list, indexes, use_pools, turning_points }))
    }
}

impl From<Variants> for Vec<Variant> {
    fn from(variants: Variants) -> Self {
        variants.to_vec()
    }
}
