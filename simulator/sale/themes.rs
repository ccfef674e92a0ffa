//! The themes, which make the draws of a setting fit together.
//!
//! A race needs several things at once: a feature, people who use it, and a fault that hits its messages. Chances that
//! are drawn apart seldom meet. So most runs have a theme, and each part of the setting is drawn again until it suits
//! that theme. A theme scripts no request, and no order of messages.

use super::Product;
use super::cast::{Cast, Deed};
use super::extras::Extras;
use super::setting::Setting;
use crate::run::VARIATION;
use crate::storm::{Fault, Storm};
use crate::world::{Harm, Kind};

pub struct Theme {
    pub name: &'static str,
    /// Whether the product's segments must lie on several primaries.
    pub is_spread: bool,
    pub product: fn(&Product) -> bool,
    pub cast: fn(&Cast) -> bool,
    pub aim: &'static [Kind],
    pub storm: fn(&Storm) -> bool,
    /// One or two of these faults, which no other run has, are added to the storm.
    pub adds: &'static [Fault],
    pub extras: fn(&Extras) -> bool,
    /// Sets what is never drawn, such as a large crowd.
    pub stretch: fn(&mut Setting),
}

pub const PLAIN: Theme = Theme {
    name: "",
    is_spread: false,
    product: |_| true,
    cast: |_| true,
    aim: &[],
    storm: |_| true,
    adds: &[],
    extras: |_| true,
    stretch: |_| {},
};

const HEALABLE: &[Fault] =
    &[Fault::OldSnapshot, Fault::OldSnapshot, Fault::EmptyRedis, Fault::StalePromotion, Fault::LostMove];

/// The seeds take these places in turn: one for each of [`THEMES`], and two that the other themes share.
const PLACES: u64 = 28;

