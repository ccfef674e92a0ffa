//! A product's line: its settings, its draw, and how far it has come.

use std::fmt;
use std::sync::Arc;

use data_encoding::HEXLOWER;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::ledger::rules::in_force::present;
use crate::ledger::{Capacity, EntriesPerUser, Pace, Timestamp, UserId, is_false};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LineSettings {
    /// Without it, entries are taken from the start.
    pub entries_from: Option<Timestamp>,
    /// Without it, until the sale closes.
    pub entries_until: Option<Timestamp>,
    /// How many entries one user may have waiting.
    pub entries_per_user: EntriesPerUser,
    /// The most entries served in a second, over all instances.
    pub per_second: Option<Pace>,
    /// About how many entries may wait.
    pub capacity: Capacity,
}

impl Default for LineSettings {
    fn default() -> Self {
        let (entries_per_user, capacity) = (EntriesPerUser::MIN, Capacity::clamped(1_000_000));
        Self { entries_from: None, entries_until: None, entries_per_user, per_second: None, capacity }
    }
}

/// An absent field stays as it is, and `null` gives it its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LineChange {
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub entries_from: Option<Option<Timestamp>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub entries_until: Option<Option<Timestamp>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub entries_per_user: Option<Option<EntriesPerUser>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub per_second: Option<Option<Pace>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Option<Capacity>>,
}

impl LineSettings {
    pub fn changed(self, change: &LineChange) -> Self {
        let usual = Self::default();
        let entries_per_user = change.entries_per_user.map(|new| new.unwrap_or(usual.entries_per_user));
        Self {
            entries_from: change.entries_from.unwrap_or(self.entries_from),
            entries_until: change.entries_until.unwrap_or(self.entries_until),
            entries_per_user: entries_per_user.unwrap_or(self.entries_per_user),
            per_second: change.per_second.unwrap_or(self.per_second),
            capacity: change.capacity.map_or(self.capacity, |new| new.unwrap_or(usual.capacity)),
        }
    }
}

/// Part of the rules. So the draw and the close reach each segment as a new version of those, and
/// cannot race a change of the window.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub settings: LineSettings,
    /// `None` if the product has no `opens_at`, and so no draw.
    pub seed: Option<Seed>,
    /// No more entries are taken into the draw.
    pub drawn: bool,
    /// No round begins any more, and one that has begun is being finished.
    #[serde(default, skip_serializing_if = "is_false")]
    pub closing: bool,
    /// Every entry that is stored as waiting has missed the sale.
    pub closed: bool,
    /// False in a line that format 2 stored, until the spare entries of its winners have been ended.
    #[serde(default)]
    pub has_no_spares: bool,
}

impl Line {
    pub fn has_ended(&self) -> bool {
        self.closing || self.closed
    }

    pub fn awaits_its_draw(&self) -> bool {
        self.seed.is_some() && !self.drawn
    }
}

/// 64 hex digits, which are secret until the draw has ended on every segment.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Seed(Arc<str>);

impl Seed {
    pub fn new(random: [u8; 32]) -> Self {
        Self(HEXLOWER.encode(&random).into())
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// What is shown from the start, so that the shop cannot choose the seed once it knows who entered.
    pub fn hash(&self) -> String {
        HEXLOWER.encode(&Sha256::digest(self.text()))
    }

    /// The draw is in ascending order of these.
    pub fn lot(&self, user: &UserId) -> [u8; 32] {
        Sha256::new().chain_update(self.text()).chain_update(user.as_bytes()).finalize().into()
    }
}

impl fmt::Debug for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Seed(…)")
    }
}
