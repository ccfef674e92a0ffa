//! Decides one batch: a segment's state and the commands go in, and outcomes and writes come out.

use crate::ledger::checks::balance;
use crate::ledger::line::commands::check_entry;
use crate::ledger::{
    Account, Breach, Command, Counters, Credit, Entry, Event, EventKind, Metadata, Order, OrderRef, Outcome, Purchase,
    Refusal, Restock, SegmentIndex, Snapshot, Status, Units, UserId, UserLimit, VariantIndex, Waiting, Writes,
};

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
) -> Result<Decision, Breach> {
    let (sent_before, received_before) = (snapshot.sent.clone(), snapshot.received.clone());
    let (mut draft, commands) = (Draft::of(snapshot), commands.into_iter());
    draft.writes.events.reserve(commands.size_hint().0);
    draft.writes.accounts.reserve(commands.size_hint().0);
    credits.into_iter().for_each(|credit| draft.credit(*credit));
    let outcomes = commands.map(|command| draft.apply(command).unwrap_or_else(Outcome::Refused)).collect();
    if draft.is_overdrawn {
        return Err(Breach("an order has more units than its segment's counters or its user's account show"));
    }
    let writes = draft.into_writes();
    balance::check(&writes, &sent_before, &received_before)?;
    Ok(Decision { outcomes, writes })
}

/// A segment part-way through a batch: each command sees what the ones before it did.
pub(in crate::ledger) struct Draft {
    pub state: Snapshot,
    pub writes: Writes,
    /// If set, the whole batch is refused.
    is_overdrawn: bool,
}

impl Draft {
    pub fn of(snapshot: Snapshot) -> Self {
        let writes = Writes { counters_before: snapshot.counters.clone(), ..Writes::default() };
        Self { state: snapshot, writes, is_overdrawn: false }
    }

    pub fn into_writes(self) -> Writes {
        let Snapshot { rules, counters, last_event, .. } = self.state;
        let mut writes = Writes { rules, counters, last_event, ..self.writes };
        writes.accounts.iter_mut().for_each(|(_, account)| account.as_of = last_event);
        writes
    }

    fn apply(&mut self, command: &Command) -> Result<Outcome, Refusal> {
        if matches!(command, Command::Change(_) | Command::Expire(_)) {
            command.ends_spares_of(&self.state.rules).into_iter().try_for_each(|user| self.end_spare_entries(user))?;
        }
        match command {
            Command::Purchase(purchase) => self.purchase(purchase),
            Command::Change(change) => self.change(change),
            Command::Expire(orders) => {
                orders.iter().for_each(|order| drop(self.lapse_if_due(order.key)));
                Ok(Outcome::Done)
            }
            Command::Restock(restock) => self.restock(restock),
            Command::Debit { to, variant, units } => Ok(self.debit(*to, *variant, *units)),
            Command::ApplyCredits => Ok(Outcome::Done),
            Command::Fence(epoch) => Ok(self.fence(*epoch)),
            Command::BeginRound { epoch, rules_version, round } => Ok(self.begin_round(*epoch, *rules_version, round)),
            Command::Serve(serve) => self.serve(serve),
            Command::EndRound { epoch } => Ok(self.end_round(*epoch)),
            Command::EndSpares(spare) => self.end_spare_entries(&spare.user).map(|()| Outcome::Done),
        }
    }

    fn purchase(&mut self, purchase: &Purchase) -> Result<Outcome, Refusal> {
        if let Some(order) = self.state.orders.get(&purchase.key) {
            return Ok(purchase.replay(&self.state.rules.as_it_stands(order.clone())));
        }
        let Purchase { user, units, .. } = purchase;
        self.check_variants(units.variants())?;
        self.state.rules.check_visible(units, purchase.is_for_staff)?;
        self.state.rules.line.as_ref().map_or(Ok(()), |_| check_entry(units))?;
        self.state.rules.purchase_refusal(purchase, self.state.now).map_or(Ok(()), Err)?;
        self.check_limits(user, None, units)?;
        if self.state.is_full {
            return Err(Refusal::RedisFull);
        }
        if let Some(line) = self.state.rules.line.clone() {
            return self.enter(purchase, &line);
        }
        let demand = self.state.rules.variants.demand(units);
        if self.lacks(&demand) {
            return Ok(Outcome::Short(demand));
        }
        let order = self.with_its_units(self.new_order(purchase));
        self.record(None, &order)?;
        Ok(Outcome::Created(order))
    }

    pub fn new_order(&self, purchase: &Purchase) -> Order {
        let Purchase { key, user, units, reference, .. } = purchase;
        Order {
            previous: self.state.accounts.get(user).and_then(|account| account.newest),
            key: *key,
            user: user.clone(),
            units: units.clone(),
            first_units: None,
            items_changed_in: None,
            status: Status::Waiting,
            version: 1,
            created_at: self.state.now,
            updated_at: self.state.now,
            expires_at: None,
            reference: reference.clone(),
            metadata: Metadata::default(),
            refunded: false,
            superseded: false,
            written_off: false,
            staff_units: 0,
            place: None,
        }
    }

