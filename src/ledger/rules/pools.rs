//! Stock that several variants share: a hall, or the consoles in a bundle.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::variants::{MOST_VARIANTS, check_ids};
use crate::ledger::{Invalid, PoolId, Stock, StockIndex, Units, VariantId, Whole};

const MOST_POOLS: usize = 100;
const MOST_USES: usize = 8;
/// A variant's own stock has the variant's index, and the pools come after all of those. It is part of the stored format.
pub const FIRST_POOL: StockIndex = 500;
const _: () = assert!(MOST_VARIANTS <= FIRST_POOL as usize);

/// What one unit of a variant takes from each pool.
// By text, since an id reads itself from a JSON value, which a key is not.
pub type Uses = BTreeMap<String, Whole<1, 1_000>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PoolSettings {
    pub id: PoolId,
    pub stock: Stock,
}

/// An unknown id is added, with no stock until it is restocked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPool {
    pub id: PoolId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stock: Option<Whole<0, 0>>,
}

/// None is ever removed or moved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pools(Arc<[PoolId]>);

impl Pools {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (StockIndex, &PoolId)> {
        (FIRST_POOL..StockIndex::MAX).zip(&*self.0)
    }

    pub fn index_of(&self, id: &str) -> Option<StockIndex> {
        self.iter().find(|(_, own)| ***own == *id).map(|(index, _)| index)
    }

    pub fn at(&self, index: StockIndex) -> Option<&PoolId> {
        self.0.get(usize::from(index.checked_sub(FIRST_POOL)?))
    }

    pub fn with<'a>(&self, ids: impl Iterator<Item = &'a PoolId> + Clone) -> Result<Self, Invalid> {
        check_ids("pools", ids.clone())?;
        let all: Arc<[_]> = self.0.iter().cloned().chain(ids.filter(|id| !self.0.contains(id)).cloned()).collect();
        if all.len() > MOST_POOLS {
            return Err(Invalid(format!("pools: a product has at most {MOST_POOLS}, not {}", all.len())));
        }
        Ok(Self(all))
    }

    /// A variant's uses, by the pools' indexes.
    pub fn units_of(&self, uses: Option<&Uses>, variant: &VariantId) -> Result<Units, Invalid> {
        if uses.is_some_and(|uses| uses.len() > MOST_USES) {
            return Err(Invalid(format!("variants: `{variant}` may use at most {MOST_USES} pools")));
        }
        let unknown = |pool: &str| Invalid(format!("variants: `{variant}` uses {pool:?}, and there is no such pool"));
        let units = |(pool, units): (&String, &Whole<1, 1_000>)| {
            Ok((self.index_of(pool).ok_or_else(|| unknown(pool))?, units.get()))
        };
        uses.into_iter().flatten().map(units).collect()
    }

    /// The reverse of [`Self::units_of`].
    pub fn uses_of(&self, units: &Units) -> Uses {
        units.iter().filter_map(|(pool, units)| Some((self.at(pool)?.to_string(), Whole::new(units)?))).collect()
    }
}
