//! Who is served next, from the heads of every segment's lanes.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::ledger::{
    Counters, Entry, FIRST_POOL, Lane, Levels, OrderKey, Rules, SegmentIndex, Snapshot, Timestamp, Units, UserId,
    UserLimit, VariantIndex, is_false,
};

/// The most entries that one round serves.
const LARGEST_ROUND: u64 = 1_000;
/// Under `per_second`, a second's entries are served in this many rounds.
const ROUNDS_A_SECOND: u64 = 5;

/// A decision to serve these entries. It is part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    pub winners: Vec<Winner>,
    /// The ms after its last winner in which no round may begin.
    pub rest: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Winner {
    pub segment: SegmentIndex,
    pub key: OrderKey,
    pub user: UserId,
    pub variant: VariantIndex,
    pub quantity: u64,
    /// Its user is blocked, so its turn cancels it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_blocked: bool,
}

/// The first entries of one lane of one segment.
#[derive(Debug)]
pub struct LaneHead {
    pub segment: SegmentIndex,
    pub lane: Lane,
    pub entries: Vec<Entry>,
    /// More may stand behind those.
    pub is_cut: bool,
}

/// Every segment's rules and counters.
#[derive(Debug)]
pub struct Standing(pub Vec<Snapshot>);

/// The stock, and then the head of each lane that may fit that stock.
#[derive(Debug)]
pub struct Survey {
    pub standing: Standing,
    pub heads: Vec<LaneHead>,
}

impl Standing {
    pub fn rules(&self) -> &Rules {
        self.0.iter().map(|segment| &segment.rules).max_by_key(|rules| rules.version).expect("there is a segment")
    }

    /// Whether every segment has the same rules, so that no change is on its way to some.
    pub fn is_settled(&self) -> bool {
        self.0.iter().all(|segment| segment.rules.version == self.0[0].rules.version)
    }

    /// How long until the next round may begin, in ms. `None` unless every segment would serve.
    pub fn wait(&self) -> Option<u64> {
        let wait = |Snapshot { rules, now, resting_until, .. }: &Snapshot| {
            // A rest is at most a second. A longer one means that the clock was set back.
            let rest = u64::try_from(resting_until.0 - now.0).ok().filter(|rest| *rest <= 1_001).unwrap_or(0);
            rules.lets_a_round_begin(*now).then_some(rest)
        };
        self.0.iter().map(wait).try_fold(0, |longest, rest| Some(rest?.max(longest))).filter(|_| self.is_settled())
    }

    /// For each variant that is on sale, the largest entry that could be served.
    pub fn servable(&self) -> Units {
        self.suppliable()
            .iter()
            .map(|(variant, most)| (variant, most.min(self.rules().largest_entry(variant))))
            .collect()
    }

    /// The earliest of the segments' clocks.
    pub fn now(&self) -> Timestamp {
        self.0.iter().map(|segment| segment.now).min().unwrap_or_default()
    }

    /// How many of each variant that is on sale the free units would supply.
    fn suppliable(&self) -> Units {
        let (free, rules) = (self.free(), self.rules());
        let on_sale = rules.variants.indexes().filter(|variant| self.is_on_sale(*variant));
        on_sale.map(|variant| (variant, rules.variants.most_from(variant, |stock| free.get(stock)))).collect()
    }

    fn is_on_sale(&self, variant: VariantIndex) -> bool {
        self.0.iter().all(|segment| segment.rules.variant_refusal(variant, segment.now).is_none())
    }

    /// How many entries to read of each of this many lanes, so that one round nearly always has enough.
    pub fn worth_reading(&self, lanes: usize, extra_depth: u64) -> u64 {
        let (round, most_free) = (self.pace().0, self.suppliable().iter().map(|(_, free)| free).max().unwrap_or(0));
        1 + most_free.min(round).min(2 * round / lanes.max(1) as u64 + 4 + extra_depth)
    }