    /// Held from now, or confirmed if the product has no holds.
    pub fn with_its_units(&self, order: Order) -> Order {
        let expires_at = self.state.rules.hold_seconds.map(|hold| self.state.now.plus_seconds(hold.get()));
        let status = if expires_at.is_some() { Status::Held } else { Status::Confirmed };
        Order { status, expires_at, staff_units: self.state.rules.variants.staff_units(&order.units), ..order }
    }

    /// An instance can know of a variant or a pool that has not yet reached this segment.
    pub fn check_variants(&self, mut variants: impl Iterator<Item = VariantIndex>) -> Result<(), Refusal> {
        let rules = &self.state.rules;
        let unknown = variants.find(|it| !rules.variants.indexes().contains(it) && rules.pools.at(*it).is_none());
        unknown.map_or(Ok(()), |variant| Err(Refusal::VariantNotFound { variant }))
    }

    /// Enforces each `limit_per_user` on an order that is to have `new`. `old` is that order, if it has units now.
    /// It is exact, since all of a user's orders are in their home segment.
    pub fn check_limits(&self, user: &UserId, old: Option<&Order>, new: &Units) -> Result<(), Refusal> {
        let (rules, account) = (&self.state.rules, self.state.accounts.get(user));
        let check = |variant, limit: Option<UserLimit>, owned: Option<u64>, old: Option<u64>, new: u64| {
            let (owned, more) = (owned.unwrap_or(0), new.saturating_sub(old.unwrap_or(0)));
            let passed = limit.map(UserLimit::get).filter(|limit| more > 0 && owned + more > *limit);
            passed.map_or(Ok(()), |limit| Err(Refusal::LimitReached { variant, owned, limit }))
        };
        let (had, wants) =
            (old.map(|it| it.units.total() - it.staff_units), new.total() - rules.variants.staff_units(new));
        check(None, rules.limit_per_user, account.map(Account::limited_units), had, wants)?;
        new.iter().try_for_each(|(variant, count)| {
            let (owned, had) = (account.map(|it| it.units.get(variant)), old.map(|it| it.units.get(variant)));
            check(Some(variant), rules.variants.at(variant).and_then(|own| own.limit_per_user), owned, had, count)
        })
    }

    pub fn lacks(&mut self, demand: &Units) -> bool {
        demand.iter().any(|(stock, count)| self.counters(stock).available < count)
    }

    /// For a variant that was not read it makes empty ones, which the balance check then refuses.
    fn counters(&mut self, variant: VariantIndex) -> &mut Counters {
        self.state.counters.entry(variant).or_default()
    }

    /// Stores an order's new version, and moves units from where the old one kept them to where this does.
    /// Every event is made here, so this is where a deletion stops them.
    pub fn record(&mut self, before: Option<&Order>, order: &Order) -> Result<(), Refusal> {
        if self.state.rules.deleting && !planted!("deletion-lets-orders-change") {
            return Err(Refusal::Deleting);
        }
        let none = Units::default();
        let had = before.filter(|before| before.status.has_units()).map_or(&none, |before| &before.units);
        let has = if order.status.has_units() { &order.units } else { &none };
        let was_held = before.is_some_and(|before| before.status == Status::Held);
        let is_held = order.status == Status::Held;
        self.count((had, was_held), (has, is_held));
        if order.written_off && !before.is_some_and(|before| before.written_off) && !planted!("write-off-restocks") {
            for (stock, units) in self.state.rules.variants.demand(&order.units).iter() {
                self.counters(stock).withdrawn += units;
                self.is_overdrawn |= !deduct(&mut self.counters(stock).available, units);
            }
        }
        let was_waiting = before.is_some_and(|before| before.status == Status::Waiting);
        if before.is_none() || had != has || was_waiting != (order.status == Status::Waiting) {
            self.update_account(before, order, &has.beyond(had), &had.beyond(has));
        }
        if was_held && !is_held {
            self.writes.ended_holds.push(OrderRef { key: order.key, user: order.user.clone() });
        }
        let kind = match before {
            None => EventKind::Made,
            Some(before) if before.status == order.status => EventKind::Amended,
            Some(_) => EventKind::NewStatus,
        };
        self.state.last_event += 1;
        self.writes.events.push(Event { kind, order: order.clone() });
        self.state.orders.insert(order.key, order.clone());
        Ok(())
    }

