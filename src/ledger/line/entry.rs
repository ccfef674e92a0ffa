//! Where an entry stands in its line.

use serde::{Deserialize, Serialize};

use crate::ledger::{Account, Line, OrderKey, Rules, UserId, VariantIndex};

/// What an entry's rank is made from. It is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub priority: bool,
    /// In µs by its segment's clock, or `None` if it came in time for the draw.
    pub arrived: Option<u64>,
    /// How many entries its user had made before it.
    pub ordinal: u8,
}

/// The lowest is served first. Its bits, highest first: whether the entry lacks priority, whether it missed
/// the draw, its lot or its time of arrival (64), and its ordinal (8).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(pub u128);

/// What an account keeps of each entry that waits. It is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiting {
    pub key: OrderKey,
    pub variant: VariantIndex,
    pub quantity: u64,
    pub place: Place,
}

/// All that decides whether an entry can be served. A segment keeps the entries of one lane together, so if the
/// first does not fit, the whole lane is passed over unread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane {
    pub variant: VariantIndex,
    pub quantity: u64,
    /// Its user's held and confirmed units. When they change, the entry moves to another lane.
    pub owned: u64,
    pub owned_of_variant: u64,
}

/// A member of a segment's line. These sort in the order of serving.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub rank: Rank,
    pub key: OrderKey,
    pub user: UserId,
    pub lane: Lane,
}

impl Line {
    pub fn rank(&self, user: &UserId, Place { priority, arrived, ordinal }: Place) -> Rank {
        let lot = || self.seed.as_ref().and_then(|seed| seed.lot(user).first_chunk().copied()).map(u64::from_be_bytes);
        let class = u128::from(!priority) << 1 | u128::from(arrived.is_some());
        Rank(class << 72 | u128::from(arrived.or_else(lot).unwrap_or(0)) << 8 | u128::from(ordinal))
    }

    pub fn entries_of(&self, user: &UserId, account: &Account) -> impl Iterator<Item = Entry> {
        account.waiting.iter().map(|&Waiting { key, variant, quantity, place }| {
            let (owned, owned_of_variant) = (account.limited_units(), account.units.get(variant));
            let lane = Lane { variant, quantity, owned, owned_of_variant };
            Entry { rank: self.rank(user, place), key, user: user.clone(), lane }
        })
    }
}

impl Lane {
    /// Whether its users have units that leave no room for their entries.
    pub fn is_of_spares(&self, rules: &Rules) -> bool {
        self.owned + self.owned_of_variant > 0
            && !self.fits_the_limits(rules)
            && rules.missed_since(self.variant).is_none()
    }

    pub fn fits_the_limits(&self, rules: &Rules) -> bool {
        let own_limit = rules.variants.at(self.variant).and_then(|variant| variant.limit_per_user);
        let limits = [(rules.product_limit_for(self.variant), self.owned), (own_limit, self.owned_of_variant)];
        limits.into_iter().all(|(limit, owned)| limit.is_none_or(|limit| owned + self.quantity <= limit.get()))
    }
}
