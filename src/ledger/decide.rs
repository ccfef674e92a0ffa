//! One hold of a segment's lock: state and commands in, outcomes and writes out.

use std::collections::{BTreeMap, HashMap};

use super::{
    Account, Command, Counters, Credit, Event, Order, OrderKey, Outcome, Purchase, Refusal, Rules, SegmentIndex,
    Status, Timestamp, UserId,
};

/// What must be read, beside the counters and the rules, to decide a batch.
#[derive(Debug, Default)]
pub struct Reads {
    pub users: Vec<UserId>,
    pub orders: Vec<OrderKey>,
    pub receivers: Vec<SegmentIndex>,
    pub donors: Vec<SegmentIndex>,
}

impl Reads {
    pub fn add(&mut self, command: &Command, credits: &[Credit]) {
        for credit in credits {
            add_once(&mut self.donors, credit.from);
        }
        match command {
            Command::Purchase(purchase) => {
                self.users.push(purchase.user.clone());
                self.orders.push(purchase.key);
            }
            Command::Give { to, .. } => add_once(&mut self.receivers, *to),
            Command::Settle => {}
        }
    }
}

fn add_once(peers: &mut Vec<SegmentIndex>, peer: SegmentIndex) {
    if !peers.contains(&peer) {
        peers.push(peer);
    }
}

/// The part of a segment that [`Reads`] names. What is absent does not exist yet.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub now: Timestamp,
    pub rules: Rules,
    pub counters: Counters,
    pub accounts: HashMap<UserId, Account>,
    pub orders: HashMap<OrderKey, Order>,
    /// Units ever sent to each other segment.
    pub sent: BTreeMap<SegmentIndex, u64>,
    /// Units ever credited from each other segment.
    pub received: BTreeMap<SegmentIndex, u64>,
}

/// New values, to be stored all together or not at all. An order is stored as its latest event.
#[derive(Debug, Default)]
pub struct Writes {
    pub counters: Counters,
    pub events: Vec<Event>,
    /// Where a user appears twice, the later entry holds.
    pub accounts: Vec<(UserId, Account)>,
    pub sent: BTreeMap<SegmentIndex, u64>,
    pub received: BTreeMap<SegmentIndex, u64>,
}

pub struct Decision {
    /// One for each command, in order.
    pub outcomes: Vec<Outcome>,
    pub writes: Writes,
}

/// Credits come first, so that the buyer who gathered units gets them in the same commit.
pub fn decide<'a>(
    snapshot: Snapshot,
    credits: impl IntoIterator<Item = &'a Credit>,
    commands: impl IntoIterator<Item = &'a Command>,
) -> Decision {
    let mut books = Books { state: snapshot, writes: Writes::default() };
    credits.into_iter().for_each(|credit| books.credit(*credit));
    let outcomes = commands.into_iter().map(|command| books.apply(command)).collect();
    Decision { outcomes, writes: Writes { counters: books.state.counters, ..books.writes } }
}

/// A segment part-way through a batch: each command sees what the ones before it did.
struct Books {
    state: Snapshot,
    writes: Writes,
}

impl Books {
    fn apply(&mut self, command: &Command) -> Outcome {
        match command {
            Command::Purchase(purchase) => self.purchase(purchase),
            Command::Give { to, units } => self.give(*to, *units),
            Command::Settle => Outcome::Settled,
        }
    }

    fn purchase(&mut self, purchase: &Purchase) -> Outcome {
        if let Some(order) = self.state.orders.get(&purchase.key) {
            return purchase.replay(order);
        }
        if let Some(refusal) = self.state.rules.refusal() {
            return Outcome::Refused(refusal);
        }
        let units = purchase.quantity.get();
        let account = self.state.accounts.get(&purchase.user).copied().unwrap_or_default();
        if let Some(limit) = self.state.rules.limit_per_user.filter(|limit| account.units + units > limit.get()) {
            return Outcome::Refused(Refusal::LimitReached { owned: account.units, limit: limit.get() });
        }
        if self.state.counters.available < units {
            return Outcome::Short;
        }

        let counters = &mut self.state.counters;
        counters.available -= units;
        counters.ordered += units;
        counters.sold += units;
        let order = Order {
            key: purchase.key,
            user: purchase.user.clone(),
            quantity: purchase.quantity,
            status: Status::Confirmed,
            version: 1,
            created_at: self.state.now,
            updated_at: self.state.now,
            expires_at: None,
            reference: purchase.reference.clone(),
            previous: account.newest,
        };
        self.record(&order, Account { units: account.units + units, newest: Some(order.key), ..account });
        Outcome::Created(order)
    }

    fn record(&mut self, order: &Order, mut account: Account) {
        self.state.counters.events += 1;
        account.as_of = self.state.counters.events;
        self.state.orders.insert(order.key, order.clone());
        self.state.accounts.insert(order.user.clone(), account);
        self.writes.events.push(Event::Order(order.clone()));
        self.writes.accounts.push((order.user.clone(), account));
    }

    fn give(&mut self, to: SegmentIndex, wanted: u64) -> Outcome {
        let units = wanted.min(self.state.counters.available);
        let sent = self.state.sent.entry(to).or_default();
        if units > 0 {
            self.state.counters.available -= units;
            *sent += units;
            self.writes.sent.insert(to, *sent);
        }
        Outcome::Gave { sent: *sent }
    }

    /// The counters are cumulative, so a repeated or stale credit adds nothing.
    fn credit(&mut self, Credit { from, sent }: Credit) {
        let received = self.state.received.entry(from).or_default();
        if sent > *received {
            self.state.counters.available += sent - *received;
            *received = sent;
            self.writes.received.insert(from, sent);
        }
    }
}