const THEMES: &[Theme] = &[
    Theme {
        name: "guesses",
        product: |product| product.batch > 1 && !product.has_line(),
        cast: |cast| cast.is_busy() && cast.newcomers > 0.0,
        aim: &[Kind::Guess],
        storm: |storm| storm.delays(Harm::CutOffRequest, 200..=2_800),
        ..PLAIN
    },
    Theme {
        name: "proofs",
        product: |product| !product.has_line(),
        cast: |cast| cast.is_busy() && cast.often(Deed::Cancel),
        aim: &[Kind::Read],
        storm: |storm| storm.has(Fault::Ambush),
        ..PLAIN
    },
    Theme {
        name: "transfers",
        is_spread: true,
        product: |product| !product.has_line() && product.rules.closes_at.is_none() && product.units() <= 12,
        cast: |cast| cast.is_busy() && cast.often(Deed::Cancel) && cast.newcomers == 1.0 && !cast.inspects,
        aim: &[Kind::Summary],
        storm: |storm| {
            let is_frequent = storm.ambush.chance > 0.5;
            storm.has(Fault::Promotion) && storm.delays(Harm::LateRequest, 200..=880) && is_frequent && storm.is_long()
        },
        ..PLAIN
    },
    Theme {
        name: "commits across a change of rules",
        product: |product| product.units() >= 12 && !product.has_line(),
        cast: |cast| cast.is_busy() && cast.changes_rules,
        aim: &[Kind::Commit],
        storm: |storm| storm.delays(Harm::LateRequest, 480..=880),
        ..PLAIN
    },
    Theme {
        name: "late changes of rules",
        product: |product| product.units() >= 12,
        cast: |cast| cast.is_busy() && cast.changes_rules,
        aim: &[Kind::SetRules],
        storm: |storm| storm.delays(Harm::CutOffRequest, 1_400..) && storm.is_long(),
        ..PLAIN
    },
    Theme {
        name: "starting over",
        cast: |cast| cast.starts_over,
        aim: &[Kind::Create],
        storm: |storm| storm.is_long() && (storm.has(Fault::Partition) || storm.delays(Harm::CutOffRequest, 2_800..)),
        ..PLAIN
    },
    Theme {
        name: "arrivals in a line",
        is_spread: true,
        product: |product| product.has_an_open_line() && product.pace() == Some(2) && product.units() >= 12,
        cast: |cast| cast.is_busy() && cast.newcomers == 1.0 && cast.priority == 0.15 && !cast.changes_rules,
        aim: &[Kind::Survey],
        storm: |storm| storm.delays(Harm::LateRequest, 200..=480) && storm.ambush.chance > 0.1 && storm.is_long(),
        ..PLAIN
    },
    Theme {
        name: "turns in a line",
        product: |product| product.has_an_open_line() && product.pace() == Some(2) && product.units() >= 12,
        cast: |cast| cast.is_busy() && cast.newcomers == 1.0 && cast.priority > 0.0,
        aim: &[Kind::LockAndRead],
        storm: |storm| storm.faults == [Fault::Pause] && storm.is_long(),
        ..PLAIN
    },
    Theme {
        name: "late payments in a line",
        product: |product| {
            let has_room = product.units() >= 100 && product.pace().is_none();
            product.has_an_open_line() && product.rules.hold_seconds == Some(1) && has_room
        },
        cast: |cast| cast.is_busy() && cast.often(Deed::Confirm) && cast.twins > 0.0 && cast.dawdling == 1.0,
        aim: &[Kind::Survey],
        storm: |storm| storm.faults == [Fault::Ambush] && storm.ambush.most_delay == 40 && storm.is_long(),
        ..PLAIN
    },
    Theme {
        name: "webhooks",
        cast: |cast| cast.has_webhooks,
        aim: &[Kind::SavePlace],
        storm: |storm| storm.delays(Harm::CutOffRequest, 880..) && storm.is_long(),
        ..PLAIN
    },
    Theme {
        name: "late acquires",
        product: |product| product.batch == 1 && product.units() >= 6,
        cast: |cast| cast.is_busy(),
        aim: &[Kind::LockAndRead, Kind::Commit],
        storm: |storm| storm.delays(Harm::CutOffRequest, 200..=1_400) && storm.ambush.chance > 0.1,
        ..PLAIN
    },
    Theme {
        name: "guesses across a change of rules",
        product: |product| product.batch > 1 && product.units() >= 12 && !product.has_line(),
        cast: |cast| cast.is_busy() && cast.changes_rules && cast.newcomers > 0.0,
        aim: &[Kind::Guess],
        storm: |storm| storm.ambush.most_delay >= 480,
        ..PLAIN
    },
    Theme {
        name: "holds that outlive their instance",
        product: |product| product.rules.hold_seconds.is_some(),
        cast: |cast| cast.calls_one_instance && cast.most_pause >= 500 && !cast.inspects,
        storm: |storm| storm.faults.is_empty(),
        ..PLAIN
    },
    Theme {
        name: "deleting while people buy",
        cast: |cast| cast.starts_over && cast.most_pause >= 250,
        aim: &[Kind::SwapRecord],
        storm: |storm| storm.delays(Harm::LateRequest, 200..=880) && storm.is_long(),
        ..PLAIN
    },
    Theme {
        name: "the catalog in a failover",
        is_spread: true,
        cast: |cast| cast.starts_over && cast.most_pause <= 250,
        aim: &[Kind::SwapRecord],
        storm: |storm| storm.has(Fault::Promotion) && storm.is_long(),
        ..PLAIN
    },
    Theme {
        name: "audits and backups",
        is_spread: true,
        product: |product| !product.has_line(),
        cast: |cast| cast.is_busy() && cast.often(Deed::Cancel) && cast.inspects,
        aim: &[Kind::Summary],
        storm: |storm| storm.delays(Harm::LateRequest, 200..=880),
        ..PLAIN
    },
    Theme {
        name: "the opening",
        product: |product| product.rules.opens_at.is_some(),
        cast: |cast| cast.is_busy() && cast.inspects,
        aim: &[Kind::Read, Kind::SetRules],
        storm: |storm| storm.has(Fault::Ambush) && storm.ambush.most_delay <= 880,
        ..PLAIN
    },
    Theme {
        name: "forgetting, with prompt witnesses",
        cast: |cast| cast.is_busy() && !cast.calls_one_instance,
        aim: &[Kind::Replay],
        storm: |storm| storm.leaves_witnesses_prompt() && storm.ambush.most_delay <= 480 && storm.is_long(),
        adds: HEALABLE,
        ..PLAIN
    },
    Theme {
        name: "forgetting, in a cluster that sells steadily",
        is_spread: true,
        product: |product| product.units() >= 100 && product.rules.closes_at.is_none(),
        cast: |cast| cast.is_busy() && cast.newcomers == 1.0 && !cast.calls_one_instance,
        storm: |storm| storm.faults.iter().all(|it| *it == Fault::Promotion) && storm.seconds == 7,
        adds: HEALABLE,
        ..PLAIN
    },
    Theme {
        name: "forgetting, of rules and deletions",
        cast: |cast| {
            cast.most_pause <= 500
                && (cast.starts_over || cast.changes_rules)
                && !cast.has_webhooks
                && !cast.calls_one_instance
        },
        storm: |storm| storm.faults.is_empty() && storm.is_long(),
        adds: &[Fault::OldSnapshot, Fault::EmptyRedis],
        ..PLAIN
    },
    Theme {
        name: "forgetting, with witnesses that are late or die",
        cast: Cast::is_busy,
        aim: &[Kind::Commit, Kind::Guess],
        storm: |storm| !storm.faults.is_empty() && storm.is_long(),
        adds: HEALABLE,
        ..PLAIN
    },
    Theme {
        name: "forgetting, beyond healing",
        product: |product| product.rules.closes_at.is_none(),
        cast: |cast| cast.is_busy() && !cast.calls_one_instance,
        storm: |storm| storm.faults.is_empty(),
        adds: &[Fault::LostKey, Fault::Blackout],
        ..PLAIN
    },
    Theme {
        name: "a line's last round",
        is_spread: true,
        product: |product| product.has_a_long_line() && product.rules.closes_at.is_some() && product.units() >= 12,
        cast: |cast| cast.is_busy() && cast.newcomers == 1.0 && !cast.changes_rules,
        aim: &[Kind::LockAndRead, Kind::Commit],
        storm: |storm| storm.delays(Harm::LateRequest, 200..=1_400) && storm.is_long(),
        ..PLAIN
    },
    Theme {
        name: "a line's rounds across a change of rules",
        is_spread: true,
        product: |product| product.has_an_open_line() && product.units() >= 12,
        cast: |cast| cast.is_busy() && cast.newcomers == 1.0 && cast.changes_rules,
        aim: &[Kind::LockAndRead, Kind::Commit],
        storm: |storm| storm.delays(Harm::LateRequest, 200..=1_400) && storm.is_long(),
        ..PLAIN
    },
    Theme {
        name: "a line whose buyers enter twice",
        product: |product| product.has_an_open_line() && product.rules.line.is_some_and(|it| it.entries_per_user > 1),
        cast: |cast| cast.is_busy() && cast.newcomers < 1.0 && cast.often(Deed::Cancel),
        aim: &[Kind::Survey],
        storm: |storm| storm.delays(Harm::LateRequest, 40..=480) && storm.is_long(),
        ..PLAIN
    },
    Theme {
        name: "a line that is full",
        product: |product| product.has_line() && !product.has_a_long_line() && product.segments > 1,
        cast: |cast| cast.is_busy() && cast.newcomers == 1.0 && cast.often(Deed::Cancel),
        aim: &[Kind::LockAndRead],
        storm: |storm| storm.delays(Harm::LateRequest, 200..=1_400) && storm.is_long(),
        ..PLAIN
    },
];

