//! What a segment does for its product's line: it takes entries, and serves those that a round has chosen.

use std::sync::Arc;

use crate::ledger::deciding::decide::Draft;
use crate::ledger::{
    Line, Order, Outcome, Place, Purchase, Refusal, Round, Serve, Status, Turn, Units, UserId, Winner,
};

/// Each leaves an order behind, so one user could otherwise fill Redis by entering and cancelling.
const MOST_ENTRIES_EVER: u8 = 50;
/// Each quantity makes a lane, so buyers could otherwise make as many lanes as entries.
const LARGEST_ENTRY: u64 = 100;

/// What no line takes, whatever its rules.
pub fn check_entry(units: &Units) -> Result<(), Refusal> {
    match (units.variants().count(), units.total()) {
        (2.., _) => Err(Refusal::EntryOfSeveralItems),
        (_, ..=LARGEST_ENTRY) => Ok(()),
        _ => Err(Refusal::EntryTooLarge(LARGEST_ENTRY)),
    }
}

impl Draft {
    /// The rules and the user's limits allow the purchase.
    pub fn enter(&mut self, purchase: &Purchase, line: &Line) -> Result<Outcome, Refusal> {
        let account = self.state.accounts.get(&purchase.user);
        let (ordinal, entries) = account.map_or((0, &[][..]), |account| (account.entries, &account.waiting));
        // An entry whose variant has closed has missed the sale, though that may not be stored yet.
        let waiting = entries.iter().filter(|entry| self.state.rules.missed_since(entry.variant).is_none()).count();
        if waiting as u64 >= line.settings.entries_per_user.get() {
            return Err(Refusal::TooManyEntries { limit: line.settings.entries_per_user.get(), counting: "waiting" });
        }
        if ordinal >= MOST_ENTRIES_EVER {
            return Err(Refusal::TooManyEntries { limit: MOST_ENTRIES_EVER.into(), counting: "in all" });
        }
        if self.state.waiting >= purchase.room_in(line, self.state.last_event) {
            return Ok(Outcome::Crowded);
        }
        let is_drawn = self.state.rules.takes_into_draw(self.state.now);
        let arrived = (!is_drawn).then(|| self.state.now.0.cast_unsigned() * 1_000 + self.state.microseconds);
        let place = Place { priority: self.state.rules.gives_priority(purchase.pass.as_deref())?, arrived, ordinal };
        let order = Order { place: Some(place), ..self.new_order(purchase) };
        self.record(None, &order)?;
        Ok(Outcome::Created(order))
    }

    /// From now on no turn with a lower epoch takes units here.
    pub fn fence(&mut self, epoch: u64) -> Outcome {
        if epoch > self.state.epoch {
            (self.state.epoch, self.writes.epoch) = (epoch, Some(epoch));
        }
        Outcome::Fenced { epoch: self.state.epoch }
    }

    /// Stores the round, if its turn and the rules by which it was chosen still hold. Nothing can stop it afterwards.
    pub fn begin_round(&mut self, epoch: u64, rules_version: u64, round: &Arc<Round>) -> Outcome {
        let rules = &self.state.rules;
        let is_on_sale = |winner: &Winner| rules.variant_refusal(winner.variant, self.state.now).is_none();
        let is_allowed = rules.version == rules_version
            && rules.lets_a_round_begin(self.state.now)
            && round.winners.iter().all(is_on_sale);
        if !self.is_current(epoch) || !(is_allowed || planted!("line-round-begins-under-new-rules")) {
            return Outcome::Overtaken;
        }
        self.writes.round = Some(Some(Arc::clone(round)));
        Outcome::Done
    }

    pub fn end_round(&mut self, epoch: u64) -> Outcome {
        if !self.is_current(epoch) {
            return Outcome::Overtaken;
        }
        self.writes.round = Some(None);
        Outcome::Done
    }

    /// A stored round's winner is served also in a pause and after the close. Only a lowered limit comes first.
    pub fn serve(&mut self, Serve { order, is_blocked, turn, rest, .. }: &Serve) -> Result<Outcome, Refusal> {
        let (order, now) = (self.lapse_if_due(order.key)?, self.state.now);
        if order.status != Status::Waiting {
            return Ok(Outcome::Done);
        }
        let demand = self.state.rules.variants.demand(&order.units);
        if self.needs_a_turn(Some(turn), &demand) {
            return Ok(Outcome::Overtaken);
        }
        if *is_blocked {
            return self.replace(&order, Order { status: Status::Cancelled, ..order.clone() }).map(Outcome::Changed);
        }
        self.state
            .rules
            .refusal(now, false)
            .filter(|_| planted!("line-close-cuts-a-round-short"))
            .map_or(Ok(()), Err)?;
        self.check_limits(&order.user, None, &order.units)?;
        if self.lacks(&demand) {
            return Ok(Outcome::Short(demand));
        }
        let served = self.replace(&order, self.with_its_units(order.clone()))?;
        // The clock is rounded down to the millisecond.
        self.writes.resting_until = (*rest > 0).then(|| now.plus_millis(rest + 1));
        if !planted!("line-keeps-spare-entries") {
            self.end_spare_entries(&order.user)?;
        }
        Ok(Outcome::Changed(served))
    }

    /// Ends the entries for which the user's units leave no room under the limits, so that an account has one turn.
    pub fn end_spare_entries(&mut self, user: &UserId) -> Result<(), Refusal> {
        let (rules, account) = (&self.state.rules, self.state.accounts.get(user));
        let open_line = rules.line.as_ref().filter(|line| !line.closed);
        let entries = open_line.zip(account).into_iter().flat_map(|(line, account)| line.entries_of(user, account));
        let spares: Vec<_> = entries.filter(|entry| entry.lane.is_of_spares(rules)).map(|entry| entry.key).collect();
        for key in spares {
            let spare = self.find(key)?;
            self.replace(&spare, Order { status: Status::Cancelled, superseded: true, ..spare.clone() })?;
        }
        Ok(())
    }

    /// Whether the product has a line, and this is not the current turn or not one for these units.
    pub fn needs_a_turn(&self, turn: Option<&Turn>, taken: &Units) -> bool {
        let covers = |turn: &Turn| self.is_current(turn.epoch) && taken.beyond(&turn.units).is_empty();
        self.state.rules.line.as_ref().is_some_and(|line| !line.closed) && !turn.is_some_and(covers)
    }

    fn is_current(&self, epoch: u64) -> bool {
        epoch == self.state.epoch || planted!("line-stale-server")
    }
}
