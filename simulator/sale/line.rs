//! Judges a line: nobody jumps it, and its draw is honest.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::POOL;
use super::blocks::may_have_been_blocked;
use super::call::{Call, NEVER, Request, Rules, Units, integer, text, time, units_of, variants_of};
use super::judge::{Judge, Span};
use super::shop::Shop;
use super::story::{Story, Version};
use crate::dice;
use crate::trace::{MILLISECOND, Moment, demand};
use crate::world::{Ambush, EPOCH, Harm, Kind, World};

/// A product is no longer in use this long after its last write. In ms.
const LONGEST_USE: u64 = 27_000;

/// What callers know of one entry.
struct Entry<'a> {
    story: &'a Story<'a>,
    variant: String,
    quantity: i64,
    /// By stock.
    demand: Units,
    /// When its first request was sent.
    sent: Moment,
    /// Its SHA-256, if it was drawn.
    lot: Option<[u8; 32]>,
}

/// Once all is whole again, and with units for all, nobody is left waiting.
pub async fn serve_everyone(shop: &Shop) {
    add_plenty(shop).await;
    until_nobody_waits(shop).await;
}

/// Nothing but the change to these rules tells the instances that there is work, and it reaches the segments late.
pub async fn serve_everyone_after_a_rest(shop: &Shop, opened: Rules) {
    shop.settle(Request::SetRules(Rules { limit: Some(1), ..opened.clone() })).await;
    add_plenty(shop).await;
    dice::sleep(LONGEST_USE..=LONGEST_USE).await;
    let ambush = Ambush { kinds: vec![Kind::SetRules], chance: 1.0, harm: Harm::CutOffRequest, most_delay: 880 };
    shop.stage.world.borrow_mut().weather.ambush = Some(ambush);
    // A repeat would be news again, so upkeep is left to finish the change.
    shop.call(Request::SetRules(opened)).await;
    shop.stage.world.borrow_mut().weather.ambush = None;
    until_nobody_waits(shop).await;
}

async fn add_plenty(shop: &Shop) {
    let shown = shop.settle(Request::Show).await.body;
    let own = variants_of(&shown).into_iter().map(|(id, _)| id).filter(|id| shop.product.stock.contains_key(*id));
    for variant in own.chain(shop.product.stock.contains_key(POOL).then_some(POOL)) {
        shop.settle(Request::Restock {
            key: format!("plenty of {variant}"),
            variant: variant.into(),
            units: if variant == POOL { 2_000 } else { 500 },
        })
        .await;
    }
}

async fn until_nobody_waits(shop: &Shop) {
    for looks in 1.. {
        dice::sleep(1_000..1_001).await;
        let waiting = integer(&shop.settle(Request::Show).await.body["line"], "waiting");
        if waiting == 0 || looks == 6 {
            demand!(waiting == 0, "a line moves while there are units", "{waiting} entries still wait");
            break;
        }
    }
    // The events of those who missed it follow later.
    dice::sleep(1_000..1_001).await;
}

/// No caller can tell which segments have ended their part of the draw, so this looks into the servers.
pub fn check_the_seed_is_shown_in_time(world: &World, call: &Call) {
    // A segment that has forgotten the draw takes no entry until it has it back, which `check_the_seed` goes by.
    let Some(seed) = call.body["line"]["seed"].as_str().filter(|_| !world.losses.has_forgotten) else { return };
    let all_rules = world.primaries().flat_map(|keys| keys.items.keys().filter_map(|key| keys.field(key, b"rules")));
    let lines = all_rules.filter_map(|rules| Some(serde_json::from_slice::<Value>(rules).ok()?["line"].take()));
    let undrawn = lines.filter(|line| line["seed"] == seed && line["drawn"] == false).count();
    demand!(
        undrawn == 0,
        "the seed is secret until the draw has ended",
        "it is shown, and {undrawn} segments lack the draw"
    );
}

