//! Seeded random histories over several segments, checked against the promises.

use std::collections::HashMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const SEGMENTS: usize = 3;
const SECRET: Secret = Secret([7; 16]);

#[derive(Clone, Debug)]
enum Step {
    /// Commands for several segments, each segment's share as one batch.
    Batch(Vec<Request>),
    Give {
        from: u8,
        to: u8,
        units: u64,
    },
    /// Any credit ever issued, so also repeated and stale ones.
    Credit(prop::sample::Index),
    /// The next read of a proof in progress.
    Prove,
}

#[derive(Clone, Debug)]
enum Request {
    Buy { user: u8, key: u8, quantity: u64 },
}

fn request() -> impl Strategy<Value = Request> {
    (0..8_u8, 0..4_u8, 1..4_u64).prop_map(|(user, key, quantity)| Request::Buy { user, key, quantity })
}

fn step() -> impl Strategy<Value = Step> {
    let segment = 0..SEGMENTS as u8;
    prop_oneof![
        3 => vec(request(), 1..5).prop_map(Step::Batch),
        1 => (segment.clone(), segment, 1..6_u64).prop_map(|(from, to, units)| Step::Give { from, to, units }),
        1 => any::<prop::sample::Index>().prop_map(Step::Credit),
        4 => Just(Step::Prove),
    ]
}

/// Segments as Redis would store them: a batch sees only what it read, and changes only what it writes.
struct World {
    stock: u64,
    segments: Vec<Snapshot>,
    history: Vec<Vec<Event>>,
    credits: Vec<(u8, Credit)>,
    proof_reads: Vec<Counters>,
    /// The most that was free at any moment between the passes of the proof in progress.
    free_between_passes: u64,
    /// Every order as its buyer was last told of it.
    told: HashMap<OrderKey, Order>,
}

impl World {
    fn new(stock: u64, limit: Option<u64>) -> Self {
        let rules = Rules { limit_per_user: limit.and_then(UserLimit::new), ..Rules::default() };
        let segment = |index| Snapshot {
            rules: rules.clone(),
            counters: Counters::opening(stock, index, SEGMENTS),
            ..Snapshot::default()
        };
        Self {
            stock,
            segments: (0..SEGMENTS).map(segment).collect(),
            history: vec![Vec::new(); SEGMENTS],
            credits: Vec::new(),
            proof_reads: Vec::new(),
            free_between_passes: 0,
            told: HashMap::new(),
        }
    }

    fn hold(&mut self, index: u8, credits: &[Credit], commands: &[Command]) -> Vec<Outcome> {
        let stored = &mut self.segments[usize::from(index)];
        let mut reads = Reads::default();
        commands.iter().for_each(|command| reads.add(command, credits));
        let mut read = stored.clone();
        read.accounts.retain(|user, _| reads.users.contains(user));
        read.orders.retain(|key, _| reads.orders.contains(key));
        read.sent.retain(|to, _| reads.receivers.contains(to));
        read.received.retain(|from, _| reads.donors.contains(from));

        let Decision { outcomes, writes } = decide(read, credits, commands);
        stored.counters = writes.counters;
        stored.accounts.extend(writes.accounts);
        stored.orders.extend(writes.events.iter().map(|Event::Order(order)| (order.key, order.clone())));
        stored.sent.extend(writes.sent);
        stored.received.extend(writes.received);
        self.history[usize::from(index)].extend(writes.events);
        outcomes
    }

    fn take(&mut self, step: &Step) {
        match step {
            Step::Batch(requests) => {
                let routed: Vec<(u8, Command)> = requests.iter().map(route).collect();
                for index in 0..SEGMENTS as u8 {
                    let commands: Vec<_> = routed.iter().filter(|to| to.0 == index).map(|to| to.1.clone()).collect();
                    for (command, outcome) in commands.iter().zip(self.hold(index, &[], &commands)) {
                        self.check_outcome(command, outcome);
                    }
                }
            }
            &Step::Give { from, to, units } => {
                let [Outcome::Gave { sent }] = self.hold(from, &[], &[Command::Give { to, units }])[..] else {
                    panic!()
                };
                self.credits.push((to, Credit { from, sent }));
            }
            Step::Credit(which) if !self.credits.is_empty() => {
                let (to, credit) = *which.get(&self.credits);
                self.hold(to, &[credit], &[Command::Settle]);
            }
            Step::Credit(_) => {}
            Step::Prove => self.prove_further(),
        }
        if self.proof_reads.len() == SEGMENTS {
            self.free_between_passes = self.free_between_passes.max(self.free());
        }
    }