    /// The most entries in a round, and the ms from its last to the next round's first.
    fn pace(&self) -> (u64, i64) {
        let Some(pace) = self.rules().line.as_ref().and_then(|line| line.settings.per_second) else {
            return (LARGEST_ROUND, 0);
        };
        let round = pace.get().div_ceil(ROUNDS_A_SECOND).min(LARGEST_ROUND);
        (round, 1_000_u64.div_ceil(pace.get() / round).cast_signed())
    }

    /// By stock, and with the units between segments.
    fn free(&self) -> Units {
        self.by_stock(|levels| levels.available)
    }

    /// By stock, all that the line may yet give out: the free units, and the held ones that can come back.
    pub fn unsold(&self) -> Units {
        self.by_stock(|levels| levels.available + levels.held)
    }

    fn by_stock(&self, units: fn(Levels) -> u64) -> Units {
        let of_stock = |stock: VariantIndex| {
            let counters: Vec<Counters> = self.0.iter().filter_map(|it| it.counters.get(&stock).copied()).collect();
            (stock, units(Levels::from_passes(&counters, &counters)))
        };
        self.rules().stock_indexes().map(of_stock).collect()
    }
}

impl Rules {
    /// The most units of a variant that the limits leave to a user who has none.
    pub fn largest_entry(&self, variant: VariantIndex) -> u64 {
        let own_limit = self.variants.at(variant).and_then(|variant| variant.limit_per_user);
        [self.product_limit_for(variant), own_limit].into_iter().flatten().map(UserLimit::get).min().unwrap_or(u64::MAX)
    }

    pub fn product_limit_for(&self, variant: VariantIndex) -> Option<UserLimit> {
        self.limit_per_user.filter(|_| !self.variants.is_staff_only(variant))
    }
}

impl Survey {
    /// The entries to serve, given a survey that ended before this one began. Nobody else may have
    /// taken units since that one began.
    ///
    /// Segments cannot be read at one instant, so it goes only as far as both surveys agree. The free
    /// units between the two were at least the earlier count, and at most this one. And whoever was
    /// acknowledged before an entry of the earlier survey came, is in this one.
    pub fn round(&self, earlier: &Self, is_blocked: impl Fn(&UserId) -> bool) -> Round {
        let seen: HashSet<_> = earlier.heads.iter().flat_map(|head| &head.entries).map(|entry| entry.key).collect();
        let (surely_free, maybe_free) = (earlier.standing.free(), self.standing.free());
        let (rules, (most_winners, rest)) = (self.standing.rules(), self.standing.pace());
        let (mut winners, mut taken) = (Vec::new(), Units::default());
        let mut taken_by: HashMap<&UserId, Units> = HashMap::new();
        for (entry, segment, has_unread_behind) in self.in_order() {
            let Lane { variant, quantity, owned, owned_of_variant } = entry.lane;
            let demand = rules.variants.demand(&Units::of(variant, quantity));
            let fits = |free: &Units, taken: &Units| {
                let is_counted = |stock| !planted!("line-counts-a-pool-for-each-variant") || stock < FIRST_POOL;
                demand
                    .iter()
                    .all(|(stock, units)| u64::from(is_counted(stock)) * taken.get(stock) + units <= free.get(stock))
            };
            let won = taken_by.entry(&entry.user).or_default();
            let (owned, owned_of_variant) =
                (owned + won.total() - rules.variants.staff_units(won), owned_of_variant + won.get(variant));
            if fits(&maybe_free, &taken) && (Lane { owned, owned_of_variant, ..entry.lane }).fits_the_limits(rules) {
                let was_seen = seen.contains(&entry.key) || planted!("line-entry-behind-the-scan");
                if !fits(&surely_free, &taken) || !was_seen || winners.len() as u64 == most_winners {
                    break;
                }
                let (key, user) = (entry.key, entry.user.clone());
                let is_blocked = is_blocked(&user) && !planted!("blocked-entry-is-served");
                if !is_blocked {
                    taken.extend(demand.iter().filter(|_| !planted!("line-forgets-a-winners-units")));
                    won.extend([(variant, quantity)]);
                }
                winners.push(Winner { segment, key, user, variant, quantity, is_blocked });
            }
            if has_unread_behind && fits(&maybe_free, &taken) && entry.lane.fits_the_limits(rules) {
                break;
            }
        }
        Round { winners, rest }
    }

