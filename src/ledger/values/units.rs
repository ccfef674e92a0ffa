//! Some units of each of a product's variants: what an order is for, or what a user has. A demand has the same
//! shape, with stocks in place of variants.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::ledger::VariantIndex;

/// In the product's order, and without zeros. The usual single variant needs no allocation.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Units(SmallVec<[(VariantIndex, u64); 1]>);

/// `SmallVec`'s own clone goes item by item.
impl Clone for Units {
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Units {
    pub fn of(variant: VariantIndex, count: u64) -> Self {
        if count == 0 { Self::default() } else { Self(SmallVec::from_buf([(variant, count)])) }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, variant: VariantIndex) -> u64 {
        self.position(variant).map_or(0, |at| self.0[at].1)
    }

    pub fn total(&self) -> u64 {
        self.iter().map(|(_, count)| count).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (VariantIndex, u64)> + Clone {
        self.0.iter().copied()
    }

    pub fn variants(&self) -> impl Iterator<Item = VariantIndex> + Clone {
        self.iter().map(|(variant, _)| variant)
    }

    /// What this has more than `other`, variant by variant.
    pub fn beyond(&self, other: &Self) -> Self {
        self.iter().map(|(variant, count)| (variant, count - count.min(other.get(variant)))).collect()
    }

    fn position(&self, variant: VariantIndex) -> Result<usize, usize> {
        self.0.binary_search_by_key(&variant, |(own, _)| *own)
    }
}

/// Adds to the count of a variant that is there already.
impl Extend<(VariantIndex, u64)> for Units {
    fn extend<I: IntoIterator<Item = (VariantIndex, u64)>>(&mut self, more: I) {
        for (variant, count) in more.into_iter().filter(|(_, count)| *count > 0) {
            match self.position(variant) {
                Ok(at) => self.0[at].1 += count,
                Err(at) => self.0.insert(at, (variant, count)),
            }
        }
    }
}

impl FromIterator<(VariantIndex, u64)> for Units {
    fn from_iter<I: IntoIterator<Item = (VariantIndex, u64)>>(counts: I) -> Self {
        let mut units = Self::default();
        units.extend(counts);
        units
    }
}

impl Serialize for Units {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        self.0.as_slice().serialize(output)
    }
}

impl<'de> Deserialize<'de> for Units {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Vec::deserialize(input).map(|counts| Self(SmallVec::from_slice(&counts)))
    }
}
