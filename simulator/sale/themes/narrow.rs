//! Races so narrow that they need a fault or a crowd of their own. These share the last place with the runs of no theme.

use super::{PLAIN, Theme};
use crate::sale::cast::Deed;
use crate::sale::setting::Setting;
use crate::storm::Fault;
use crate::world::{Harm, Kind};

pub const NARROW_THEMES: &[Theme] = &[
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