    /// Where one lane among thousands has most of the entries, its unread part would keep every round small. So the
    /// next survey reads deeper if this round ended there, and otherwise less deep.
    pub fn next_extra_depth(&self, round: &Round, extra_depth: u64) -> u64 {
        let (last_winner, most) = (round.winners.last().map(|winner| winner.key), self.standing.pace().0);
        let ends_it = |head: &LaneHead| head.is_cut && head.entries.last().map(|entry| entry.key) == last_winner;
        if (round.winners.len() as u64) < most / 2 && self.heads.iter().any(ends_it) {
            (4 * extra_depth + 16).min(most)
        } else {
            extra_depth - extra_depth.div_ceil(8)
        }
    }

    /// Each with its segment, and whether it is the last that was read of a lane that may have more.
    fn in_order(&self) -> Vec<(&Entry, SegmentIndex, bool)> {
        let mut all = Vec::new();
        for LaneHead { segment, entries, is_cut, .. } in &self.heads {
            let numbered = entries.iter().zip(1..);
            all.extend(numbered.map(|(entry, count)| (entry, *segment, *is_cut && count == entries.len())));
        }
        all.sort_unstable();
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::Rank;

    /// Each lane is a quantity, its entries, and whether it is cut. An entry is its rank, whose tens are its user.
    fn survey(free: u64, lanes: &[(u64, &[u8], bool)]) -> Survey {
        let head = |&(quantity, ranks, is_cut): &(u64, &[u8], bool)| {
            let lane = Lane { variant: 0, quantity, owned: 0, owned_of_variant: 0 };
            let entry = |&rank: &u8| {
                let user = (rank / 10).to_string().parse().unwrap();
                Entry { rank: Rank(rank.into()), key: OrderKey([rank; 13]), user, lane }
            };
            LaneHead { segment: 0, lane, entries: ranks.iter().map(entry).collect(), is_cut }
        };
        let counters = [(0, Counters { stocked: free, ..Counters::default() })].into();
        let rules = Rules { limit_per_user: UserLimit::new(3), ..Rules::default() };
        let standing = Standing(vec![Snapshot { rules, counters, ..Snapshot::default() }]);
        Survey { standing, heads: lanes.iter().map(head).collect() }
    }

    fn winners(earlier: &Survey, later: &Survey) -> Vec<u8> {
        later.round(earlier, |_| false).winners.iter().map(|winner| winner.key.0[0]).collect()
    }

    #[test]
    fn an_entry_that_does_not_fit_the_stock_or_its_users_limit_is_passed_over() {
        let both = survey(5, &[(3, &[10, 30], true), (1, &[11, 20, 40, 50], false)]);
        assert_eq!(winners(&both, &both), [10, 20, 40]);
    }

    #[test]
    fn serving_stops_where_the_surveys_cannot_tell_who_is_next() {
        let cut = survey(9, &[(1, &[10], true), (1, &[20], false)]);
        assert_eq!(winners(&cut, &cut), [10]);
        let came_behind_the_scan = survey(9, &[(1, &[10, 20], false), (1, &[30], false)]);
        assert_eq!(winners(&survey(9, &[(1, &[10], false), (1, &[30], false)]), &came_behind_the_scan), [10]);
        let lanes: &[(u64, &[u8], bool)] = &[(2, &[10], false), (1, &[20], false)];
        assert!(winners(&survey(1, lanes), &survey(2, lanes)).is_empty());
    }
}