/// These take turns in the first place beyond [`THEMES`].
const THEMES_OF_EXTRAS: &[Theme] = &[
    Theme {
        name: "a pool",
        product: |product| product.has_variants() && !product.has_line(),
        cast: |cast| cast.is_busy() && cast.often(Deed::Cancel),
        aim: &[Kind::Read, Kind::Commit],
        extras: |extras| extras.has_a_pool && extras.writes_off,
        ..PLAIN
    },
    Theme {
        name: "a pool and a variant's rules in a line",
        product: |product| product.has_variants() && product.has_a_long_line(),
        cast: |cast| cast.is_busy() && cast.newcomers == 1.0,
        aim: &[Kind::LockAndRead, Kind::Survey],
        extras: |extras| extras.has_a_pool && (extras.closes_a_variant || extras.pauses_a_variant),
        ..PLAIN
    },
    Theme {
        name: "blocks",
        product: |product| product.rules.closes_at.is_none(),
        cast: |cast| cast.is_busy() && cast.newcomers == 0.0,
        storm: |storm| storm.faults.iter().all(|fault| *fault == Fault::Crash) && storm.is_long(),
        extras: |extras| extras.blocks,
        ..PLAIN
    },
    Theme {
        name: "forgetting, of blocks",
        cast: |cast| cast.is_busy() && !cast.calls_one_instance,
        storm: |storm| storm.faults.is_empty() && storm.is_long(),
        adds: HEALABLE,
        extras: |extras| extras.blocks,
        stretch: |Setting { cast, storm, .. }| {
            storm.faults.extend((cast.dawdling == 1.0).then_some(Fault::LostBlockKey))
        },
        ..PLAIN
    },
];

