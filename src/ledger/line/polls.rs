//! When a waiting buyer should next ask, so that a million of them stay cheap and none misses their turn.

use crate::ledger::{Rules, Timestamp};

/// Where nobody's place is known, a whole line asks at most this often.
const POLLS_A_SECOND: u64 = 5_000;
/// A buyer waits a second more for each this many ahead. A line of a million then asks about 4,000 times a second.
const AHEAD_FOR_A_SECOND: u64 = 500;
/// Nobody asks more often than this for a distant draw, however short the holds are.
const SHORTEST_BEFORE_THE_DRAW: u64 = 30;
const LONGEST: u64 = 300;

/// How far an entry has to go.
#[derive(Clone, Copy, Debug)]
pub struct Prospect {
    pub ahead: u64,
    /// By how fast those ahead of it have lately become fewer. `None` too if the stock cannot reach it.
    pub seconds: Option<u64>,
}

/// `chance` is random, and spreads the crowd that would otherwise ask all at once after the draw.
pub fn seconds_between_polls(
    rules: &Rules,
    now: Timestamp,
    waiting: u64,
    prospect: Option<Prospect>,
    chance: u64,
) -> u64 {
    let (for_all, draw) = (waiting / POLLS_A_SECOND, rules.opens_at.filter(|opens| now < *opens));
    let half_a_hold = rules.hold_seconds.map_or(LONGEST, |hold| hold.get() / 2);
    let seconds = match (draw, prospect) {
        (Some(opens), _) => {
            let until_the_draw = opens.0.abs_diff(now.0).div_ceil(1_000);
            // Staff can bring the opening forward, and a winner should then still see their hold.
            let longest = half_a_hold.max(SHORTEST_BEFORE_THE_DRAW).max(for_all);
            (until_the_draw + (chance % (for_all + 1)).min(half_a_hold)).min(longest)
        }
        (None, Some(Prospect { ahead, seconds })) => {
            (1 + ahead / AHEAD_FOR_A_SECOND).min(seconds.map_or(LONGEST, |wait| wait / 2)).min(half_a_hold)
        }
        (None, None) => (1 + chance % (for_all + 1)).min(half_a_hold),
    };
    seconds.clamp(1, LONGEST)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::HoldSeconds;

    const MILLION: u64 = 1_000_000;

    fn polls_a_second(rules: &Rules, prospect: fn(u64) -> Option<Prospect>) -> f64 {
        (0..MILLION).map(|at| 1.0 / seconds_between_polls(rules, Timestamp(0), MILLION, prospect(at), at) as f64).sum()
    }

    #[test]
    fn a_line_of_a_million_asks_a_few_thousand_times_a_second() {
        let before = Rules { opens_at: Some(Timestamp(3_600_000)), ..Rules::default() };
        assert!(polls_a_second(&before, |_| None) < 5_001.0);
        assert!(polls_a_second(&Rules::default(), |ahead| Some(Prospect { ahead, seconds: None })) < 7_000.0);
    }

    #[test]
    fn a_buyer_asks_again_at_the_draw_and_well_before_their_hold_could_end() {
        let rules = Rules { opens_at: Some(Timestamp(4_200)), hold_seconds: HoldSeconds::new(60), ..Rules::default() };
        let after = |now, prospect| seconds_between_polls(&rules, Timestamp(now), 100, prospect, 7);
        let far_back = |seconds| Some(Prospect { ahead: MILLION, seconds });
        assert_eq!([after(0, None), after(5_000, far_back(None)), after(5_000, far_back(Some(8)))], [5, 30, 4]);
    }
}
