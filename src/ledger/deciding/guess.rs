//! Deciding a batch without the lock. The decision is the ordinary one, and comes with the
//! conditions under which it is right. One script then checks those and commits.

use std::ops::Range;

use crate::ledger::{
    Account, Command, Counters, CountersByVariant, Decision, Order, OrderKey, Outcome, Rules, Snapshot, Timestamp,
    Units, UserId, VariantIndex, decide,
};

/// More than any batch takes or returns.
const PLENTY: u64 = 1 << 40;

pub struct Guess {
    /// Of its counters only the changes count, since other batches may commit first.
    pub decision: Decision,
    pub conditions: Conditions,
}

/// All that a decision rests on, beside the version of the rules.
#[derive(Debug, Default)]
pub struct Conditions {
    /// Each as it must be stored, or `None` if it must not exist.
    pub accounts: Vec<(UserId, Option<Account>)>,
    pub orders: Vec<(OrderKey, Option<Order>)>,
    pub least_available: Units,
    /// The most entries that may be in the line, if the batch adds any.
    pub most_waiting: Option<u64>,
    /// No window opens or closes, and no hold ends, within this.
    pub times: Range<Timestamp>,
}

/// The state that a flash sale nearly always has: there is stock for all, an order that is paid for or asked for again
/// is as `remembered`, and every other buyer is new. `None` if a command needs more than that.
pub fn likely_snapshot<'a>(
    rules: &Rules,
    now: Timestamp,
    commands: impl ExactSizeIterator<Item = &'a Command>,
    remembered: impl Fn(OrderKey) -> Option<Order>,
) -> Option<Snapshot> {
    let plenty_for = |items: &Units, counters: &mut CountersByVariant| {
        for stock in rules.variants.counted(items).variants() {
            let available = if rules.variants.is_a_stock(stock) { PLENTY } else { 0 };
            counters.insert(stock, Counters { available, held: PLENTY, ordered: PLENTY, ..Counters::default() });
        }
    };
    let mut snapshot = Snapshot { now, rules: rules.clone(), ..Snapshot::default() };
    // The batch is about to fill them.
    snapshot.orders.reserve(commands.len());
    snapshot.accounts.reserve(commands.len());
    for command in commands {
        let order = match command {
            // An entry that is too late for the draw stands by its time, which must be Redis's own.
            Command::Purchase(purchase) if rules.line.is_none() || rules.takes_into_draw(now) => {
                plenty_for(&purchase.units, &mut snapshot.counters);
                remembered(purchase.key)
            }
            Command::Change(change) => {
                let order = remembered(change.key)?;
                // The instance's idea of Redis's clock lags a little.
                snapshot.now = snapshot.now.max(order.updated_at);
                Some(change.needs_no_account(&order, rules, snapshot.now).then_some(order)?)
            }
            _ => return None,
        };
        if let Some(order) = order {
            plenty_for(&order.units, &mut snapshot.counters);
            snapshot.orders.insert(order.key, order);
        }
    }
    Some(snapshot)
}

/// The guess is good until `end` at the latest. `None` if the batch does not add up, or has a
/// command that only the lock's holder may run.
pub fn guess<'a>(
    snapshot: Snapshot,
    end: Timestamp,
    commands: impl Iterator<Item = &'a Command> + Clone,
) -> Option<Guess> {
    let mut conditions = Conditions::default();
    commands.clone().try_for_each(|command| conditions.add(command, &snapshot))?;
    let hold_ends = conditions.orders.iter().map(|(_, order)| order.as_ref()?.expires_at);
    let turning_points = hold_ends.flatten().chain(snapshot.rules.turning_points());
    conditions.times = snapshot.now..turning_points.filter(|time| *time > snapshot.now).fold(end, Timestamp::min);

    let waiting = snapshot.waiting;
    let decision = decide(snapshot, [], commands.clone()).ok()?;
    let rooms = commands.zip(&decision.outcomes).filter_map(|decided| match decided {
        (Command::Purchase(entry), Outcome::Created(_)) => Some(entry.room_in(decision.writes.rules.line.as_ref()?, 0)),
        _ => None,
    });
    conditions.most_waiting = rooms.clone().min().map(|room| waiting.max(room.saturating_sub(rooms.count() as u64)));
    // It may take more than there was, if units come back in the same batch.
    let least = |((variant, before), after): ((&VariantIndex, &Counters), &Counters)| {
        (*variant, before.available.min(after.ordered - before.ordered))
    };
    let writes = &decision.writes;
    conditions.least_available = writes.counters_before.iter().zip(writes.counters.values()).map(least).collect();
    Some(Guess { decision, conditions })
}

impl Conditions {
    fn add(&mut self, command: &Command, snapshot: &Snapshot) -> Option<()> {
        let mut account = |user: &UserId| self.accounts.push((user.clone(), snapshot.accounts.get(user).cloned()));
        let mut order = |key: OrderKey| self.orders.push((key, snapshot.orders.get(&key).cloned()));
        match command {
            _ if command.needs_the_lock() || !command.ends_spares_of(&snapshot.rules).is_empty() => return None,
            Command::Purchase(purchase) if snapshot.orders.contains_key(&purchase.key) => {
                if !planted!("replay-is-answered-from-memory") {
                    order(purchase.key);
                }
            }
            Command::Purchase(purchase) => {
                account(&purchase.user);
                // A user without an account has no orders.
                snapshot.accounts.contains_key(&purchase.user).then(|| order(purchase.key));
            }
            Command::Change(change) => {
                let stored = snapshot.orders.get(&change.key);
                stored
                    .filter(|it| !change.needs_no_account(it, &snapshot.rules, snapshot.now))
                    .inspect(|it| account(&it.user));
                order(change.key);
            }
            Command::Expire(all) => all.iter().for_each(|one| {
                account(&one.user);
                order(one.key);
            }),
            _ => return None,
        }
        Some(())
    }
}
