//! A product's record in the catalog, stored as JSON.

use std::sync::Arc;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::ledger::{CreationId, Edition, ProductId, Rules, Secret, SegmentCount, Settings, Timestamp};
use crate::random;
use crate::sale::error::SaleError;
use crate::sale::terms::{Blueprint, FORMAT, check_format};

/// The catalog's word on one product. A change that spans segments is made here first, as new rules and a
/// [`Phase`], and then carried to the segments.
///
/// It is not `Debug`, since `stored_as` spells out the secret.
#[derive(Clone)]
pub struct Record {
    pub blueprint: Arc<Blueprint>,
    pub rules: Rules,
    pub phase: Phase,
    format: u32,
    /// The text that this was read from, which a swap compares. It is empty for a record that is not stored yet.
    pub stored_as: String,
}

#[derive(Serialize, Deserialize)]
struct Json {
    format: u32,
    id: ProductId,
    creation: CreationId,
    #[serde(skip_serializing_if = "Option::is_none")]
    created_at: Option<Timestamp>,
    #[serde(default)]
    era: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier_era: Option<u64>,
    secret: Secret,
    tags: Vec<u32>,
    settings: Settings,
    rules: Rules,
    phase: Phase,
}

/// What must still be done to the segments. Any instance can do that work, and doing it twice is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Make the segments. Nothing sells yet.
    Creating,
    /// Nothing.
    Live,
    /// Hand the segments the rules.
    Changing,
    /// Hand the segments the rules, which stop sales, then erase the product unless it has orders.
    Stopping,
    /// Hand the segments the rules, which stop all events, then erase the product if the sinks soon have every one.
    Draining,
    /// Erase the segments.
    Erasing,
    /// Erase the segments of the earlier era, which a restore has replaced.
    Replacing,
}

impl Record {
    pub fn new(blueprint: Blueprint) -> Self {
        let rules = blueprint.settings.first_rules(random::draw(RngExt::random));
        Self::unstored(blueprint.into(), rules, Phase::Creating)
    }

    pub fn unstored(blueprint: Arc<Blueprint>, rules: Rules, phase: Phase) -> Self {
        Self { blueprint, rules, phase, format: FORMAT, stored_as: String::new() }
    }

    /// `stored_under` is the id of the hash's field, where that is known.
    pub fn decode(stored_under: Option<&[u8]>, bytes: Vec<u8>) -> Result<Self, SaleError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let damaged = |how: &str| SaleError::Unreadable(format!("a catalog record {how}"));
        // The error's own text may quote the record, which holds a secret.
        let unreadable = |error: serde_json::Error| damaged(&format!("is damaged at column {}", error.column()));
        let text = String::from_utf8(bytes).map_err(|_| damaged("is not UTF-8"))?;
        check_format(serde_json::from_str::<Versioned>(&text).map_err(unreadable)?.format.into())?;
        let Json { format, id, creation, created_at, era, earlier_era, secret, tags, settings, rules, phase } =
            serde_json::from_str(&text).map_err(unreadable)?;
        if SegmentCount::new(tags.len() as u64).is_none() {
            return Err(damaged(&format!("has {} segments", tags.len())));
        }
        if stored_under.is_some_and(|field| field != id.as_bytes()) {
            return Err(damaged("is of another product"));
        }
        let blueprint = Blueprint { id, creation, created_at, era, earlier_era, secret, tags, settings }.into();
        Ok(Self { blueprint, rules, phase, format, stored_as: text })
    }

    pub fn encode(&self) -> String {
        let Self { blueprint, rules, phase, format, .. } = self.clone();
        let Blueprint { id, creation, created_at, era, earlier_era, secret, tags, settings } =
            Arc::unwrap_or_clone(blueprint);
        let json = Json { format, id, creation, created_at, era, earlier_era, secret, tags, settings, rules, phase };
        serde_json::to_string(&json).expect("a record is plain data")
    }

    pub fn id(&self) -> &ProductId {
        &self.blueprint.id
    }

    pub fn creation(&self) -> CreationId {
        self.blueprint.creation
    }

    pub fn edition(&self) -> Edition {
        self.blueprint.edition()
    }

    pub fn is_on_sale(&self) -> bool {
        !matches!(self.phase, Phase::Creating | Phase::Erasing)
    }

    pub fn has_the_newest_format(&self) -> bool {
        self.format == FORMAT
    }

    /// Whether upkeep has nothing to do for it.
    pub fn is_at_rest(&self) -> bool {
        self.phase == Phase::Live && self.has_the_newest_format()
    }

    pub fn in_phase(&self, phase: Phase) -> Self {
        Self { phase, ..self.clone() }
    }

    /// New rules carry the newest format to every segment.
    pub fn with_rules(&self, phase: Phase, change: impl FnOnce(&mut Rules)) -> Self {
        let mut next = Self { format: FORMAT, ..self.in_phase(phase) };
        change(&mut next.rules);
        next.rules.version += 1;
        next
    }
}
