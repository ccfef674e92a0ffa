//! What a segment does for its product's line: it takes entries, and serves those that a turn has chosen.

use crate::ledger::deciding::decide::Draft;
use crate::ledger::{Line, Order, Outcome, Place, Purchase, Refusal, Serve, Status, Turn, Units};

/// Each leaves an order behind, so one user could otherwise fill Redis by entering and cancelling.
const MOST_ENTRIES_EVER: u8 = 50;

impl Draft {
    /// The rules and the user's limits allow the purchase.
    pub fn enter(&mut self, purchase: &Purchase, line: &Line) -> Result<Outcome, Refusal> {
        let account = self.state.accounts.get(&purchase.user);
        let (ordinal, waiting) = account.map_or((0, 0), |account| (account.entries, account.waiting.len() as u64));
        if waiting >= line.settings.entries_per_user.get() {
            return Err(Refusal::TooManyEntries { limit: line.settings.entries_per_user.get(), counting: "waiting" });
        }
        if ordinal >= MOST_ENTRIES_EVER {
            return Err(Refusal::TooManyEntries { limit: MOST_ENTRIES_EVER.into(), counting: "in all" });
        }
        if self.state.waiting >= purchase.room_in(line) {
            return Ok(Outcome::Crowded);
        }
        let is_drawn = self.state.rules.takes_into_draw(self.state.now);
        let arrived = (!is_drawn).then(|| self.state.now.0.cast_unsigned() * 1_000 + self.state.microseconds);
        let place = Place { priority: purchase.has_priority, arrived, ordinal };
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

    /// It checks all again, since the rules or the order may have changed since the winners were chosen.
    pub fn serve(&mut self, Serve { order, turn, rest }: &Serve) -> Result<Outcome, Refusal> {
        let (order, now) = (self.lapse_if_due(order.key)?, self.state.now);
        if order.status != Status::Waiting || self.needs_a_turn(Some(turn), &order.units) {
            return Ok(Outcome::Done);
        }
        self.state.rules.refusal(now, false).map_or(Ok(()), Err)?;
        self.check_limits(&order.user, &Units::default(), &order.units)?;
        if self.lacks(&order.units) {
            return Ok(Outcome::Short(order.units));
        }
        // The clock is rounded down to the millisecond.
        self.writes.resting_until = (*rest > 0).then(|| now.plus_millis(rest + 1));
        self.replace(&order, self.with_its_units(order.clone())).map(Outcome::Changed)
    }

    /// Whether the product has a line, and this is not the current turn or not one for these units.
    pub fn needs_a_turn(&self, turn: Option<&Turn>, taken: &Units) -> bool {
        let is_current = |turn: &Turn| turn.epoch == self.state.epoch || planted!("line-stale-server");
        let covers = |turn: &Turn| is_current(turn) && taken.beyond(&turn.units).is_empty();
        self.state.rules.line.as_ref().is_some_and(|line| !line.closed) && !turn.is_some_and(covers)
    }
}
