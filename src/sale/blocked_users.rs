//! This instance's copy of who is blocked. `blocks` keeps it in step with Redis.

use foldhash::HashMap;
use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::SetOnce;

use crate::ledger::{Timestamp, UserId};

/// The sum of stamps is kept below this, which Lua's numbers hold exactly.
pub const SUM_MODULUS: u64 = 1 << 48;

/// The last word on one user. Of two, the one with the higher stamp counts, wherever it comes from.
#[derive(Clone, Debug)]
pub struct Ruling {
    /// In µs by the catalog's clock.
    pub stamp: u64,
    /// `None` once the user is unblocked.
    pub block: Option<Block>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Block {
    pub reason: Option<String>,
    pub blocked_at: Timestamp,
}

#[derive(Default)]
pub struct BlockedUsers {
    rulings: RwLock<Rulings>,
    /// Until then this instance sells nothing.
    pub has_been_read: SetOnce<()>,
}

#[derive(Default)]
struct Rulings {
    by_user: HashMap<UserId, Ruling>,
    sum: u64,
}

impl BlockedUsers {
    pub fn contains(&self, user: &UserId) -> bool {
        self.rulings.read().by_user.get(user).is_some_and(|ruling| ruling.block.is_some())
    }

    pub fn block_of(&self, user: &UserId) -> Option<Block> {
        self.rulings.read().by_user.get(user)?.block.clone()
    }

    pub fn learn(&self, user: UserId, ruling: Ruling) {
        let Rulings { by_user, sum } = &mut *self.rulings.write();
        let share = |ruling: &Ruling| ruling.block.as_ref().map_or(0, |_| ruling.stamp % SUM_MODULUS);
        let known = by_user.get(&user);
        if known.is_none_or(|known| known.stamp < ruling.stamp) {
            *sum = (*sum + SUM_MODULUS - known.map_or(0, share) + share(&ruling)) % SUM_MODULUS;
            by_user.insert(user, ruling);
        }
    }

    pub fn sum(&self) -> u64 {
        self.rulings.read().sum
    }

    /// In the order of their users.
    pub fn rulings_where(&self, is_wanted: impl Fn(&UserId, &Ruling) -> bool) -> Vec<(UserId, Ruling)> {
        let rulings = self.rulings.read();
        let wanted = rulings.by_user.iter().filter(|(user, ruling)| is_wanted(user, ruling));
        let mut wanted: Vec<_> = wanted.map(|(user, ruling)| (user.clone(), ruling.clone())).collect();
        drop(rulings);
        wanted.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        wanted
    }

    pub fn forget_unblocked_before(&self, stamp: u64) {
        self.rulings.write().by_user.retain(|_, ruling| ruling.block.is_some() || ruling.stamp >= stamp);
    }
}
