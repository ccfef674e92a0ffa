//! Checks the contract's promises from what callers were told. It shares no code with the product.
//!
//! A request acts at some moment between its sending and its answer. So the judge works with what
//! surely held and what may have held, and convicts only where no order of events could be innocent. Of the
//! servers it knows one thing: the moment at which each event was stored.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::Product;
use super::blocks::may_have_been_blocked;
use super::call::{
    Amendment, Call, NEVER, Request, Rules, Units, integer, payment_of, stocks_of, text, time, units_of, variants_of,
};
use super::story::{Story, Version};
use crate::storm::Fault;
use crate::trace::{MILLISECOND, Moment, demand};
use crate::world::EPOCH;

/// How old a refusal for stock may be.
const PROOF_LIFETIME: Moment = 251 * MILLISECOND;

pub type Span = RangeInclusive<Moment>;

pub struct Judge<'a> {
    pub product: &'a Product,
    pub stories: Vec<Story<'a>>,
    /// The stock and units of each restock or write-off that took effect, and when it did.
    restocks: Vec<(String, i64, Span)>,
    /// Each set of rules, and when it may have been in force.
    rules: Vec<(&'a Rules, Span)>,
    pub clocks_are_true: bool,
}

/// `stored_at` has the moment of each event of each segment.
pub fn judge(product: &Product, all_calls: &[Call], stored_at: &[Vec<Moment>], faults: &[Fault]) {
    let ((calls, created_at), clocks_are_true) =
        (calls_to_the_last_creation(all_calls), !faults.contains(&Fault::Clocks));
    let stories = stories(&calls, stored_at, clocks_are_true);
    let created_at =
        calls.iter().filter(|call| !call.orders().is_empty()).map(|call| call.ended).fold(created_at, Moment::min);
    let restocks = restocks(&calls).into_iter().chain(write_offs(product, &stories)).collect();
    let judge = Judge { product, stories, restocks, rules: rules(product, &calls), clocks_are_true };
    judge.check_no_oversell();
    judge.check_rules_were_kept();
    if faults.iter().all(|fault| matches!(fault, Fault::Crash | Fault::ScriptFlush)) {
        judge.check_holds_ended_in_time();
        judge.check_blocks_were_in_force(&all_calls.iter().collect::<Vec<_>>());
    }
    if product.has_line() {
        judge.check_the_line(&calls, created_at);
    }
    for call in calls.iter().filter(|call| call.sent > created_at) {
        judge.check_answer(call, &calls);
    }
    let last_counts = calls.iter().rfind(|call| call.request == Request::Show).expect("the run ends with one");
    judge.check_final_counts(&last_counts.body);
}

/// Judges a deletion, and leaves out the calls that reached the product which it erased.
/// Also returns when the product that is left was known to exist.
fn calls_to_the_last_creation(calls: &[Call]) -> (Vec<&Call>, Moment) {
    let deletion =
        calls.iter().find(|call| matches!(call.request, Request::Delete { .. }) && matches!(call.status, 204 | 404));
    let deleted_at = deletion.map_or(0, |deletion| deletion.ended);
    let creations = || calls.iter().filter(|call| call.request == Request::Create && call.sent > deleted_at);
    let created_at = creations().find(|call| call.succeeded()).expect("the product is created").ended;
    let Some(deletion) = deletion else { return (calls.iter().collect(), created_at) };

    let recreation = creations().next().expect("the product is created");
    demand!(recreation.status != 200, "a deleted product is gone", "it was back before it was created again");
    for call in calls.iter().filter(|call| call.ended < recreation.sent && !call.orders().is_empty()) {
        demand!(call.sent < deleted_at, "a deleted product is gone", "{:?} got {}", call.request, call.body);
        demand!(
            deletion.request == Request::Delete { force: true },
            "only force deletes orders",
            "{} was erased",
            call.body
        );
    }
    // A request that was sent before the deletion ended may still have reached the new product.
    let new_orders: Vec<&Value> =
        calls.iter().filter(|call| call.request == Request::Feed).flat_map(Call::orders).collect();
    let may_be_of_the_new = |call: &&Call| {
        call.sent > deleted_at
            || (!call.is_settled() && call.acts_until > Some(deleted_at))
            || call.orders().iter().any(|order| new_orders.iter().any(|new| new["order_id"] == order["order_id"]))
    };
    (calls.iter().filter(may_be_of_the_new).collect(), created_at)
}