impl Story<'_> {
    /// The version in which it was no longer waiting.
    fn leaving(&self) -> Option<&Version<'_>> {
        self.versions.iter().find(|version| version.order["status"] != "waiting")
    }

    pub fn serving(&self) -> Option<&Version<'_>> {
        self.leaving().filter(|version| version.taken(|_| true) > 0)
    }

    fn surely_waits(&self, span: &Span) -> bool {
        self.versions[0].by < *span.start() && self.leaving().map_or(NEVER, |version| version.from) > *span.end()
    }

    fn may_wait(&self, span: &Span) -> bool {
        let (is_entry, left_by) = (self.first()["status"] == "waiting", self.leaving().map_or(NEVER, |it| it.by));
        is_entry && self.versions[0].from <= *span.end() && left_by >= *span.start()
    }

    pub fn may_wait_for(&self, variant: &str, span: &Span) -> bool {
        self.may_wait(span) && units_of(self.first()).contains_key(variant)
    }
}

impl Judge<'_> {
    pub fn check_the_line(&self, calls: &[&Call], created_at: Moment) {
        let seed = self.check_the_seed(calls, created_at);
        let entry = |story| {
            let first: &Value = Story::first(story);
            let (variant, quantity) = units_of(first).pop_first().expect("an entry has one item");
            let sent = calls.iter().filter(|call| story.is_bought_by(call)).map(|call| call.sent).min().unwrap_or(0);
            let lot = (first["drawn"] == true).then(|| Sha256::digest([seed, text(first, "user_id")].concat()).into());
            Entry { story, variant, quantity, demand: self.product.demand(&units_of(first)), sent, lot }
        };
        let entries: Vec<Entry> = self.stories.iter().map(entry).collect();
        for entry in &entries {
            let first = entry.story.first();
            demand!(first["status"] == "waiting", "nobody jumps a line", "{first} never waited");
            let is_early = time(first, "created_at") < self.product.rules.opens_at;
            let is_as_due = if entry.lot.is_some() { is_early } else { !is_early || !self.clocks_are_true };
            demand!(is_as_due, "the draw is of those who came before the opening", "{first}");
            self.check_nobody_was_jumped(entry, &entries, calls);
            self.check_it_won_in_time(entry);
            self.check_one_turn(entry);
        }
        self.check_the_capacity();
        self.check_the_pace();
        self.check_who_missed_it(calls);
    }

    pub fn may_have_enough_entries(&self, user: &str, span: &Span) -> bool {
        let own = self.stories.iter().filter(|story| story.first()["user_id"] == user && story.may_wait(span)).count();
        self.product.rules.line.is_some_and(|line| own as i64 >= line.entries_per_user)
    }

    /// Returns it, or nothing if there was no draw.
    fn check_the_seed<'a>(&self, calls: &[&'a Call], created_at: Moment) -> &'a str {
        let shown = calls.iter().filter(|call| call.sent > created_at && call.body["line"]["seed"].is_string());
        let Some(first) = shown.min_by_key(|call| call.ended) else {
            demand!(self.product.rules.opens_at.is_none(), "the draw can be checked", "its seed was never shown");
            return "";
        };
        let seed = text(&first.body["line"], "seed");
        let hash = data_encoding::HEXLOWER.encode(&Sha256::digest(seed));
        for call in calls.iter().filter(|call| call.sent > created_at && call.body["line"].is_object()) {
            demand!(
                call.body["line"]["seed_hash"] == hash,
                "the draw can be checked",
                "{seed} is not in {}",
                call.body
            );
        }
        for story in self.stories.iter().filter(|story| story.first()["drawn"] == true) {
            let (came, shown) = (story.versions[0].from / MILLISECOND, first.ended / MILLISECOND);
            demand!(
                story.versions[0].from <= first.ended,
                "the seed is secret until the draw has ended",
                "it was shown at {shown} ms, and this was drawn at {came} ms or later: {}",
                story.first()
            );
        }
        seed
    }

    /// The winners of a round are served side by side, so those ahead of `entry` may still wait when it is served. But
    /// then they are of its round: their units are still free, and they are served before the line ends or rests. At a
    /// slow pace, a round has only one winner.
    fn check_nobody_was_jumped(&self, entry: &Entry, all: &[Entry], calls: &[&Call]) {
        let Some(served) = entry.story.serving() else { return };
        let span = served.from..=served.by;
        let ahead: Vec<&Entry> = all
            .iter()
            .filter(|other| other.demand.iter().all(|(stock, units)| entry.demand.get(stock) >= Some(units)))
            .filter(|other| other.variant == entry.variant || self.is_always_on_sale(&other.variant))
            .filter(|other| !may_have_been_blocked(text(other.story.first(), "user_id"), calls, NEVER))
            .filter(|other| self.stands_before(other, entry) && other.story.surely_waits(&span))
            .filter(|other| self.surely_fits_the_limits(other, served.by))
            .collect();
        let Some(first) = ahead.first() else { return };
        let is_another = |order: &Value| order["order_id"] != served.order["order_id"];
        let has_room = |(stock, own): (&String, &i64)| {
            let free = |at| self.total(stock, at).1 - self.taken(at, is_another, |it| self.product.takes(it, stock)).0;
            let wanted = own + ahead.iter().filter_map(|other| other.demand.get(stock)).sum::<i64>();
            self.turning_points(&span).into_iter().map(free).max() >= Some(wanted)
        };
        let is_slow = |rules: &Rules| rules.line.and_then(|line| line.per_second).is_some_and(|pace| pace <= 5);
        let is_served_alone = self.rules_during(&(0..=served.by)).all(is_slow);
        demand!(
            !is_served_alone && entry.demand.iter().all(has_room),
            "nobody jumps a line",
            "{} was served before {}",
            served.order,
            first.story.first()
        );
        let changes = calls.iter().filter(|call| matches!(call.request, Request::SetRules(_)) && call.succeeded());
        let rests_at = changes.filter(|call| call.sent > served.by).map(|call| call.ended).min().unwrap_or(NEVER);
        for Entry { story, .. } in ahead {
            let left = story.leaving().filter(|left| left.order["status"] != "missed");
            demand!(
                left.is_some_and(|left| left.from <= rests_at),
                "nobody jumps a line",
                "when the line ended or its rules changed, {} had been served, and not {}",
                served.order,
                story.first()
            );
        }
    }

    /// A round begins before the close, so each of its winners could be served by then.
    fn check_it_won_in_time(&self, entry: &Entry) {
        let close = [self.product.rules.closes_at, self.product.close_of(&entry.variant)].into_iter().flatten().min();
        let Some((served, close)) = entry.story.serving().zip(close) else { return };
        let close = (close - EPOCH) as Moment * MILLISECOND;
        if served.from < close || !self.clocks_are_true {
            return;
        }
        let is_another = |order: &Value| order["order_id"] != served.order["order_id"];
        let was_free = |(stock, units): (&String, &i64)| {
            let free = |at| self.total(stock, at).1 - self.taken(at, is_another, |it| self.product.takes(it, stock)).0;
            let moments = self.turning_points(&(0..=close)).into_iter().chain([close]).filter(|at| *at >= entry.sent);
            moments.map(free).max() >= Some(*units)
        };
        demand!(
            entry.demand.iter().all(was_free),
            "the rules bind",
            "no round before the close chose {}",
            served.order
        );
    }

    /// An entry is superseded if, and only if, another of its user's is served and leaves it no room.
    fn check_one_turn(&self, entry: &Entry) {
        let (user, own) = (&entry.story.first()["user_id"], entry.story.leaving());
        let others = self.stories.iter().filter(|it| it.first()["user_id"] == *user && !std::ptr::eq(*it, entry.story));
        let mut wins = others.filter_map(Story::serving);
        let units = [(entry.variant.clone(), entry.quantity)].into();
        if let Some(end) = own.filter(|own| own.order["superseded"] == true) {
            let has_a_cause = wins.any(|win| win.from <= end.by && end.from <= win.by);
            let user = user.as_str().unwrap_or_default();
            let has_no_room = self.may_pass_a_limit(user, &units, &(end.from..=end.by));
            return demand!(has_a_cause && has_no_room, "an entry keeps its place", "{}", end.order);
        }
        for win in wins.filter(|win| entry.story.surely_waits(&(win.from..=win.by))) {
            let fits = |rules: &Rules| rules.limit.is_none_or(|limit| win.taken(|_| true) + entry.quantity <= limit);
            let may_fit = self.rules_during(&(win.from..=win.by)).any(fits);
            demand!(
                may_fit,
                "one account has one turn",
                "{} was served, and {} waits on",
                win.order,
                entry.story.first()
            );
        }
    }

    fn check_the_capacity(&self) {
        let most = self.rules_during(&(0..=NEVER)).filter_map(|rules| Some(rules.line?.capacity)).max().unwrap_or(0);
        let waiting_at = |at: Moment| self.stories.iter().filter(|story| story.surely_waits(&(at..=at))).count();
        let waiting = self.stories.iter().map(|story| waiting_at(story.versions[0].by + 1)).max().unwrap_or(0) as i64;
        let allowed = most + (most / 10).max(self.product.segments.into());
        demand!(waiting <= allowed, "a line keeps to its capacity", "{waiting} waited, under a capacity of {most}");
    }

    /// Whether it ranks first, and was there for any round that saw `later`.
    fn stands_before(&self, entry: &Entry, later: &Entry) -> bool {
        let class = |entry: &Entry| (entry.story.first()["priority"] != true, entry.lot.is_none());
        let was_there = entry.lot.is_some() || entry.story.versions[0].by < later.sent;
        was_there
            && match entry.lot.zip(later.lot) {
                _ if class(entry) != class(later) => class(entry) < class(later),
                Some((own, other)) => own < other,
                // The model's clock stands still within a millisecond, where that of Redis would not.
                None => self.clocks_are_true && entry.story.versions[0].by / MILLISECOND < later.sent / MILLISECOND,
            }
    }

    fn is_always_on_sale(&self, variant: &str) -> bool {
        let is_paused = |rules: &Rules| rules.paused_variant.as_deref() == Some(variant);
        self.product.close_of(variant).is_none() && !self.rules_during(&(0..=NEVER)).any(is_paused)
    }

    /// From its making until `by`, and as its user's only entry.
    fn surely_fits_the_limits(&self, entry: &Entry, by: Moment) -> bool {
        let (user, span) = (text(entry.story.first(), "user_id"), entry.sent..=by);
        let own: Vec<&Story> = self.stories.iter().filter(|story| story.first()["user_id"] == user).collect();
        let has_room_beside_the_others = || {
            own.iter().filter(|story| story.may_wait(&span)).count() == 1
                && !self.may_pass_a_limit(user, &[(entry.variant.clone(), entry.quantity)].into(), &span)
        };
        let allow_it = |rules: &Rules| {
            let limits = [rules.limit, rules.limit_of(Some(&entry.variant))];
            limits.into_iter().flatten().all(|limit| entry.quantity <= limit)
        };
        (own.len() == 1 || has_room_beside_the_others()) && self.rules_during(&(0..=NEVER)).all(allow_it)
    }

    /// By the times in the orders, and only while the pace was never lifted.
    fn check_the_pace(&self) {
        let pace_of = |rules: &Rules| rules.line.and_then(|line| line.per_second);
        let Some(pace) = pace_of(&self.product.rules).filter(|_| self.clocks_are_true) else { return };
        let served = self.stories.iter().filter_map(Story::serving);
        let paced = served.filter(|it| self.rules_during(&(0..=it.by)).all(|rules| pace_of(rules).is_some()));
        let mut times: Vec<i64> = paced.filter_map(|version| time(version.order, "updated_at")).collect();
        times.sort_unstable();
        let is_too_fast = |some: &&[i64]| some[some.len() - 1] - some[0] < 1_000;
        let burst = times.windows(pace as usize + 1).find(is_too_fast);
        demand!(burst.is_none(), "a line keeps its pace", "at {pace} a second, entries were served at {burst:?}");
    }

    fn check_who_missed_it(&self, calls: &[&Call]) {
        for order in calls.iter().flat_map(|call| call.orders()).filter(|order| order["status"] == "missed") {
            // A note can be added to it after the clock has jumped back.
            let is_late = |end| time(order, "updated_at") >= Some(end) || !self.clocks_are_true;
            let own_close = units_of(order).keys().find_map(|variant| self.product.close_of(variant));
            let is_after_close = self.product.rules.closes_at.into_iter().chain(own_close).any(is_late);
            demand!(is_after_close, "an entry waits until the close", "{order}");
        }
    }
}