    /// Each side has an order's items, and whether it holds them. A pool moves only by the difference, so a swap
    /// within a full hall succeeds.
    fn count(&mut self, (had, was_held): (&Units, bool), (has, is_held): (&Units, bool)) {
        let Snapshot { rules, counters, .. } = &mut self.state;
        let (had, has) = (rules.variants.counted(had), rules.variants.counted(has));
        for stock in had.variants().chain(has.variants().filter(|stock| had.get(*stock) == 0)) {
            let (own, old, new) = (counters.entry(stock).or_default(), had.get(stock), has.get(stock));
            let (taken, returned) = (new.saturating_sub(old), old.saturating_sub(new));
            (own.ordered, own.returned) = (own.ordered + taken, own.returned + returned);
            if rules.variants.is_a_stock(stock) {
                own.available += returned;
                self.is_overdrawn |= !deduct(&mut own.available, taken);
            }
            self.is_overdrawn |= !deduct(if was_held { &mut own.held } else { &mut own.sold }, old);
            *(if is_held { &mut own.held } else { &mut own.sold }) += new;
        }
    }

    /// The user's entries follow their account: into the line, out of it, or to another lane.
    fn update_account(&mut self, old: Option<&Order>, order: &Order, taken: &Units, returned: &Units) {
        let staff_units = |order: &Order| if order.status.has_units() { order.staff_units } else { 0 };
        let Snapshot { accounts, rules, waiting, .. } = &mut self.state;
        let account = accounts.entry(order.user.clone()).or_default();
        let entries_of = |account: &Account| -> Vec<Entry> {
            rules.line.as_ref().map_or_else(Vec::new, |line| line.entries_of(&order.user, account).collect())
        };
        let before = entries_of(account);
        let changes_what_counts = old.is_some_and(|old| old.status.has_units() && old.staff_units != order.staff_units);
        self.writes.moves_entries |= !before.is_empty() && (!returned.is_empty() || changes_what_counts);
        self.is_overdrawn |=
            !deduct(waiting, account.waiting.len() as u64) || !returned.beyond(&account.units).is_empty();
        account.units = account.units.beyond(returned);
        account.units.extend(taken.iter());
        account.staff_units = account.staff_units.saturating_sub(old.map_or(0, staff_units)) + staff_units(order);
        account.waiting.retain(|entry| entry.key != order.key);
        if old.is_none() {
            account.newest = Some(order.key);
            account.entries = account.entries.saturating_add(order.place.is_some().into());
        }
        if let (Status::Waiting, Some(place), Some((variant, quantity))) =
            (order.status, order.place, order.units.iter().next())
        {
            account.waiting.push(Waiting { key: order.key, variant, quantity, place });
        }
        *waiting += account.waiting.len() as u64;
        let after = entries_of(account);
        for (own, other, is_in_line) in [(&before, &after, false), (&after, &before, true)] {
            self.writes.line.extend(own.iter().filter(|it| !other.contains(it)).map(|it| (it.clone(), is_in_line)));
        }
        self.writes.accounts.push((order.user.clone(), account.clone()));
        self.writes.accounts.pop_if(|_| planted!("no-account-without-a-limit") && rules.limit_per_user.is_none());
    }

    fn restock(&mut self, restock: &Restock) -> Result<Outcome, Refusal> {
        let Restock { key, variant, units, room, ref turn } = *restock;
        match self.state.restocks.get(&key) {
            Some(earlier) if *earlier == (variant, units) => return Ok(Outcome::Done),
            Some(&(_, quantity)) => return Err(Refusal::IdempotencyConflict { quantity }),
            None => self.check_variants([variant].into_iter())?,
        }
        let size = units.unsigned_abs();
        if units < 0 && self.needs_a_turn(turn.as_ref(), &Units::of(variant, size)) {
            return Ok(Outcome::NeedsTurn(Units::of(variant, size)));
        }
        let counters = self.counters(variant);
        match units {
            0.. if size > room => return Err(Refusal::TooMuchStock),
            0.. => (counters.available, counters.stocked) = (counters.available + size, counters.stocked + size),
            _ if size > counters.available => return Ok(Outcome::Short(Units::of(variant, size))),
            _ => (counters.available, counters.withdrawn) = (counters.available - size, counters.withdrawn + size),
        }
        self.state.restocks.insert(key, (variant, units));
        self.writes.restocks.push((key, (variant, units)));
        Ok(Outcome::Done)
    }

    fn debit(&mut self, to: SegmentIndex, variant: VariantIndex, wanted: u64) -> Outcome {
        let available = &mut self.counters(variant).available;
        let units = wanted.min(*available);
        *available -= units;
        let sent = self.state.sent.entry((variant, to)).or_default();
        if units > 0 {
            *sent += units;
            self.writes.sent.insert((variant, to), *sent);
        }
        Outcome::Debited { sent: *sent }
    }

    /// The counters are cumulative, so a repeated or stale credit adds nothing.
    fn credit(&mut self, Credit { from, variant, sent }: Credit) {
        let received = self.state.received.get(&(variant, from)).copied().unwrap_or(0);
        let sent = if planted!("credit-is-not-cumulative") { received + sent } else { sent };
        if sent > received {
            self.counters(variant).available += sent - received;
            self.state.received.insert((variant, from), sent);
            self.writes.received.insert((variant, from), sent);
        }
    }
}

/// False if there are too few.
fn deduct(count: &mut u64, units: u64) -> bool {
    count.checked_sub(units).inspect(|rest| *count = *rest).is_some()
}