    fn check_outcome(&mut self, command: &Command, outcome: Outcome) {
        let Command::Purchase(purchase) = command else { return };
        let (earlier, owned) =
            (self.told.get(&purchase.key).cloned(), self.units_of(|order| order.user == purchase.user));
        let over_limit =
            self.segments[0].rules.limit_per_user.is_some_and(|limit| owned + purchase.quantity.get() > limit.get());
        match outcome {
            Outcome::Created(order) => {
                assert!(earlier.is_none(), "a key made a second order");
                assert!(!over_limit, "a user passed the limit");
                assert_eq!(order.quantity, purchase.quantity);
                self.told.insert(order.key, order);
            }
            Outcome::Replayed(order) => {
                assert_eq!((Some(&order), order.quantity), (earlier.as_ref(), purchase.quantity))
            }
            Outcome::Refused(Refusal::IdempotencyConflict { .. }) => {
                assert_ne!(earlier.unwrap().quantity, purchase.quantity)
            }
            Outcome::Refused(Refusal::LimitReached { .. }) => assert!(over_limit && earlier.is_none()),
            Outcome::Short => assert!(!over_limit && earlier.is_none()),
            other => panic!("a purchase ended in {other:?}"),
        }
    }

    fn prove_further(&mut self) {
        self.proof_reads.push(self.segments[self.proof_reads.len() % SEGMENTS].counters);
        if self.proof_reads.len() == 2 * SEGMENTS {
            let counts = Counts::from_passes(&self.proof_reads[..SEGMENTS], &self.proof_reads[SEGMENTS..]);
            assert!(counts.available >= self.free_between_passes, "a proof missed free units");
            assert_eq!(counts.available + counts.held + counts.sold, counts.total);
            (self.proof_reads, self.free_between_passes) = (Vec::new(), 0);
        }
    }

    fn units_of(&self, wanted: impl Fn(&Order) -> bool) -> u64 {
        self.told.values().filter(|order| wanted(order)).map(|order| order.quantity.get()).sum()
    }

    fn free(&self) -> u64 {
        self.stock.checked_sub(self.units_of(|_| true)).expect("oversold")
    }

    fn check_at_rest(&mut self) {
        for (to, credit) in self.credits.clone() {
            self.hold(to, &[credit], &[Command::Settle]);
        }
        let counters: Vec<Counters> = self.segments.iter().map(|segment| segment.counters).collect();
        assert_eq!(counters.iter().map(|counters| counters.available).sum::<u64>(), self.free());
        assert_eq!(Counts::from_passes(&counters, &counters).available, self.free());
        for (index, stored) in self.segments.iter().enumerate() {
            let mut recount = Recount::new(index as u8, Counters::opening(self.stock, index, SEGMENTS).stocked);
            self.history[index].iter().for_each(|event| recount.replay(event));
            recount.users().iter().for_each(|user| recount.check_account(user, stored.accounts.get(user)));
            let net = i128::from(stored.received.values().sum::<u64>()) - i128::from(stored.sent.values().sum::<u64>());
            assert_eq!(recount.finish(&stored.counters, stored.orders.len() as u64, net), []);
        }
    }
}

fn route(request: &Request) -> (u8, Command) {
    let Request::Buy { user, key, quantity } = request;
    let user: UserId = user.to_string().parse().unwrap();
    let key = SECRET.order_key(&user, &key.to_string().parse().unwrap());
    let home = SECRET.home_segment(&user, SEGMENTS);
    (home, Command::Purchase(Purchase { key, user, quantity: Quantity::clamped(*quantity), reference: None }))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_history_oversells_loses_a_unit_or_fools_a_proof(
        stock in 0..40_u64,
        limit in prop::option::of(1..8_u64),
        steps in vec(step(), 0..80),
    ) {
        let mut world = World::new(stock, limit);
        for step in &steps {
            world.take(step);
            world.free();
        }
        world.check_at_rest();
    }

    #[test]
    fn a_plan_covers_what_it_meets_and_passes_over_only_what_is_too_large(
        available in vec(0..12_u64, 6),
        demands in vec((0..6_u8, 1..15_u64), 0..10),
    ) {
        let demands: Vec<_> = demands.into_iter().map(|(segment, units)| Demand { segment, units }).collect();
        let plan = plan(&available, &demands);
        let mut left = available;
        // Donors give at the same time, so none can count on what it receives.
        for transfer in &plan.transfers {
            left[usize::from(transfer.from)] = left[usize::from(transfer.from)].checked_sub(transfer.units).unwrap();
        }
        plan.transfers.iter().for_each(|transfer| left[usize::from(transfer.to)] += transfer.units);
        for (demand, _) in demands.iter().zip(&plan.met).filter(|(_, met)| **met) {
            left[usize::from(demand.segment)] = left[usize::from(demand.segment)].checked_sub(demand.units).unwrap();
        }
        for (demand, _) in demands.iter().zip(&plan.met).filter(|(_, met)| !**met) {
            prop_assert!(demand.units > left.iter().sum());
        }
    }
}
