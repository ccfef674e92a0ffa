//! Who is served next, from the heads of every segment's lanes.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::ledger::{Counters, Entry, Lane, Levels, Rank, Rules, SegmentIndex, Snapshot, Units, UserId, VariantIndex};

/// The most entries that one round serves.
const LARGEST_ROUND: u64 = 1_000;
/// Under `per_second`, a second's entries are served in this many rounds.
const ROUNDS_A_SECOND: u64 = 5;
/// No round begins this near the close, in ms, since the close could cut it short.
const LAST_CALL: i64 = 50;

/// The first entries of one lane of one segment.
#[derive(Debug)]
pub struct LaneHead {
    pub lane: Lane,
    pub size: u64,
    pub entries: Vec<Entry>,
    /// If asked for: the position and rank of some of the rest, ever further apart.
    pub samples: Vec<(u64, Rank)>,
}

/// Each segment's counters and lanes, which were read together.
#[derive(Debug)]
pub struct Survey(pub Vec<(Snapshot, Vec<LaneHead>)>);

impl Survey {
    pub fn rules(&self) -> &Rules {
        self.segments().map(|segment| &segment.rules).max_by_key(|rules| rules.version).expect("there is a segment")
    }

    pub fn segments(&self) -> impl Iterator<Item = &Snapshot> {
        self.0.iter().map(|(segment, _)| segment)
    }

    pub fn heads(&self) -> impl Iterator<Item = &LaneHead> {
        self.0.iter().flat_map(|(_, heads)| heads)
    }

    /// Whether every segment has the same rules, so that no change is on its way to some.
    pub fn is_settled(&self) -> bool {
        self.segments().all(|segment| segment.rules.version == self.0[0].0.rules.version)
    }

    /// Whether some entry could have the units that are free.
    pub fn has_work(&self) -> bool {
        !self.fitting_lanes().is_empty()
    }

    /// How long until the next round may begin, in ms. `None` unless every segment would serve.
    pub fn wait(&self) -> Option<u64> {
        let wait = |Snapshot { rules, now, resting_until, .. }: &Snapshot| {
            let is_open = [0, LAST_CALL].iter().all(|ahead| rules.refusal(now.plus_millis(*ahead), false).is_none());
            // A rest is at most a second. A longer one means that the clock was set back.
            let rest = u64::try_from(resting_until.0 - now.0).ok().filter(|rest| *rest <= 1_001).unwrap_or(0);
            rules.line.as_ref().filter(|line| is_open && !line.awaits_its_draw() && !line.closed).map(|_| rest)
        };
        self.segments().map(wait).try_fold(0, |longest, rest| Some(rest?.max(longest))).filter(|_| self.is_settled())
    }

    /// The most entries in a round, and the ms from its last to the next round's first.
    pub fn pace(&self) -> (u64, i64) {
        let Some(pace) = self.rules().line.as_ref().and_then(|line| line.settings.per_second) else {
            return (LARGEST_ROUND, 0);
        };
        let round = pace.get().div_ceil(ROUNDS_A_SECOND).min(LARGEST_ROUND);
        (round, 1_000_u64.div_ceil(pace.get() / round).cast_signed())
    }

    /// How many entries of each lane to read from each segment, so that one round nearly always has enough.
    pub fn worth_reading(&self) -> BTreeMap<Lane, u64> {
        let (lanes, round) = (self.fitting_lanes(), self.pace().0);
        let even_share = round / lanes.len().max(1) as u64;
        let count = |(lane, free): (Lane, u64)| (lane, 1 + (free / lane.quantity).min(round).min(2 * even_share + 8));
        lanes.into_iter().map(count).collect()
    }

    /// The entries to serve, given a survey that ended before this one began. Nobody else may have
    /// taken units since that one began.
    ///
    /// Segments cannot be read at one instant, so it goes only as far as both surveys agree. The free
    /// units between the two were at least the earlier count, and at most this one. And whoever was
    /// acknowledged before an entry of the earlier survey came, is in this one.
    pub fn winners(&self, earlier: &Self) -> Vec<(SegmentIndex, &Entry)> {
        let seen: HashSet<_> = earlier.heads().flat_map(|head| &head.entries).map(|entry| entry.key).collect();
        let (surely_free, maybe_free, rules) = (earlier.free(), self.free(), self.rules());
        let (mut winners, mut taken) = (Vec::new(), Units::default());
        let mut taken_by: HashMap<&UserId, Units> = HashMap::new();
        for (entry, segment, has_unread_behind) in self.in_order() {
            let Lane { variant, quantity, owned, owned_of_variant } = entry.lane;
            let fits = |free: &Units, taken: &Units| taken.get(variant) + quantity <= free.get(variant);
            let won = taken_by.entry(&entry.user).or_default();
            let (owned, owned_of_variant) = (owned + won.total(), owned_of_variant + won.get(variant));
            if fits(&maybe_free, &taken) && (Lane { owned, owned_of_variant, ..entry.lane }).fits_the_limits(rules) {
                let was_seen = seen.contains(&entry.key) || planted!("line-entry-behind-the-scan");
                if !fits(&surely_free, &taken) || !was_seen || winners.len() as u64 == self.pace().0 {
                    break;
                }
                taken.extend([(variant, if planted!("line-forgets-a-winners-units") { 0 } else { quantity })]);
                won.extend([(variant, quantity)]);
                winners.push((segment, entry));
            }
            if has_unread_behind && fits(&maybe_free, &taken) && entry.lane.fits_the_limits(rules) {
                break;
            }
        }
        winners
    }

