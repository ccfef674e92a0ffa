//! One order's versions, each with the span in which it must have come about.

use serde_json::Value;

use super::blocks::may_have_been_blocked;
use super::call::{Call, NEVER, Request, Units, integer, note_of, payment_of, text, time, units_of};
use crate::trace::{MILLISECOND, Moment, demand};
use crate::world::EPOCH;

pub struct Story<'a> {
    pub versions: Vec<Version<'a>>,
}

pub struct Version<'a> {
    pub order: &'a Value,
    /// It came about no earlier than this,
    pub from: Moment,
    /// and no later than this.
    pub by: Moment,
    /// Its held or confirmed units. The judge sums these for every moment, so they are read from the order once.
    units: Units,
}

impl<'a> Story<'a> {
    /// `events` are the order's, from the feed, each with when it was stored. Checks them against what each caller was told.
    pub fn new(events: &[(&'a Value, Moment)], calls: &[&Call], clocks_are_true: bool) -> Self {
        let mut story = Self { versions: events.iter().map(|(order, _)| Version::of(order)).collect() };
        calls.iter().for_each(|call| story.observe(call));
        for (index, &(order, stored_at)) in events.iter().enumerate() {
            let Version { from, by, .. } = story.versions[index];
            // An entry is missed from the moment that its line closes. The event follows.
            let is_shown_before_it_is_stored = order["status"] == "missed";
            let stored_at = if is_shown_before_it_is_stored { stored_at.min(by) } else { stored_at };
            (story.versions[index].from, story.versions[index].by) = (stored_at, stored_at);
            let [at, first, last] = [stored_at, from, by].map(|moment| moment / MILLISECOND);
            demand!(
                (from..=by).contains(&stored_at),
                "every answer is true",
                "callers place this from {first} to {last} ms, and not at {at}: {order}"
            );
            story.find_cause(index, calls, clocks_are_true);
        }
        story.check_each_amendment_counts_once(calls);
        story
    }

    /// One that is run again after an unknown commit could otherwise undo a later one.
    fn check_each_amendment_counts_once(&self, calls: &[&Call]) {
        let new_notes = || {
            let pairs = self.versions.windows(2).map(|pair| (note_of(pair[0].order), note_of(pair[1].order)));
            pairs.filter(|(old, new)| old != new).map(|(_, new)| new)
        };
        for note in new_notes() {
            let asks = |call: &&&Call| matches!(&call.request, Request::Amend(it) if it.note.as_deref() == Some(note));
            let (asked, made) = (calls.iter().filter(asks).count(), new_notes().filter(|own| *own == note).count());
            demand!(made <= asked, "a request acts once", "{asked} requests set the note {note} {made} times");
        }
    }

    pub fn first(&self) -> &'a Value {
        self.versions[0].order
    }

    /// Narrows the spans by what one call was told of this order.
    fn observe(&mut self, call: &Call) {
        let id = text(self.first(), "order_id");
        let told: Vec<&Value> = call.orders().into_iter().filter(|order| text(order, "order_id") == id).collect();
        for order in &told {
            let number = integer(order, "version") as usize;
            let mut stored = self.versions.get(number - 1).map(|version| version.order.clone());
            if call.request.is_by_buyer() {
                stored.as_mut().and_then(|stored| stored.as_object_mut()?.remove("metadata"));
            }
            demand!(
                stored.as_ref() == Some(order),
                "acknowledged means kept",
                "a caller saw {order}, and the feed has {stored:?}"
            );
            self.versions.iter_mut().take(number).for_each(|version| version.by = version.by.min(call.ended));
        }
        // How many versions there were at most, when the call was sent.
        let seen = match (&call.request, told.first()) {
            (Request::Feed, _) => return,
            (_, Some(order)) => integer(order, "version") as usize,
            (Request::Buy { .. }, _) if self.is_bought_by(call) && call.status == 409 => 0,
            (Request::LookUp { order }, _) if order == id && call.status == 404 => 0,
            (Request::OrdersOf { user }, _) if user == text(self.first(), "user_id") && call.succeeded() => 0,
            (Request::Export, _) if call.succeeded() => 0,
            _ => return,
        };
        self.versions.iter_mut().skip(seen).for_each(|version| version.from = version.from.max(call.sent));
    }

    pub fn is_bought_by(&self, call: &Call) -> bool {
        let own = (text(self.first(), "user_id"), text(self.first(), "reference"));
        matches!(&call.request, Request::Buy { user, key, .. } if (&**user, &**key) == own)
    }

    /// Every version is the work of a request that could still act, of the clock or of the line. That is also
    /// what makes `busy` mean nothing happened, and a 409 settle an unknown outcome.
    fn find_cause(&mut self, index: usize, calls: &[&Call], clocks_are_true: bool) {
        let before = index.checked_sub(1).map(|before| &self.versions[before]);
        let Version { order, from, by, .. } = self.versions[index];
        let from = from.max(before.map_or(0, |before| before.from));
        let (before, status) = (before.map(|before| before.order), text(order, "status"));
        let hold_end = before.filter(|before| before["status"] == "held").and_then(|before| time(before, "expires_at"));
        let is_overdue = hold_end.is_some_and(|end| time(order, "updated_at") >= Some(end));

        let earliest = if status == "expired" && before.is_none_or(|before| before["status"] != status) {
            demand!(is_overdue, "a hold lasts until its end", "{order} expired early");
            Some(hold_end.filter(|_| clocks_are_true).map_or(0, |end| (end - EPOCH) as Moment * MILLISECOND))
        } else if before.is_some_and(|before| before["status"] == "waiting")
            && (!matches!(status, "waiting" | "cancelled") || order["superseded"] == true)
        {
            // The line's own doing, which `line.rs` judges.
            let decided_at = time(order, "updated_at").filter(|_| clocks_are_true && status != "missed");
            Some(decided_at.map_or(0, |time| (time - EPOCH) as Moment * MILLISECOND))
        } else if before.is_some_and(|before| before["status"] == "waiting")
            && status == "cancelled"
            && may_have_been_blocked(text(order, "user_id"), calls, by)
        {
            Some(0)
        } else {
            let could_act = |call: &&&Call| call.sent <= by && call.acts_until.is_some_and(|until| until >= from);
            let causes = calls.iter().filter(could_act).filter(|call| self.asks_for(call, before, order, is_overdue));
            causes.map(|call| call.sent).min()
        };
        let earliest = earliest.map(|earliest| earliest.max(from)).filter(|earliest| *earliest <= by);
        let (first, last) = (from / MILLISECOND, by / MILLISECOND);
        demand!(
            earliest.is_some(),
            "every answer is true",
            "no request can have made this from {first} to {last} ms: {order}"
        );
        self.versions[index].from = earliest.unwrap_or(from);
    }

    fn asks_for(&self, call: &Call, before: Option<&Value>, after: &Value, is_overdue: bool) -> bool {
        let (id, was) = (text(after, "order_id"), before.map_or("", |before| text(before, "status")));
        let keeps_units = || before.is_none_or(|before| units_of(before) == units_of(after));
        let is_of_version = |version: &Option<i64>| version.is_none_or(|it| it + 1 == integer(after, "version"));
        match (&call.request, was, text(after, "status")) {
            (Request::Buy { units, .. }, "", "held" | "confirmed" | "waiting") => {
                self.is_bought_by(call) && call.status != 200 && *units == units_of(after)
            }
            (
                Request::Confirm { order, revive, version, payment, .. },
                "held" | "expired" | "confirmed",
                "confirmed",
            ) => {
                let is_in_time = *revive || was == "confirmed" || (was == "held" && !is_overdue);
                let is_the_first_payment = before
                    .is_some_and(|it| payment_of(it).is_empty() && note_of(it) == note_of(after))
                    && payment.as_deref().unwrap_or_default() == payment_of(after);
                let is_for_these_items = version.is_none_or(|paid| {
                    self.change_of_items_after(paid)
                        .is_none_or(|it| integer(it.order, "version") > integer(after, "version"))
                });
                order == id && keeps_units() && is_in_time && is_the_first_payment && is_for_these_items
            }
            (Request::Cancel { order, refund, restock }, "held" | "confirmed" | "waiting", "cancelled") => {
                let shows_it =
                    (after["refunded"] == true) == (was == "confirmed") && (after["written_off"] == true) != *restock;
                order == id && keeps_units() && !is_overdue && (*refund || was != "confirmed") && shows_it
            }
            (Request::Amend(it), _, status) if let Some(before) = before.filter(|_| was == status) => {
                let is_allowed = match was {
                    "held" => !is_overdue,
                    "confirmed" => {
                        !it.by_buyer && (it.refund || integer(after, "quantity") >= integer(before, "quantity"))
                    }
                    _ => it.units.is_none() && it.expires_at.is_none(),
                };
                it.order == id && is_allowed && is_of_version(&it.version) && it.gives(before, after)
            }
            _ => false,
        }
    }

    /// The first version after this one whose items differ.
    pub fn change_of_items_after(&self, version: i64) -> Option<&Version<'a>> {
        let mut later = self.versions.windows(2).skip(version as usize - 1);
        later.find(|pair| units_of(pair[0].order) != units_of(pair[1].order)).map(|pair| &pair[1])
    }

    /// The units that it has in each version that may be the current one at `moment`.
    pub fn units_at<W: Into<i64>>(&self, moment: Moment, counts: impl Fn(&str) -> W) -> impl Iterator<Item = i64> {
        let ends = self.versions.iter().map(|version| version.by).chain([NEVER]);
        let starts = [0].into_iter().chain(self.versions.iter().map(|version| version.from));
        let versions = [None].into_iter().chain(self.versions.iter().map(Some));
        let current = starts.zip(ends).zip(versions).filter(move |((start, end), _)| (*start..=*end).contains(&moment));
        current.map(move |(_, version)| version.map_or(0, |version| version.taken(&counts)))
    }
}

impl<'a> Version<'a> {
    fn of(order: &'a Value) -> Self {
        let has_units = matches!(text(order, "status"), "held" | "confirmed");
        Self { order, from: 0, by: NEVER, units: if has_units { units_of(order) } else { Units::new() } }
    }

    /// Its held or confirmed units, each times how much its variant counts.
    pub fn taken<W: Into<i64>>(&self, counts: impl Fn(&str) -> W) -> i64 {
        self.units.iter().map(|(variant, units)| counts(variant).into() * units).sum()
    }
}
