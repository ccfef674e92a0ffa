//! The calls that make a segment, give it rules and erase it. Each can be repeated.

use std::sync::LazyLock;
use std::time::Duration;

use super::Stored;
use super::codec::{OfVariant, counter_fields};
use crate::ledger::{Mark, Rules};
use crate::sale::terms::{FORMAT, encode_rules};
use crate::store::{Call, Script};

static CREATE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("create.lua")));
static SET_RULES: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("set_rules.lua")));
static ERASE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("erase.lua")));
static DISCARD: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("discard.lua")));

/// A creator slower than this could leave keys behind, but no catalog record would lead to them.
const TOMBSTONE_LIFE: Duration = Duration::from_hours(1);

impl Stored {
    pub fn create_call(&self, rules: &Rules) -> Call {
        self.with_opening(Call::script(&CREATE, &[&self.keys.stock]), rules)
    }

    /// Adds the fields and values that the segment begins with.
    pub(super) fn with_opening(&self, call: Call, rules: &Rules) -> Call {
        let mut call = call
            .arg(("format", FORMAT, "rules_version", rules.version, "rules", encode_rules(rules)))
            .arg(("events", 0, "terms", Mark::FIRST_TERM));
        for (variant, counters) in self.blueprint.settings.opening_counters(self.index, self.blueprint.segment_count())
        {
            let stored = counter_fields(&counters).into_iter().filter(|(_, value)| variant == 0 || *value > 0);
            stored.for_each(|(name, value)| call.push((OfVariant(name, variant).to_string(), value)));
        }
        call
    }

    pub fn set_rules_call(&self, rules: &Rules) -> Call {
        Call::script(&SET_RULES, &[&self.keys.stock, &self.keys.transfers]).arg((
            rules.version,
            encode_rules(rules),
            FORMAT,
        ))
    }

    pub fn discard_call(&self) -> Call {
        Call::script(&DISCARD, &[&self.keys.stock]).arg(Mark::FIRST_TERM)
    }

    /// Erasing the segment's lock too refuses any commit that is still on its way.
    pub fn erase_call(&self, lock_keys: &[&str]) -> Call {
        Call::script(&ERASE, &[&self.keys.all()[..], lock_keys].concat()).arg(TOMBSTONE_LIFE.as_secs())
    }
}