    /// About how many entries stand before this rank. It is exact as far as the heads reach.
    pub fn ahead_of(&self, rank: Rank) -> u64 {
        let in_lane = |LaneHead { entries, samples, size, .. }: &LaneHead| {
            let in_head = entries.partition_point(|entry| entry.rank < rank);
            let Some(last) = entries.last().filter(|_| in_head == entries.len()) else { return in_head as u64 };
            let next = samples.partition_point(|(_, own)| *own < rank);
            let Some(&(high, above)) = samples.get(next) else { return *size };
            let (low, below) = next.checked_sub(1).map_or((in_head as u64 - 1, last.rank), |before| samples[before]);
            low + 1 + (u128::from(high - low - 1) * (rank.0 - below.0) / (above.0 - below.0)) as u64
        };
        self.heads().map(in_lane).sum()
    }

    /// Each with its segment, and whether it is the last that was read of a lane that has more.
    fn in_order(&self) -> Vec<(&Entry, SegmentIndex, bool)> {
        let mut all = Vec::new();
        for (segment, (_, heads)) in (0..=SegmentIndex::MAX).zip(&self.0) {
            for LaneHead { size, entries, .. } in heads {
                let is_cut_at = |count: usize| count == entries.len() && (count as u64) < *size;
                all.extend(entries.iter().zip(1..).map(|(entry, count)| (entry, segment, is_cut_at(count))));
            }
        }
        all.sort_unstable();
        all
    }

    /// Once for each segment that has the lane, with the free units of its variant.
    fn fitting_lanes(&self) -> Vec<(Lane, u64)> {
        let (free, rules) = (self.free(), self.rules());
        let lanes = self.heads().map(|head| (head.lane, free.get(head.lane.variant)));
        lanes.filter(|(lane, free)| lane.quantity <= *free && lane.fits_the_limits(rules)).collect()
    }

    /// Units between segments included.
    fn free(&self) -> Units {
        let free = |variant: VariantIndex| {
            let counters: Vec<Counters> = self.segments().filter_map(|it| it.counters.get(&variant).copied()).collect();
            (variant, Levels::from_passes(&counters, &counters).available)
        };
        self.rules().variants.indexes().map(free).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{OrderKey, UserLimit};

    /// One segment for each lane. An entry is its rank, whose tens are its user; a lane may have `unread` more.
    fn survey(free: u64, lanes: &[(u64, &[u8], u64)]) -> Survey {
        let segment = |(index, &(quantity, ranks, unread)): (usize, &(u64, &[u8], u64))| {
            let lane = Lane { variant: 0, quantity, owned: 0, owned_of_variant: 0 };
            let entry = |&rank: &u8| {
                let user = (rank / 10).to_string().parse().unwrap();
                Entry { rank: Rank(rank.into()), key: OrderKey([rank; 13]), user, lane }
            };
            let (entries, size) = (ranks.iter().map(entry).collect(), ranks.len() as u64 + unread);
            let counters = [(0, Counters { stocked: if index == 0 { free } else { 0 }, ..Counters::default() })].into();
            let rules = Rules { limit_per_user: UserLimit::new(3), ..Rules::default() };
            (
                Snapshot { rules, counters, ..Snapshot::default() },
                vec![LaneHead { lane, size, entries, samples: vec![] }],
            )
        };
        Survey(lanes.iter().enumerate().map(segment).collect())
    }

    fn winners(earlier: &Survey, later: &Survey) -> Vec<u128> {
        later.winners(earlier).into_iter().map(|(_, entry)| entry.rank.0).collect()
    }

    #[test]
    fn an_entry_that_does_not_fit_the_stock_or_its_users_limit_is_passed_over() {
        let both = survey(5, &[(3, &[10, 30], 9), (1, &[11, 20, 40, 50], 0)]);
        assert_eq!(winners(&both, &both), [10, 20, 40]);
    }

    #[test]
    fn serving_stops_where_the_surveys_cannot_tell_who_is_next() {
        let cut = survey(9, &[(1, &[10], 1), (1, &[20], 0)]);
        assert_eq!(winners(&cut, &cut), [10]);
        let came_behind_the_scan = survey(9, &[(1, &[10, 20], 0), (1, &[30], 0)]);
        assert_eq!(winners(&survey(9, &[(1, &[10], 0), (1, &[30], 0)]), &came_behind_the_scan), [10]);
        let lanes: &[(u64, &[u8], u64)] = &[(2, &[10], 0), (1, &[20], 0)];
        assert!(winners(&survey(1, lanes), &survey(2, lanes)).is_empty());
    }

    #[test]
    fn a_place_is_exact_in_the_heads_and_estimated_between_samples() {
        let mut line = survey(0, &[(1, &[10, 20], 98), (2, &[15], 0)]);
        line.0[0].1[0].samples = vec![(50, Rank(510)), (99, Rank(1_000))];
        assert_eq!([5, 15, 20, 260, 510, 2_000].map(|rank| line.ahead_of(Rank(rank))), [0, 1, 2, 26, 51, 101]);
    }
}
