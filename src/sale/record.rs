//! A product's record in the catalog, stored as JSON.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::SaleError;
use crate::ledger::{CreationId, MOST_SHARES, ProductId, Rules, Secret, SegmentCount, Settings};
use crate::random;
use crate::store::Topology;

/// The newest version of what is stored in Redis. A product's record and each of its segments carry theirs.
const FORMAT: u32 = 2;

/// A product stays in format 1 until it uses something newer, so that earlier releases can sell it too.
pub fn format_of(rules: &Rules) -> u32 {
    if rules.lifted { FORMAT } else { 1 }
}

/// Not `Debug`, since `stored_as` spells out the secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub id: ProductId,
    pub creation: CreationId,
    pub secret: Secret,
    /// Each segment's hash tag.
    pub tags: Vec<u32>,
    pub settings: Settings,
    pub rules: Rules,
    pub phase: Phase,
    /// The text that this was read from, which a swap compares.
    #[serde(skip)]
    pub stored_as: String,
}

/// What must still be done to the segments. Any instance can do it, and do it twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Make them. Nothing sells yet.
    Creating,
    /// Nothing.
    Live,
    /// Hand them the rules.
    Changing,
    /// Hand them the rules, which stop sales, then erase the product unless it has orders.
    Stopping,
    /// Hand them the rules, which stop all events, then erase the product if the sinks soon have every one.
    Draining,
    /// Erase them.
    Erasing,
}

impl Record {
    pub fn new(id: &ProductId, settings: &Settings, topology: &Topology) -> Self {
        let (slots, rules) =
            (topology.spread(segments_for(settings, topology)), settings.first_rules(random::draw(RngExt::random)));
        Self {
            format: format_of(&rules),
            id: id.clone(),
            creation: CreationId::new(random::draw(RngExt::random)),
            secret: Secret(random::draw(RngExt::random)),
            tags: slots.into_iter().map(|slot| slot.tag()).collect(),
            settings: settings.clone(),
            rules,
            phase: Phase::Creating,
            stored_as: String::new(),
        }
    }

    /// `id` is the one that it is stored under, where that is known.
    pub fn decode(id: Option<&[u8]>, bytes: Vec<u8>) -> Result<Self, SaleError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let damaged = |how: &str| SaleError::Unreadable(format!("a catalog record {how}"));
        // The error's own text may quote the record, which holds a secret.
        let unreadable = |error: serde_json::Error| damaged(&format!("is damaged at column {}", error.column()));
        let text = String::from_utf8(bytes).map_err(|_| damaged("is not UTF-8"))?;
        check_format(serde_json::from_str::<Versioned>(&text).map_err(unreadable)?.format.into())?;
        let record: Self = serde_json::from_str(&text).map_err(unreadable)?;
        if SegmentCount::new(record.tags.len() as u64).is_none() {
            return Err(damaged(&format!("has {} segments", record.tags.len())));
        }
        if id.is_some_and(|id| id != record.id.as_bytes()) {
            return Err(damaged("is of another product"));
        }
        Ok(Self { stored_as: text, ..record })
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("a record is plain data")
    }

    pub fn is_on_sale(&self) -> bool {
        !matches!(self.phase, Phase::Creating | Phase::Erasing)
    }

    /// Settings are the same whether a default is left out or spelled out, even if the cluster has grown since.
    pub fn was_created_with(&self, settings: &Settings, topology: &Topology) -> bool {
        let same_segments =
            settings.segments == self.settings.segments || segments_for(settings, topology) == self.tags.len();
        let rest = |settings: &Settings| Settings { segments: None, batch: Some(settings.batch()), ..settings.clone() };
        same_segments && rest(settings) == rest(&self.settings)
    }

    pub fn in_phase(&self, phase: Phase) -> Self {
        Self { phase, ..self.clone() }
    }

    pub fn with_rules(&self, phase: Phase, change: impl FnOnce(&mut Rules)) -> Self {
        let mut next = self.in_phase(phase);
        change(&mut next.rules);
        next.rules.version += 1;
        next.format = format_of(&next.rules);
        next
    }
}

pub fn check_format(found: u64) -> Result<(), SaleError> {
    if (1..=FORMAT.into()).contains(&found) {
        return Ok(());
    }
    Err(SaleError::Unreadable(format!("it has format {found}, and this seckill reads formats up to {FORMAT}")))
}

fn segments_for(settings: &Settings, topology: &Topology) -> usize {
    // One segment for each primary puts them all to work. More would only make the batches smaller.
    // A lone primary gets two, so that one stalled lock does not stop the whole product.
    let most = MOST_SHARES / settings.stocks().count().max(1);
    let default = || SegmentCount::clamped(topology.primaries().len().max(2).min(most) as u64);
    settings.segments.unwrap_or_else(default).get() as usize
}
