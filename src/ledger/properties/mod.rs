//! Seeded random histories over several segments, checked against the promises.

mod guesses;
mod plans;

use std::collections::HashMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const SEGMENTS: usize = 3;
const VARIANTS: VariantIndex = 3;
/// The first variant has only its own stock, the second its own and the pool, and the third only the pool.
const STOCKS: [StockIndex; 3] = [0, 1, FIRST_POOL];
const FROM_THE_POOL: [u64; 3] = [0, 1, 2];
const SECRET: Secret = Secret([7; 16]);

#[derive(Clone, Debug)]
enum Step {
    /// Commands for several segments, each segment's share as one batch.
    Batch(Vec<Request>),
    Debit {
        from: u8,
        to: u8,
        variant: VariantIndex,
        units: u64,
    },
    /// Any credit ever issued, so also repeated and stale ones.
    Credit(prop::sample::Index),
    /// The next read of a proof in progress.
    Prove,
    /// Milliseconds pass.
    Tick(i64),
}

#[derive(Clone, Debug)]
enum Request {
    Buy { user: u8, key: u8, units: Units },
    Amend { user: u8, key: u8, units: Units, refund: bool },
    Confirm { user: u8, key: u8, revive: bool },
    Cancel { user: u8, key: u8, refund: bool },
    WriteOff { user: u8, key: u8 },
    Expire { user: u8, key: u8 },
    Restock { key: u8, variant: VariantIndex, units: i64 },
}

fn cart(most: u64) -> impl Strategy<Value = Units> {
    vec((0..VARIANTS, 1..=most), 1..3).prop_map(Units::from_iter)
}

fn any_stock() -> impl Strategy<Value = StockIndex> {
    prop::sample::select(&STOCKS[..])
}

/// What these items take from one stock.
fn taken_from(stock: StockIndex, items: &Units) -> u64 {
    let from_the_pool = items.iter().map(|(variant, count)| count * FROM_THE_POOL[usize::from(variant)]);
    if stock == FIRST_POOL { from_the_pool.sum() } else { items.get(stock) }
}

