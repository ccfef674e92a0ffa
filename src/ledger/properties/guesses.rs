//! A guess that commits must have decided as the lock's holder would.

use super::*;

/// What `guess.lua` checks.
fn holds_on(conditions: &Conditions, stored: &Snapshot) -> bool {
    conditions.accounts.iter().all(|(user, account)| stored.accounts.get(user) == account.as_ref())
        && conditions.orders.iter().all(|(key, order)| stored.orders.get(key) == order.as_ref())
        && conditions.least_available.iter().all(|(variant, least)| stored.counters[&variant].available >= least)
        && conditions.times.contains(&stored.now)
}

/// Whether the guess held. If so, it must be what the lock's holder would have decided.
fn check_guess(assumed: Snapshot, stored: &Snapshot, commands: &[Command]) -> bool {
    let now = assumed.now;
    let guessed = guess(assumed, Timestamp(i64::MAX), commands.iter());
    let Some(Guess { decision, .. }) = guessed.filter(|guess| holds_on(&guess.conditions, stored)) else {
        return false;
    };
    // "Short" claims nothing: it only sends its buyer to look for stock.
    if decision.outcomes.iter().any(|outcome| matches!(outcome, Outcome::Short(_))) {
        return false;
    }
    let statuses = |decision: &Decision| -> Vec<_> {
        decision.writes.events.iter().map(|Event { order, .. }| (order.key, order.status)).collect()
    };
    assert_eq!(statuses(&decision), statuses(&decide(stored.clone(), [], commands).unwrap()));
    let locked = decide(Snapshot { now, ..stored.clone() }, [], commands).unwrap();
    let accounts = |writes: &Writes| -> Vec<_> {
        writes.accounts.iter().map(|(user, account)| (user.clone(), account.newest, account.units.clone())).collect()
    };
    assert_eq!((&decision.outcomes, &decision.writes.events), (&locked.outcomes, &locked.writes.events));
    assert_eq!(accounts(&decision.writes), accounts(&locked.writes));
    true
}

#[test]
fn a_guess_whose_conditions_hold_decides_as_the_lock_would() {
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..Default::default() };
    let held = std::cell::Cell::new(0);
    let histories = (0..40_u64, any::<bool>(), vec(step(), 0..30), vec(step(), 0..6), vec(request(), 1..6));
    let check = |(stock, holds, before, meanwhile, requests): (_, _, Vec<_>, Vec<_>, Vec<_>)| {
        let mut world = World::new(stock, Some(4), holds);
        before.iter().for_each(|step| world.take(step));
        let earlier = world.segments.clone();
        meanwhile.iter().for_each(|step| world.take(step));
        for (index, (read, stored)) in (0..).zip(earlier.into_iter().zip(&world.segments)) {
            let commands = commands_for(index, &requests, &read);
            let likely = likely_snapshot(&read.rules, read.now, commands.iter(), |key| read.orders.get(&key).cloned());
            for assumed in likely.into_iter().chain([read]).filter(|_| !commands.is_empty()) {
                held.set(held.get() + u32::from(check_guess(assumed, stored, &commands)));
            }
        }
        Ok(())
    };
    proptest::test_runner::TestRunner::new(ProptestConfig { cases: 1_000, ..config }).run(&histories, check).unwrap();
    assert!(held.get() > 500, "only {} guesses held", held.get());
}
