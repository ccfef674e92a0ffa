//! The goods that share one sale: sizes, ticket classes, a console and its games.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::in_force::present;
use crate::ledger::{Invalid, UserLimit, VariantId, VariantIndex};

pub const MOST_VARIANTS: usize = 500;
/// The most that variants times segments may be, since reading a whole product reads each such share.
pub const MOST_SHARES: usize = 4_096;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    pub id: VariantId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit_per_user: Option<UserLimit>,
}

/// Sets a variant's limit. An unknown id is added, last and with no stock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VariantChange {
    pub id: VariantId,
    /// If absent it stays as it is, and `null` clears it.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub limit_per_user: Option<Option<UserLimit>>,
}

/// A product's variants. None is ever removed or moved, so an index from an old list stays true.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Variant>", into = "Vec<Variant>")]
pub struct Variants(Arc<Indexed>);

#[derive(Debug, Default, PartialEq, Eq)]
struct Indexed {
    list: Vec<Variant>,
    indexes: HashMap<VariantId, VariantIndex>,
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

    pub fn changed(&self, changes: &[VariantChange], segments: usize) -> Result<Self, Invalid> {
        if self.are_absent() {
            return Err(Invalid::new("variants: the product was created without any; a new sale needs a new id"));
        }
        check_ids(changes.iter().map(|change| &change.id))?;
        let mut list = self.to_vec();
        for VariantChange { id, limit_per_user } in changes {
            match self.index_of(id).map(|index| &mut list[usize::from(index)].limit_per_user) {
                Some(limit) => *limit = limit_per_user.unwrap_or(*limit),
                None => list.push(Variant { id: id.clone(), limit_per_user: limit_per_user.flatten() }),
            }
        }
        check_count(list.len(), segments).map(|()| list.into())
    }
}

pub fn check_ids<'a>(mut ids: impl Iterator<Item = &'a VariantId>) -> Result<(), Invalid> {
    let mut seen = HashSet::new();
    ids.find(|id| !seen.insert(*id)).map_or(Ok(()), |id| Err(Invalid(format!("variants: `{id}` is there twice"))))
}

pub fn check_count(variants: usize, segments: usize) -> Result<(), Invalid> {
    if !(1..=MOST_VARIANTS).contains(&variants) {
        return Err(Invalid(format!("variants: a product has 1 to {MOST_VARIANTS}, not {variants}")));
    }
    if variants * segments > MOST_SHARES {
        return Err(Invalid(format!("variants: {variants} times {segments} segments is more than {MOST_SHARES}")));
    }
    Ok(())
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
        Self(Arc::new(Indexed { list, indexes }))
    }
}

impl From<Variants> for Vec<Variant> {
    fn from(variants: Variants) -> Self {
        variants.to_vec()
    }
}