fn request() -> impl Strategy<Value = Request> {
    let order = || (0..5_u8, 0..3_u8, any::<bool>());
    prop_oneof![
        5 => (order(), cart(2)).prop_map(|((user, key, _), units)| Request::Buy { user, key, units }),
        3 => (order(), cart(2)).prop_map(|((user, key, refund), units)| Request::Amend { user, key, units, refund }),
        2 => order().prop_map(|(user, key, revive)| Request::Confirm { user, key, revive }),
        2 => order().prop_map(|(user, key, refund)| Request::Cancel { user, key, refund }),
        2 => order().prop_map(|(user, key, _)| Request::Expire { user, key }),
        1 => order().prop_map(|(user, key, _)| Request::WriteOff { user, key }),
        1 => (0..6_u8, any_stock(), -4..5_i64).prop_map(|(key, variant, units)| Request::Restock { key, variant, units }),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    let segment = 0..SEGMENTS as u8;
    prop_oneof![
        3 => vec(request(), 1..5).prop_map(Step::Batch),
        1 => (segment.clone(), segment, any_stock(), 1..6_u64)
            .prop_map(|(from, to, variant, units)| Step::Debit { from, to, variant, units }),
        1 => any::<prop::sample::Index>().prop_map(Step::Credit),
        4 => Just(Step::Prove),
        1 => (0..800_i64).prop_map(Step::Tick),
    ]
}

/// Segments as Redis would store them: a batch sees only what it read, and changes only what it writes.
struct World {
    settings: Settings,
    segments: Vec<Snapshot>,
    history: Vec<Vec<Event>>,
    credits: Vec<(u8, Credit)>,
    proof_reads: Vec<CountersByVariant>,
    /// Of each stock, the most that was free at any moment between the passes of the proof in progress.
    free_between_passes: [u64; STOCKS.len()],
    /// Every order as its buyer was last told of it.
    told: HashMap<OrderKey, Order>,
    asked: HashMap<OrderKey, Units>,
    restocks: HashMap<RestockKey, (VariantIndex, i64)>,
}

impl World {
    /// Each stock has this many, and with a limit the second variant has one of its own, of 2.
    fn new(stock: u64, limit: Option<u64>, holds: bool) -> Self {
        let stock = Stock::clamped(stock);
        let variant = |index: VariantIndex| VariantSettings {
            limit_per_user: limit.filter(|_| index == 1).and(UserLimit::new(2)),
            uses: Whole::new(FROM_THE_POOL[usize::from(index)]).map(|units| [("pool".into(), units)].into()),
            ..VariantSettings::new(index.to_string().parse().unwrap(), STOCKS.contains(&index).then_some(stock))
        };
        let settings = Settings {
            variants: Some((0..VARIANTS).map(variant).collect()),
            pools: Some(vec![PoolSettings { id: "pool".parse().unwrap(), stock }]),
            limit_per_user: limit.and_then(UserLimit::new),
            hold_seconds: holds.then_some(HoldSeconds::MIN),
            ..Settings::default()
        };
        let segment = |index| Snapshot {
            rules: settings.first_rules([0; 32]),
            counters: settings.opening_counters(index, SEGMENTS),
            ..Snapshot::default()
        };
        let (credits, proof_reads, free_between_passes, told, asked, restocks) = Default::default();
        let (segments, history) = ((0..SEGMENTS as u8).map(segment).collect(), vec![Vec::new(); SEGMENTS]);
        Self { settings, segments, history, credits, proof_reads, free_between_passes, told, asked, restocks }
    }

    fn run_batch(&mut self, index: u8, credits: &[Credit], commands: &[Command]) -> Vec<Outcome> {
        let stored = &mut self.segments[usize::from(index)];
        let mut reads = Reads::default();
        commands.iter().for_each(|command| reads.add(command, credits));
        let mut read = stored.clone();
        read.accounts.retain(|user, _| reads.users.contains(user));
        read.orders.retain(|key, _| reads.orders.contains(key));
        read.counters.retain(|variant, _| reads.variants.covers(&Scope::of([*variant])));
        while let Some(variant) = read.unread_variants().pop_first() {
            read.counters.insert(variant, stored.counters[&variant]);
        }
        read.sent.retain(|to, _| reads.receivers.contains(to));
        read.received.retain(|from, _| reads.donors.contains(from));
        read.restocks.retain(|key, _| reads.restocks.contains(key));

        let Decision { outcomes, writes } = decide(read, credits, commands).expect("the units add up");
        stored.last_event = writes.last_event;
        stored.counters.extend(writes.counters);
        stored.accounts.extend(writes.accounts);
        stored.orders.extend(writes.events.iter().map(|event| (event.order.key, event.order.clone())));
        stored.restocks.extend(writes.restocks);
        stored.sent.extend(writes.sent);
        stored.received.extend(writes.received);
        self.history[usize::from(index)].extend(writes.events);
        outcomes
    }

    fn take(&mut self, step: &Step) {
        match step {
            Step::Batch(requests) => {
                for index in 0..SEGMENTS as u8 {
                    let commands = commands_for(index, requests, &self.segments[usize::from(index)]);
                    for (command, outcome) in commands.iter().zip(self.run_batch(index, &[], &commands)) {
                        self.check_outcome(command, outcome);
                    }
                }
            }
            &Step::Debit { from, to, variant, units } => {
                let debit = [Command::Debit { to, variant, units }];
                let [Outcome::Debited { sent }] = self.run_batch(from, &[], &debit)[..] else { panic!() };
                self.credits.push((to, Credit { from, variant, sent }));
            }
            Step::Credit(which) if !self.credits.is_empty() => {
                let (to, credit) = *which.get(&self.credits);
                self.run_batch(to, &[credit], &[Command::ApplyCredits]);
            }
            Step::Credit(_) => {}
            Step::Prove => self.prove_further(),
            Step::Tick(millis) => self.segments.iter_mut().for_each(|segment| segment.now.0 += millis),
        }
        for (place, stock) in STOCKS.into_iter().enumerate() {
            let (free, most) = (self.free(stock), &mut self.free_between_passes[place]);
            if self.proof_reads.len() == SEGMENTS {
                *most = free.max(*most);
            }
        }
    }

    fn check_outcome(&mut self, command: &Command, outcome: Outcome) {
        match command {
            Command::Purchase(purchase) => self.check_purchase(purchase, outcome),
            Command::Change(change) => self.check_change(change.key, &change.wish, outcome),
            Command::Expire(orders) => orders.iter().for_each(|order| self.expire_if_due(order.key)),
            &Command::Restock(Restock { key, variant, units, .. }) => match (self.restocks.get(&key), outcome) {
                (Some(earlier), outcome) => assert_eq!(outcome == Outcome::Done, *earlier == (variant, units)),
                (None, Outcome::Done) => _ = self.restocks.insert(key, (variant, units)),
                (None, short) => {
                    assert!(units < 0 && short == Outcome::Short(Units::of(variant, units.unsigned_abs())))
                }
            },
            _ => {}
        }
    }

    fn check_change(&mut self, key: OrderKey, wish: &Wish, outcome: Outcome) {
        use Status::{Cancelled, Confirmed, Expired, Held};
        if !matches!(wish, Wish::Confirm(Confirmation { revive: true, .. })) {
            self.expire_if_due(key);
        }
        let before = self.told[&key].clone();
        let (status, units) = match (wish, before.status) {
            (Wish::Cancel { refund: false }, Confirmed) => (None, &before.units),
            (Wish::WriteOff, status) => {
                ((status.has_units() || before.written_off).then_some(Cancelled), &before.units)
            }
            (Wish::Cancel { .. }, Expired) => (Some(Expired), &before.units),
            (Wish::Cancel { .. }, _) => (Some(Cancelled), &before.units),
            (Wish::Confirm(Confirmation { revive: true, .. }), Expired) | (Wish::Confirm(_), Held | Confirmed) => {
                (Some(Confirmed), &before.units)
            }
            (Wish::Amend(Amendment { units: Some(units), refund, .. }), Held | Confirmed) => {
                let keeps_money = before.status == Confirmed && units.total() < before.units.total() && !refund;
                (Some(before.status).filter(|_| !keeps_money), units)
            }
            _ => (None, &before.units),
        };
        let is_allowed =
            status.is_some_and(|status| !status.has_units() || !self.passes_a_limit(&before.user, key, units));
        match outcome {
            Outcome::Changed(order) | Outcome::Unchanged(order) => {
                assert!(is_allowed && (Some(order.status), &order.units) == (status, units), "{order:?}");
                let has_changed = (before.status, &before.units) != (order.status, &order.units);
                assert_eq!(order.version, before.version + u32::from(has_changed));
                assert_eq!(order.refunded, before.refunded || (before.status, order.status) == (Confirmed, Cancelled));
                self.told.insert(key, order);
            }
            Outcome::Short(_) => assert!(is_allowed),
            other => assert!(matches!(other, Outcome::Refused(_)) && !is_allowed, "{other:?}"),
        }
    }

    /// Whatever touches an overdue hold expires it.
    fn expire_if_due(&mut self, key: OrderKey) {
        let now = self.segments[0].now;
        let is_due = |order: &&mut Order| order.status == Status::Held && now.0 - order.created_at.0 >= 1_000;
        if let Some(order) = self.told.get_mut(&key).filter(is_due) {
            (order.status, order.version, order.updated_at) = (Status::Expired, order.version + 1, now);
        }
    }

    /// If the user's order `key` were for `units`.
    fn passes_a_limit(&self, user: &UserId, key: OrderKey, units: &Units) -> bool {
        let others = self.units_of(|order| order.user == *user && order.key != key);
        let all: Units = others.iter().chain(units.iter()).collect();
        self.settings.limit_per_user.is_some_and(|limit| all.total() > limit.get() || all.get(1) > 2)
    }

    fn check_purchase(&mut self, Purchase { key, user, units, .. }: &Purchase, outcome: Outcome) {
        let (asked, over_limit) = (self.asked.get(key), self.passes_a_limit(user, *key, units));
        match outcome {
            Outcome::Created(order) => {
                assert!(asked.is_none(), "a key made a second order");
                assert!(!over_limit, "a user passed a limit");
                assert_eq!(order.units, *units);
                self.asked.insert(*key, units.clone());
                self.told.insert(*key, order);
            }
            Outcome::Replayed(order) => assert_eq!((&order, asked), (&self.told[key], Some(units))),
            Outcome::Refused(Refusal::IdempotencyConflict { .. }) => assert_ne!(asked.unwrap(), units),
            Outcome::Refused(Refusal::LimitReached { .. }) => assert!(over_limit && asked.is_none()),
            Outcome::Short(_) => assert!(!over_limit && asked.is_none()),
            other => panic!("a purchase ended in {other:?}"),
        }
    }

    fn prove_further(&mut self) {
        self.proof_reads.push(self.segments[self.proof_reads.len() % SEGMENTS].counters.clone());
        if self.proof_reads.len() == 2 * SEGMENTS {
            for (variant, free) in STOCKS.into_iter().zip(std::mem::take(&mut self.free_between_passes)) {
                let reads: Vec<Counters> = self.proof_reads.iter().map(|read| read[&variant]).collect();
                let levels = Levels::from_passes(&reads[..SEGMENTS], &reads[SEGMENTS..]);
                assert!(levels.available >= free, "a proof missed free units");
                assert_eq!(levels.available + levels.held + levels.sold, levels.total);
            }
            self.proof_reads.clear();
        }
    }

    fn units_of(&self, wanted: impl Fn(&Order) -> bool) -> Units {
        let live = self.told.values().filter(|order| matches!(order.status, Status::Held | Status::Confirmed));
        live.filter(|order| wanted(order)).flat_map(|order| order.units.iter()).collect()
    }

    fn free(&self, stock: StockIndex) -> u64 {
        let restocked = self.restocks.values().filter(|(own, _)| *own == stock).map(|(_, units)| units).sum();
        let total = self.settings.stocks().next().unwrap().1.checked_add_signed(restocked);
        let written_off = self.told.values().filter(|order| order.written_off).flat_map(|order| order.units.iter());
        let gone = self.units_of(|_| true).iter().chain(written_off).collect();
        total.and_then(|total| total.checked_sub(taken_from(stock, &gone))).expect("oversold")
    }

    fn check_at_rest(&mut self) {
        for (to, credit) in self.credits.clone() {
            self.run_batch(to, &[credit], &[Command::ApplyCredits]);
        }
        for variant in STOCKS {
            let counters: Vec<Counters> = self.segments.iter().map(|segment| segment.counters[&variant]).collect();
            assert_eq!(Counters::sum(&counters).available, self.free(variant));
            assert_eq!(Levels::from_passes(&counters, &counters).available, self.free(variant));
        }
        for ((index, stored), history) in (0..).zip(&self.segments).zip(&self.history) {
            let mut recount =
                Recount::new(index, &self.settings.opening_counters(index, SEGMENTS), stored.rules.clone());
            history.iter().for_each(|event| recount.replay(event));
            recount.users().iter().for_each(|user| recount.check_account(user, stored.accounts.get(user)));
            let summary = Summary {
                counters: stored.counters.clone(),
                last_event: stored.last_event,
                orders: stored.orders.len() as u64,
                holds: stored.orders.values().filter(|order| order.status == Status::Held).count() as u64,
                waiting: 0,
                sent: stored.sent.clone(),
                received: stored.received.clone(),
                restocks: stored.restocks.clone(),
                ..Summary::default()
            };
            assert_eq!(recount.finish(&summary), []);
        }
    }
}

/// The requests that belong to this segment. A change of an order that `seen` lacks is left out.
fn commands_for(index: u8, requests: &[Request], seen: &Snapshot) -> Vec<Command> {
    let order = |user: u8, key: u8| {
        let user: UserId = user.to_string().parse().unwrap();
        let order = OrderRef { key: SECRET.order_key(&user, &key.to_string().parse().unwrap()), user };
        (SECRET.home_segment(&order.user, SEGMENTS) == index).then_some(order)
    };
    let change = |user, key, wish| {
        let seen = seen.orders.get(&order(user, key)?.key)?.clone();
        Some(Command::Change(Change { key: seen.key, seen: Some(seen), wish, pinned: None, turn: None }.into()))
    };
    let command = |request: Request| match request {
        Request::Buy { user, key, units } => order(user, key).map(|OrderRef { key, user }| {
            Command::Purchase(Purchase {
                key,
                user,
                units,
                reference: None,
                pass: None,
                is_for_staff: false,
                sharers: 1,
                granted_room: None,
            })
        }),
        Request::Amend { user, key, units, refund } => change(
            user,
            key,
            Wish::Amend(Amendment { units: Some(units), refund, by_admin: true, ..Amendment::default() }),
        ),
        Request::Confirm { user, key, revive } => {
            change(user, key, Wish::Confirm(Confirmation { revive, ..Confirmation::default() }))
        }
        Request::Cancel { user, key, refund } => change(user, key, Wish::Cancel { refund }),
        Request::WriteOff { user, key } => change(user, key, Wish::WriteOff),
        Request::Expire { user, key } => Some(Command::Expire(vec![order(user, key)?])),
        Request::Restock { key, variant, units } => {
            let (segment, key) = SECRET.restock(&key.to_string().parse().unwrap(), SEGMENTS);
            (segment == index).then_some(Command::Restock(Restock { key, variant, units, room: u64::MAX, turn: None }))
        }
    };
    requests.iter().cloned().filter_map(command).collect()
}

#[test]
fn gathered_units_are_credited_and_bought_in_one_commit() {
    let request = [Request::Buy { user: 1, key: 1, units: Units::of(0, 2) }];
    let home = SECRET.home_segment(&"1".parse().unwrap(), SEGMENTS);
    let (credit, purchase) =
        (Credit { from: home + 1, variant: 0, sent: 2 }, commands_for(home, &request, &Snapshot::default()));
    let outcomes = World::new(0, None, false).run_batch(home, &[credit], &purchase);
    assert!(matches!(outcomes[..], [Outcome::Created(_)]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_history_oversells_loses_a_unit_or_fools_a_proof(
        stock in 0..25_u64,
        limit in prop::option::of(1..8_u64),
        holds in any::<bool>(),
        steps in vec(step(), 0..80),
    ) {
        let mut world = World::new(stock, limit, holds);
        steps.iter().for_each(|step| world.take(step));
        world.check_at_rest();
    }
}