/// Races so narrow that they need a fault or a crowd of their own. These share the last place with the runs of no theme.
const NARROW_THEMES: &[Theme] = &[
    Theme {
        name: "a minority with the old catalog",
        is_spread: true,
        cast: |cast| cast.is_busy() && !cast.calls_one_instance,
        storm: |storm| storm.faults.is_empty() && storm.is_long(),
        adds: &[Fault::Minority],
        stretch: |setting| setting.cast.admin_delay = 700,
        ..PLAIN
    },
    Theme {
        name: "forgetting, in place under one instance",
        product: |product| !product.has_line() && product.units() >= 6,
        cast: |cast| cast.is_busy() && !cast.changes_rules && !cast.calls_one_instance && !cast.has_webhooks,
        storm: |storm| storm.faults.is_empty(),
        adds: &[Fault::Rollback],
        stretch: |setting| setting.storm.has_one_instance = true,
        ..PLAIN
    },
    Theme {
        name: "forgetting, of one commit",
        is_spread: true,
        product: |product| product.units() >= 100 && product.batch == 1 && !product.has_line(),
        cast: |cast| cast.is_busy() && !cast.changes_rules && !cast.restocks && !cast.calls_one_instance,
        aim: &[Kind::Commit],
        storm: |storm| storm.faults.is_empty() && storm.seconds == 7,
        adds: &[Fault::SuddenStalePromotion],
        stretch: |Setting { cast, storm, .. }| {
            (cast.crowd_delay, cast.impatience) = (4_000, 0.4);
            // The witness may then come after the others have sold on.
            storm.faults.extend((cast.dawdling == 1.0).then_some(Fault::Partition));
        },
        ..PLAIN
    },
    Theme {
        name: "forgetting, of the first commit",
        product: |product| product.units() >= 100 && product.segments == 1 && !product.has_line(),
        cast: |cast| cast.is_busy() && !cast.changes_rules && !cast.restocks && !cast.calls_one_instance,
        aim: &[Kind::Commit, Kind::Guess],
        storm: |storm| storm.faults.is_empty() && storm.seconds == 4,
        adds: &[Fault::SuddenFlush],
        stretch: |setting| (setting.cast.crowd_delay, setting.cast.shoppers) = (1_500, 2),
        ..PLAIN
    },
    Theme {
        name: "forgetting, after a failover has undone commits",
        is_spread: true,
        product: |product| product.units() >= 100 && product.rules.closes_at.is_none() && !product.has_line(),
        cast: |cast| cast.is_busy() && cast.newcomers == 1.0 && !cast.changes_rules && !cast.calls_one_instance,
        storm: |storm| storm.faults.is_empty() && storm.seconds == 7,
        adds: &[Fault::FlushAfterAPromotion],
        ..PLAIN
    },
    Theme {
        name: "forgetting, beside a newcomer that stalls",
        cast: |cast| cast.is_busy() && !cast.calls_one_instance,
        storm: |storm| storm.faults.is_empty() && storm.seconds == 4,
        adds: &[Fault::StalledNewcomer],
        ..PLAIN
    },
    Theme {
        name: "forgetting, before the product is created",
        is_spread: true,
        cast: |cast| cast.is_busy() && !cast.calls_one_instance,
        storm: |storm| storm.faults.is_empty() && storm.seconds == 2,
        adds: &[Fault::Blackout],
        stretch: |setting| setting.cast.admin_delay = 2_200,
        ..PLAIN
    },
    Theme {
        name: "forgetting, with a survivor that knows later rules",
        product: |product| product.rules.closes_at.is_none() && !product.has_line(),
        cast: |cast| cast.changes_rules && !cast.starts_over && !cast.calls_one_instance,
        storm: |storm| storm.faults.is_empty() && storm.seconds == 7,
        adds: &[Fault::LateSurvivor],
        ..PLAIN
    },
    Theme {
        name: "forgetting, of one segment's rules",
        is_spread: true,
        product: |product| !product.has_line(),
        cast: |cast| cast.changes_rules && !cast.starts_over && !cast.calls_one_instance,
        storm: |storm| storm.faults.is_empty() && storm.seconds == 2,
        adds: &[Fault::OldSnapshot],
        ..PLAIN
    },
    Theme {
        name: "forgetting, of a product that is new",
        cast: |cast| cast.most_pause <= 250 && !cast.calls_one_instance,
        aim: &[Kind::Create],
        storm: |storm| storm.faults.iter().all(|it| *it == Fault::Ambush) && storm.ambush.most_delay <= 880,
        adds: &[Fault::EmptyRedis, Fault::EmptyRedis, Fault::OldSnapshot],
        stretch: |setting| (setting.cast.admin_delay, setting.cast.crowd_delay) = (1_020, 1_600),
        ..PLAIN
    },
    Theme {
        name: "forgetting, of a creation that is under way",
        cast: |cast| cast.most_pause >= 250 && !cast.calls_one_instance && !cast.has_webhooks,
        aim: &[Kind::Create],
        storm: |storm| storm.faults == [Fault::Ambush] && storm.ambush.chance > 0.2 && storm.ambush.most_delay >= 480,
        adds: &[Fault::Rollback],
        stretch: |setting| {
            (setting.cast.admin_delay, setting.cast.shoppers, setting.storm.has_one_instance) = (300, 0, true);
        },
        ..PLAIN
    },
    Theme {
        name: "forgetting, of sinks",
        cast: |cast| cast.has_webhooks && cast.starts_over && cast.most_pause <= 250 && !cast.calls_one_instance,
        storm: |storm| storm.faults.is_empty() && storm.is_long(),
        adds: &[Fault::EmptyRedis],
        stretch: |Setting { cast, .. }| {
            if cast.shoppers == 5 {
                (cast.stops_its_sinks, cast.crowd_delay) = (true, 300);
            }
        },
        ..PLAIN
    },
    Theme {
        name: "a crowd at a line of three",
        product: |product| {
            product.has_line()
                && !product.has_a_long_line()
                && product.segments == 2
                && product.batch > 2
                && product.rules.closes_at.is_none()
        },
        cast: |cast| cast.is_busy() && cast.newcomers == 1.0 && cast.often(Deed::Cancel) && !cast.calls_one_instance,
        aim: &[Kind::LockAndRead],
        storm: |storm| {
            storm.faults == [Fault::Ambush] && storm.delays(Harm::LateRequest, 200..=480) && storm.ambush.chance < 0.2
        },
        stretch: |setting| {
            (setting.cast.shoppers, setting.cast.most_pause, setting.cast.dawdling) = (12, 50, 0.0);
            setting.cast.deeds = vec![Deed::Buy, Deed::Cancel];
        },
        ..PLAIN
    },
    Theme {
        name: "entries that change lanes",
        product: |product| {
            let is_slow = product.has_an_open_line() && product.pace() == Some(2);
            let is_slow = is_slow && product.rules.line.is_some_and(|line| line.entries_per_user == 1);
            is_slow && product.units() >= 100 && product.segments == 1
        },
        cast: |cast| cast.is_busy() && !cast.changes_rules && !cast.calls_one_instance,
        aim: &[Kind::Survey],
        storm: |storm| {
            let is_frequent = storm.delays(Harm::LateRequest, 200..=200) && storm.ambush.chance > 0.2;
            storm.faults == [Fault::Ambush] && is_frequent && storm.seconds == 7
        },
        stretch: |Setting { cast, product, .. }| {
            (cast.shoppers, cast.has_a_regular, product.rules.limit) = (0, true, Some(50));
        },
        ..PLAIN
    },
    Theme {
        name: "a line at rest",
        product: |product| product.has_an_open_line() && product.units() <= 3 && product.rules.hold_seconds.is_none(),
        cast: |cast| cast.is_busy() && !cast.calls_one_instance && !cast.has_webhooks,
        storm: |storm| storm.faults.is_empty() && storm.seconds == 2,
        stretch: |setting| (setting.cast.lets_the_line_rest, setting.storm.has_one_instance) = (true, true),
        ..PLAIN
    },
    Theme {
        name: "a blocked user at a new instance",
        product: |product| product.units() >= 100 && product.rules.closes_at.is_none() && !product.has_line(),
        cast: |cast| cast.most_pause == 100 && cast.is_busy() && cast.newcomers == 0.0 && !cast.changes_rules,
        storm: |storm| storm.faults == [Fault::Crash] && storm.seconds == 7,
        extras: |extras| extras.blocks,
        stretch: |setting| {
            (setting.cast.deeds, setting.cast.most_pause, setting.cast.idle_bots) = (vec![Deed::Buy], 50, 8);
            (setting.product.stock, setting.product.rules.limit) = ([(String::new(), 1_000)].into(), None);
        },
        ..PLAIN
    },
];

pub fn of(seed: u64) -> Option<&'static Theme> {
    let (turn, place) = ((seed % VARIATION / 4 / PLACES) as usize, (seed % VARIATION / 4 % PLACES) as usize);
    match place.checked_sub(THEMES.len()) {
        None => Some(&THEMES[place]),
        Some(0) => Some(&THEMES_OF_EXTRAS[turn % THEMES_OF_EXTRAS.len()]),
        Some(_) => (turn % 2 == 1).then(|| &NARROW_THEMES[turn / 2 % NARROW_THEMES.len()]),
    }
}