fn stories<'a>(calls: &[&'a Call], stored_at: &[Vec<Moment>], clocks_are_true: bool) -> Vec<Story<'a>> {
    let mut events: BTreeMap<&str, Vec<(&Value, Moment)>> = BTreeMap::new();
    let mut stored_at: Vec<_> = stored_at.iter().map(|moments| moments.iter().copied()).collect();
    for order in calls.iter().filter(|call| call.request == Request::Feed).flat_map(|call| call.orders()) {
        let earlier = events.entry(text(order, "order_id")).or_default();
        let is_next = integer(order, "version") == earlier.len() as i64 + 1;
        demand!(
            is_next,
            "the feed tells each change once and in order",
            "after {} versions came {order}",
            earlier.len()
        );
        let moment = stored_at[integer(order, "segment") as usize].next();
        demand!(moment.is_some(), "acknowledged means kept", "the feed told of more than is stored: {order}");
        earlier.extend(is_next.then_some(order).zip(moment));
    }
    events.retain(|_, events| !events.is_empty());
    for order in calls.iter().flat_map(|call| call.orders()) {
        demand!(events.contains_key(text(order, "order_id")), "acknowledged means kept", "the feed lacks {order}");
    }
    let mut by_key = BTreeMap::new();
    for first in events.values().map(|events| events[0].0) {
        let twin = by_key.insert((text(first, "user_id"), text(first, "reference")), first);
        demand!(twin.is_none(), "once per key", "{first} has a twin");
    }
    events.values().map(|events| Story::new(events, calls, clocks_are_true)).collect()
}

fn restocks(calls: &[&Call]) -> Vec<(String, i64, Span)> {
    let mut by_key = BTreeMap::new();
    for call in calls.iter().filter(|call| call.succeeded()) {
        if let Request::Restock { key, variant, units } = &call.request {
            let tries = calls.iter().filter(|other| other.request == call.request && other.acts_until.is_some());
            by_key.entry(key).or_insert((
                variant.clone(),
                *units,
                tries.map(|it| it.sent).min().unwrap_or(0)..=call.ended,
            ));
        }
    }
    by_key.into_values().collect()
}

fn write_offs(product: &Product, stories: &[Story]) -> Vec<(String, i64, Span)> {
    let versions = stories.iter().filter_map(|story| story.versions.iter().find(|it| it.order["written_off"] == true));
    let each = |it: &Version| {
        Vec::from_iter(
            product.demand(&units_of(it.order)).into_iter().map(|(stock, units)| (stock, -units, it.from..=it.by)),
        )
    };
    versions.flat_map(each).collect()
}

/// One admin changes the rules, and repeats each change until it is answered.
fn rules<'a>(product: &'a Product, calls: &[&'a Call]) -> Vec<(&'a Rules, Span)> {
    let mut all = vec![(&product.rules, 0..=NEVER)];
    for call in calls {
        let Request::SetRules(rules) = &call.request else { continue };
        if call.succeeded() {
            all.iter_mut().for_each(|(_, span)| *span = *span.start()..=call.ended.min(*span.end()));
        }
        all.extend(call.acts_until.map(|_| (rules, call.sent..=NEVER)));
    }
    all
}

fn overlap(one: &Span, other: &Span) -> bool {
    one.start() <= other.end() && other.start() <= one.end()
}

