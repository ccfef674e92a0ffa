//! What a batch reads, and what it writes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use crate::ledger::{
    Account, Amendment, Command, CountersByVariant, Credit, Entry, Event, EventKind, Mark, Order, OrderKey, OrderRef,
    RestockKey, Restocks, Round, Rules, SegmentIndex, Status, Timestamp, Transferred, UserId, VariantIndex, Variants,
    Wish,
};

/// Most counters of most variants are 0, and are not stored.
const MOST_NAMED_VARIANTS: usize = 100;

/// The variants and pools whose counters are read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    All,
    Only(BTreeSet<VariantIndex>),
}

impl Default for Scope {
    fn default() -> Self {
        Self::of([])
    }
}

impl Scope {
    pub fn of(variants: impl IntoIterator<Item = VariantIndex>) -> Self {
        Self::Only(variants.into_iter().collect())
    }

    pub fn add(&mut self, more: impl IntoIterator<Item = VariantIndex>) {
        if let Self::Only(variants) = self {
            variants.extend(more);
        }
    }

    pub fn add_pools(&mut self, variants: &Variants) {
        if let Self::Only(own) = self {
            own.extend(Vec::from_iter(variants.pools_of(own.iter().copied())));
        }
    }

    pub fn widen(&mut self, other: &Self) {
        match other {
            Self::All => *self = Self::All,
            Self::Only(more) => self.add(more.iter().copied()),
        }
    }

    /// Whether reading every variant costs less than naming these.
    pub fn is_wide(&self) -> bool {
        !matches!(self, Self::Only(variants) if variants.len() <= MOST_NAMED_VARIANTS)
    }

    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Only(own), Self::Only(other)) => own.is_superset(other),
            (own, _) => *own == Self::All,
        }
    }
}

/// What must be read, beside the rules, to decide a batch.
#[derive(Debug, Default)]
pub struct Reads {
    pub variants: Scope,
    pub users: Vec<UserId>,
    pub orders: Vec<OrderKey>,
    pub receivers: BTreeSet<(VariantIndex, SegmentIndex)>,
    pub donors: BTreeSet<(VariantIndex, SegmentIndex)>,
    pub restocks: Vec<RestockKey>,
}

impl Reads {
    /// An order can turn out to have other variants than were foreseen: see [`Snapshot::unread_variants`].
    pub fn add(&mut self, command: &Command, credits: &[Credit]) {
        self.donors.extend(credits.iter().map(|credit| (credit.variant, credit.from)));
        self.variants.add(credits.iter().map(|credit| credit.variant));
        match command {
            Command::Purchase(purchase) => {
                self.add_order(purchase.key, &purchase.user);
                self.variants.add(purchase.units.variants());
            }
            Command::Change(change) => {
                self.orders.push(change.key);
                self.users.extend(change.seen.iter().map(|seen| seen.user.clone()));
                match &change.seen {
                    Some(seen) => self.variants.add(seen.units.variants()),
                    None => self.variants.add([0]),
                }
                if let Wish::Amend(Amendment { units: Some(units), .. }) = &change.wish {
                    self.variants.add(units.variants());
                }
            }
            Command::Expire(orders) => {
                orders.iter().for_each(|order| self.add_order(order.key, &order.user));
                // Right for every product without variants.
                self.variants.add([0]);
            }
            Command::Restock(restock) => {
                self.restocks.push(restock.key);
                self.variants.add([restock.variant]);
            }
            Command::Debit { to, variant, .. } => {
                self.receivers.insert((*variant, *to));
                self.variants.add([*variant]);
            }
            Command::Serve(serve) => {
                self.add_order(serve.order.key, &serve.order.user);
                self.variants.add([serve.variant]);
            }
            Command::EndSpares(spare) => self.add_order(spare.key, &spare.user),
            Command::ApplyCredits | Command::Fence(_) | Command::BeginRound { .. } | Command::EndRound { .. } => {}
        }
    }

    fn add_order(&mut self, key: OrderKey, user: &UserId) {
        self.orders.push(key);
        self.users.push(user.clone());
    }
}

/// The part of a segment that [`Reads`] names. What is absent does not exist yet.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub now: Timestamp,
    /// Beyond `now`. They order entries that come within one millisecond.
    pub microseconds: u64,
    pub rules: Rules,
    /// Redis has reached its `maxmemory`.
    pub is_full: bool,
    pub last_event: u64,
    pub mark: Mark,
    /// How many entries are in the segment's line.
    pub waiting: u64,
    /// That of the latest turn.
    pub epoch: u64,
    /// No round of serving may begin before this.
    pub resting_until: Timestamp,
    /// Of every variant that was read, and of no other.
    pub counters: CountersByVariant,
    pub accounts: HashMap<UserId, Account>,
    pub orders: HashMap<OrderKey, Order>,
    pub sent: Transferred,
    pub received: Transferred,
    pub restocks: Restocks,
}

impl Snapshot {
    /// Variants of its orders, and pools of its variants, whose counters it lacks. If there are any, it must be read again with those.
    pub fn unread_variants(&self) -> BTreeSet<VariantIndex> {
        // An entry gets units only from a command that names their variant.
        let orders = self.orders.values().filter(|order| order.status != Status::Waiting);
        let variants = orders.flat_map(|order| order.units.variants());
        let pools = self.rules.variants.pools_of(self.counters.keys().copied());
        variants.chain(pools).filter(|variant| !self.counters.contains_key(variant)).collect()
    }

    /// A user's waiting entries whose orders it lacks.
    pub fn unread_entries(&self, user: &UserId) -> impl Iterator<Item = OrderKey> {
        let waiting = self.accounts.get(user).into_iter().flat_map(|account| &account.waiting);
        waiting.map(|entry| entry.key).filter(|key| !self.orders.contains_key(key))
    }
}

/// New values, to be stored all together or not at all. An order is stored as its latest event.
#[derive(Debug, Default)]
pub struct Writes {
    /// The rules that were followed. The writes are void under any other version.
    pub rules: Rules,
    pub counters_before: CountersByVariant,
    pub counters: CountersByVariant,
    pub events: Vec<Event>,
    /// The number of the last of `events`.
    pub last_event: u64,
    /// The orders that are no longer held.
    pub ended_holds: Vec<OrderRef>,
    /// Whether each is in the line afterwards.
    pub line: BTreeMap<Entry, bool>,
    /// Some entry changes its lane, since its user gives units back.
    pub moves_entries: bool,
    pub epoch: Option<u64>,
    /// The round that begins, or `Some(None)` if one ends.
    pub round: Option<Option<Arc<Round>>>,
    pub resting_until: Option<Timestamp>,
    /// Where a user appears twice, the later account is the one to keep.
    pub accounts: Vec<(UserId, Account)>,
    pub sent: Transferred,
    pub received: Transferred,
    pub restocks: Vec<(RestockKey, (VariantIndex, i64))>,
}

impl Writes {
    /// Only new orders and entries can grow Redis's memory without bound, so a full Redis takes all other writes.
    pub fn make_orders(&self) -> bool {
        self.events.iter().any(|event| event.kind == EventKind::Made)
    }
}
