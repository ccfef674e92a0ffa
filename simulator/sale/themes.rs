//! The themes, which make the draws of a setting fit together.
//!
//! A race needs several things at once: a feature, people who use it, and a fault that hits its messages. Chances that
//! are drawn apart seldom meet. So most runs have a theme, and each part of the setting is drawn again until it suits
//! that theme. A theme scripts no request, and no order of messages.

mod narrow;

use super::Product;
use super::cast::{Cast, Deed};
use super::extras::Extras;
use super::setting::Setting;
use crate::run::VARIATION;
use crate::storm::{Fault, Storm};
use crate::world::{Harm, Kind};
use narrow::NARROW_THEMES;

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

pub fn of(seed: u64) -> Option<&'static Theme> {
    let (turn, place) = ((seed % VARIATION / 4 / PLACES) as usize, (seed % VARIATION / 4 % PLACES) as usize);
    match place.checked_sub(THEMES.len()) {
        None => Some(&THEMES[place]),
        Some(0) => Some(&THEMES_OF_EXTRAS[turn % THEMES_OF_EXTRAS.len()]),
        Some(_) => (turn % 2 == 1).then(|| &NARROW_THEMES[turn / 2 % NARROW_THEMES.len()]),
    }
}
