//! All that is drawn before a run begins, and the themes that make those draws fit together.
//!
//! A race needs several things at once: a feature, people who use it, and a fault that hits its messages. Chances that
//! are drawn apart seldom meet. So most runs have a theme, and each part of the setting is drawn again until it suits
//! that theme. A theme says nothing of what happens, or when.

use super::Product;
use super::cast::{Cast, Deed};
use super::extras::Extras;
use crate::dice;
use crate::run::VARIATION;
use crate::storm::{Fault, Storm};
use crate::trace::{self, note};
use crate::world::{Deployment, Harm, Kind};

pub struct Setting {
    pub deployment: Deployment,
    pub product: Product,
    pub cast: Cast,
    pub storm: Storm,
}

struct Theme {
    name: &'static str,
    /// Whether the product's segments must lie on several primaries.
    is_spread: bool,
    product: fn(&Product) -> bool,
    cast: fn(&Cast) -> bool,
    aim: &'static [Kind],
    storm: fn(&Storm) -> bool,
    /// One or two of these ways to forget are added to the storm.
    forgetting: &'static [Fault],
    extras: fn(&Extras) -> bool,
}

const PLAIN: Theme = Theme {
    name: "",
    is_spread: false,
    product: |_| true,
    cast: |_| true,
    aim: &[],
    storm: |_| true,
    forgetting: &[],
    extras: |_| true,
};

const HEALABLE: &[Fault] =
    &[Fault::OldSnapshot, Fault::OldSnapshot, Fault::EmptyRedis, Fault::StalePromotion, Fault::LostMove];

/// The seeds take these places in turn, and a place beyond the list has no theme. So a theme that is added at the end
/// leaves the runs of the other themes as they were.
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
        forgetting: HEALABLE,
        ..PLAIN
    },
    Theme {
        name: "forgetting, in a cluster that sells steadily",
        is_spread: true,
        product: |product| product.units() >= 100 && product.rules.closes_at.is_none(),
        cast: |cast| cast.is_busy() && cast.newcomers == 1.0 && !cast.calls_one_instance,
        storm: |storm| storm.faults.iter().all(|it| *it == Fault::Promotion) && storm.seconds == 7,
        forgetting: HEALABLE,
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
        forgetting: &[Fault::OldSnapshot, Fault::EmptyRedis],
        ..PLAIN
    },
    Theme {
        name: "forgetting, with witnesses that are late or die",
        cast: Cast::is_busy,
        aim: &[Kind::Commit, Kind::Guess],
        storm: |storm| !storm.faults.is_empty() && storm.is_long(),
        forgetting: HEALABLE,
        ..PLAIN
    },
    Theme {
        name: "forgetting, beyond healing",
        product: |product| product.rules.closes_at.is_none(),
        cast: |cast| cast.is_busy() && !cast.calls_one_instance,
        storm: |storm| storm.faults.is_empty(),
        forgetting: &[Fault::LostKey, Fault::Blackout],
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
        forgetting: HEALABLE,
        extras: |extras| extras.blocks,
        ..PLAIN
    },
];

fn theme(seed: u64) -> Option<&'static Theme> {
    let (turn, place) = ((seed % VARIATION / 4 / PLACES) as usize, (seed % VARIATION / 4 % PLACES) as usize);
    THEMES.get(place).or((place == THEMES.len()).then(|| &THEMES_OF_EXTRAS[turn % THEMES_OF_EXTRAS.len()]))
}

pub fn draw_extras(seed: u64) -> Extras {
    let extras = draw_until(Extras::draw, theme(seed).unwrap_or(&PLAIN).extras);
    note!("{extras:?}");
    extras
}

pub fn theme_of(seed: u64) -> &'static str {
    theme(seed).map_or("none", |theme| theme.name)
}

impl Setting {
    pub fn draw(seed: u64) -> Self {
        let theme = theme(seed);
        let Theme { is_spread, product, cast, aim, storm, forgetting, .. } = theme.unwrap_or(&PLAIN);
        let deployments = [Deployment::Single, Deployment::Replicated, Deployment::Cluster, Deployment::Cluster];
        let deployment = if *is_spread { Deployment::Cluster } else { dice::pick(&deployments) };
        let product = draw_until(Product::draw, |drawn| product(drawn) && (drawn.segments > 1 || !is_spread));
        let cast = draw_until(Cast::draw, cast);
        let aim = if theme.is_some() { aim.to_vec() } else { cast.aim(&product) };
        // Many faults at once stall a sale, and wrong clocks turn off the checks that rest on time.
        let is_mild = |storm: &Storm| storm.faults.len() <= 3 && !storm.has(Fault::Clocks);
        let mut storm = draw_until(|| Storm::draw(&aim), |drawn| storm(drawn) && (is_mild(drawn) || theme.is_none()));
        storm.faults.extend(cast.calls_one_instance.then_some(Fault::Crash));
        // A key that is lost and then comes back with a snapshot would need no halt.
        let kinds = if forgetting.contains(&Fault::LostKey) { 1 } else { forgetting.len().min(2) };
        storm.faults.extend((0..kinds).map(|_| dice::pick(forgetting)));

        let name = theme_of(seed);
        trace::count("themes", name);
        note!("theme: {name}. {cast:?}");
        Self { deployment, product, cast, storm }
    }
}

fn draw_until<T>(draw: impl FnMut() -> T, suits: impl Fn(&T) -> bool) -> T {
    std::iter::repeat_with(draw).find(suits).expect("the draws have no end")
}