impl Judge<'_> {
    /// The least and the most that a stock's total can have been.
    pub fn total(&self, variant: &str, moment: Moment) -> (i64, i64) {
        let own = self.restocks.iter().filter(|(own, _, span)| own == variant && *span.start() <= moment);
        own.fold((self.product.stock[variant], self.product.stock[variant]), |(least, most), (_, units, span)| {
            let surely = if *span.end() < moment { *units } else { 0 };
            (least + surely.min(*units), most + surely.max(*units))
        })
    }

    /// The least and the most units that these orders can have had.
    pub fn taken<W: Into<i64>>(
        &self,
        moment: Moment,
        of_order: impl Fn(&Value) -> bool,
        of_variant: impl Fn(&str) -> W,
    ) -> (i64, i64) {
        let stories = || self.stories.iter().filter(|story| of_order(story.first()));
        let least = stories().filter_map(|story| story.units_at(moment, &of_variant).min()).sum();
        (least, stories().filter_map(|story| story.units_at(moment, &of_variant).max()).sum())
    }

    /// The moments in a span at which anything may be at its highest or lowest.
    pub fn turning_points(&self, span: &Span) -> Vec<Moment> {
        let versions = self.stories.iter().flat_map(|story| &story.versions).map(|version| version.from..=version.by);
        let spans = versions.chain(self.restocks.iter().map(|(_, _, span)| span.clone()));
        spans.flat_map(|it| [*it.start(), it.end() + 1]).chain([*span.start()]).filter(|it| span.contains(it)).collect()
    }

    pub fn rules_during(&self, span: &Span) -> impl Iterator<Item = &Rules> {
        self.rules.iter().filter(|(_, in_force)| overlap(in_force, span)).map(|(rules, _)| *rules)
    }

    fn check_no_oversell(&self) {
        for moment in self.turning_points(&(0..=NEVER)) {
            for variant in self.product.stock.keys() {
                let (taken, total) = (
                    self.taken(moment, |_| true, |own| self.product.takes(own, variant)).0,
                    self.total(variant, moment).1,
                );
                demand!(
                    taken <= total,
                    "no oversell",
                    "at {} ms buyers had {taken} of {total} units of {variant:?}",
                    moment / MILLISECOND
                );
            }
        }
    }

    /// Each taking of units was allowed by some rules that may have been in force.
    fn check_rules_were_kept(&self) {
        for story in &self.stories {
            for (index, version) in story.versions.iter().enumerate() {
                let (order, span) = (version.order, version.from..=version.by);
                let same_user =
                    |other: &Value| other["user_id"] == order["user_id"] && other["order_id"] != order["order_id"];
                for limit in self.limits() {
                    let counts = |variant: &str| limit.is_none_or(|own| own == variant);
                    let units = version.taken(counts);
                    if units <= index.checked_sub(1).map_or(0, |before| story.versions[before].taken(counts)) {
                        continue;
                    }
                    let others = self.turning_points(&span).into_iter().map(|at| self.taken(at, same_user, counts).0);
                    let owned = units + others.min().unwrap_or(0);
                    let fits = |rules: &Rules| rules.limit_of(limit).is_none_or(|most| owned <= most);
                    demand!(self.rules_during(&span).any(fits), "exact limits", "{order} took its user past a limit");
                }
            }
            // An entry gets its units later, if at all.
            let Some(version) = story.versions.iter().find(|version| version.taken(|_| true) > 0) else { continue };
            let (order, span, made_at) = (version.order, version.from..=version.by, time(version.order, "updated_at"));
            let hold = time(order, "expires_at").zip(made_at).map(|(end, start)| (end - start) / 1_000);
            let allow_it = |rules: &Rules| {
                // A round that has begun goes on past the close. `line.rs` judges that it began in time.
                let is_in_time = rules.line.is_some() || rules.closes_at.is_none_or(|end| made_at < Some(end));
                // The round may have begun by one segment's clock, and be served by another's.
                let has_opened = rules.opens_at <= made_at || (rules.line.is_some() && !self.clocks_are_true);
                let is_on_sale = |variant: &String| {
                    let is_in_time =
                        rules.line.is_some() || self.product.close_of(variant).is_none_or(|end| made_at < Some(end));
                    rules.paused_variant.as_ref() != Some(variant) && is_in_time
                };
                !rules.paused && has_opened && is_in_time && units_of(order).keys().all(is_on_sale)
            };
            demand!(self.rules_during(&span).any(allow_it), "the rules bind", "no rules allow {order}");
            let has_its_hold = |rules: &Rules| rules.hold_seconds == hold && (rules.line.is_some() || allow_it(rules));
            demand!(self.rules_during(&span).any(has_its_hold), "the rules bind", "no rules give {order} its hold");
        }
    }

    /// Within a second, and one more for the lease of an instance that died with the lock.
    fn check_holds_ended_in_time(&self) {
        for pair in self
            .stories
            .iter()
            .flat_map(|story| story.versions.windows(2))
            .filter(|pair| pair[0].order["status"] == "held")
        {
            let end = (time(pair[0].order, "expires_at").unwrap_or(EPOCH) - EPOCH) as Moment * MILLISECOND;
            let late_by = pair[1].from.saturating_sub(end.max(pair[0].by)) / MILLISECOND;
            demand!(late_by < 2_500, "every hold expires", "this one was {late_by} ms late: {}", pair[1].order);
        }
    }

    /// What can have a limit: each variant, and `None` for the whole product.
    fn limits(&self) -> impl Iterator<Item = Option<&str>> {
        self.product.variants().map(|variant| Some(variant.as_str())).chain([None])
    }

    pub fn may_pass_a_limit(&self, user: &str, units: &Units, span: &Span) -> bool {
        self.limits().any(|limit| {
            let counts = |variant: &str| limit.is_none_or(|own| own == variant);
            let own = |at| self.taken(at, |order| text(order, "user_id") == user, counts).1;
            let asked: i64 = units.iter().filter(|(variant, _)| counts(variant)).map(|(_, units)| units).sum();
            let wanted = self.turning_points(span).into_iter().map(own).max().unwrap_or(0) + asked;
            asked > 0 && self.rules_during(span).any(|rules| rules.limit_of(limit).is_some_and(|most| wanted > most))
        })
    }

    fn story_of(&self, order: &str) -> Option<&Story<'_>> {
        self.stories.iter().find(|story| story.first()["order_id"] == order)
    }

    fn check_answer(&self, call: &Call, all: &[&Call]) {
        let (span, answer) = (call.sent..=call.ended, &call.body);
        let is_justified = match (&call.request, call.code()) {
            (
                Request::Buy { units, .. } | Request::Amend(Amendment { units: Some(units), .. }),
                "sold_out" | "not_enough_stock",
            ) => {
                let (variant, stock) =
                    (text(answer, "variant"), answer["pool"].as_str().unwrap_or(text(answer, "variant")));
                let wanted = if call.code() == "sold_out" {
                    self.product.takes(variant, stock)
                } else {
                    self.product.demand(units)[stock]
                };
                return self.check_lack(call, stock, wanted);
            }
            (Request::Restock { variant, units, .. }, "sold_out" | "not_enough_stock") => {
                return self.check_lack(call, variant, -units);
            }
            (Request::Buy { user, units, .. }, "limit_reached") => {
                self.may_pass_a_limit(user, units, &span) || self.may_have_enough_entries(user, &span)
            }
            // Once a twin has revived the order, entries that come later are no reason to refuse it.
            (Request::Confirm { order, .. }, "must_wait") => {
                let versions = self.story_of(order).into_iter().flat_map(|story| &story.versions);
                let paid_at = versions.filter(|it| it.order["status"] == "confirmed").map(|it| it.by).min();
                let unpaid = call.sent..=call.ended.min(paid_at.unwrap_or(NEVER));
                self.stories.iter().any(|it| it.may_wait_for(text(answer, "variant"), &unpaid))
            }
            (_, "must_wait") => self.stories.iter().any(|it| it.may_wait_for(text(answer, "variant"), &span)),
            (Request::Amend(Amendment { order, units: Some(units), .. }), "limit_reached") => {
                self.story_of(order).is_some_and(|it| self.may_pass_a_limit(text(it.first(), "user_id"), units, &span))
            }
            (Request::Amend(amendment), "") if call.succeeded() => amendment.gives(answer, answer),
            (Request::Confirm { payment: Some(payment), .. }, "") if call.succeeded() => payment_of(answer) == payment,
            (Request::Confirm { order, payment, .. }, "order_confirmed") => {
                let is_paid_by_another =
                    |it: &Version| ![Some(""), payment.as_deref()].contains(&Some(payment_of(it.order)));
                self.story_of(order).is_some_and(|story| {
                    story.versions.iter().any(|it| is_paid_by_another(it) && it.from <= call.ended)
                })
            }
            (Request::Confirm { order, version, .. }, "version_conflict") => {
                let change = self.story_of(order).zip(*version).and_then(|(it, paid)| it.change_of_items_after(paid));
                change.is_some_and(|change| change.from <= call.ended)
            }
            // Only what makes something new may be refused by a full Redis.
            (request, _) if text(answer, "detail").contains("OOM") => {
                matches!(request, Request::Buy { .. } | Request::Create)
            }
            (Request::Amend(Amendment { order, version, .. }), "version_conflict") => {
                let next =
                    self.story_of(order).zip(*version).and_then(|(it, version)| it.versions.get(version as usize));
                next.is_some_and(|next| next.from <= call.ended)
            }
            (_, "variant_not_found") => {
                self.rules_during(&span).any(|rules| !rules.variants.contains_key(text(answer, "variant")))
            }
            (_, "paused") => self.rules_during(&span).any(|rules| {
                rules.paused || rules.paused_variant.as_deref() == answer["variant"].as_str().or(Some(""))
            }),
            (Request::Buy { user, .. }, "user_blocked") => may_have_been_blocked(user, all, call.ended),
            (_, "not_open") => {
                let now = if self.clocks_are_true { EPOCH + (call.sent / MILLISECOND) as i64 } else { 0 };
                self.rules_during(&span).any(|rules| rules.opens_at > Some(now))
            }
            (_, "closed") => {
                let now = if self.clocks_are_true { EPOCH + (call.ended / MILLISECOND) as i64 } else { i64::MAX };
                let own_close = self.product.close_of(text(answer, "variant"));
                self.rules_during(&span).any(|rules| own_close.or(rules.closes_at).is_some_and(|end| end <= now))
            }
            (Request::Audit, "") if call.succeeded() => answer["ok"] == true,
            (Request::Show, "") if call.succeeded() => {
                let sum = |counts| ["available", "held", "sold"].map(|name| integer(counts, name)).iter().sum::<i64>();
                let least_of = |variant: &str| {
                    let demand = self.product.demand(&[(variant.into(), 1)].into());
                    demand.iter().map(|(stock, each)| self.least_free(stock, &span) / each).min()
                };
                let variants = variants_of(answer).into_iter().map(|(id, counts)| (counts, least_of(id)));
                let stocks =
                    stocks_of(answer).into_iter().map(|(id, counts)| (counts, Some(self.least_free(id, &span))));
                variants.chain(stocks).all(|(counts, least)| {
                    sum(counts) == integer(counts, "total") && Some(integer(counts, "available")) >= least
                })
            }
            (_, code) => {
                !matches!(code, "product_not_found" | "cursor_invalid" | "invalid_request" | "idempotency_conflict")
            }
        };
        let (request, at) = (&call.request, call.sent / MILLISECOND);
        demand!(is_justified, "every answer is true", "{request:?}, sent at {at} ms, got {answer}");
    }

    fn least_free(&self, variant: &str, span: &Span) -> i64 {
        let free = |at| self.total(variant, at).0 - self.taken(at, |_| true, |own| self.product.takes(own, variant)).1;
        self.turning_points(span).into_iter().map(free).min().expect("a span has a start")
    }

    fn check_lack(&self, call: &Call, variant: &str, wanted: i64) {
        let least = self.least_free(variant, &(call.sent.saturating_sub(PROOF_LIFETIME)..=call.ended));
        let (request, at) = (&call.request, call.sent / MILLISECOND);
        demand!(
            least < wanted,
            "no false sold out",
            "{request:?}, sent at {at} ms, got {}, with {least} free",
            call.code()
        );
    }

    fn check_final_counts(&self, shown: &Value) {
        for (variant, counts) in variants_of(shown) {
            let taken = self.taken(NEVER, |_| true, |own| own == variant).0;
            demand!(
                integer(counts, "held") + integer(counts, "sold") == taken,
                "no unit is lost or doubled",
                "callers have {taken}: {counts}"
            );
        }
        for (stock, counts) in stocks_of(shown) {
            let (total, taken) =
                (self.total(stock, NEVER).0, self.taken(NEVER, |_| true, |own| self.product.takes(own, stock)).0);
            let counted = (integer(counts, "total"), integer(counts, "held") + integer(counts, "sold"));
            demand!(
                counted == (total, taken),
                "no unit is lost or doubled",
                "callers account for {taken} of {total}: {counts}"
            );
        }
    }
}
