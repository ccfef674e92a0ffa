//! Reading a segment's line.

use std::sync::LazyLock;

use redis::Value;

use super::guard::reading_script;
use super::{Stored, codec, layout};
use crate::ledger::{Entry, LaneHead, Round, Run, Units};
use crate::sale::error::SaleError;
use crate::store::{Ack, Call, Script};

static LANES: LazyLock<Script> = LazyLock::new(|| reading_script(include_str!("lanes.lua")));
static PLACES: LazyLock<Script> = LazyLock::new(|| reading_script(include_str!("places.lua")));
static ROUND: LazyLock<Script> = LazyLock::new(|| reading_script(include_str!("round.lua")));

/// A quantity from this on has several bytes, and their order is not that of the quantities.
const FIRST_LONG_QUANTITY: u64 = 128;

/// A part of a segment's line, which one script has read.
pub struct Page {
    /// How often entries had changed lanes.
    pub moves: u64,
    /// Where the next page begins, unless this is the last.
    pub next: Option<Vec<u8>>,
    parts: Vec<Value>,
}

/// Which lanes to read, and how deep.
pub struct Wanted {
    depth: u64,
    largest: Vec<u8>,
}

impl Wanted {
    /// `largest` has the largest quantity of each variant. Some larger ones may be read too.
    pub fn new(largest: &Units, depth: u64) -> Self {
        let byte = |quantity: u64| if quantity < FIRST_LONG_QUANTITY { quantity as u8 } else { u8::MAX };
        let variants = largest.variants().last().into_iter().flat_map(|last| 0..=last);
        Self { depth, largest: variants.map(|variant| byte(largest.get(variant))).collect() }
    }
}

impl Stored {
    pub fn heads_call(&self, from: &[u8], page_size: usize, Wanted { depth, largest }: &Wanted) -> Call {
        self.reading_call(&LANES).arg(from).arg((page_size, depth)).arg(&largest[..])
    }

    pub fn runs_call(&self, from: &[u8], page_size: usize) -> Call {
        self.reading_call(&PLACES).arg(from).arg(page_size)
    }

    pub fn page_of(&self, reply: Value, ack: Ack) -> Result<Page, SaleError> {
        let (moves, next, parts) = codec::parse(self.open(reply, ack)?.1)?;
        Ok(Page { moves, next, parts })
    }

    pub fn heads_of(&self, page: Page, wanted: &Wanted) -> Result<Vec<LaneHead>, SaleError> {
        let head = |part| {
            let entries = decode_entries(part)?;
            let lane = entries.first().ok_or_else(|| codec::damaged("a lane"))?.lane;
            Ok(LaneHead { segment: self.index, lane, is_cut: entries.len() as u64 == wanted.depth, entries })
        };
        page.parts.into_iter().map(head).collect()
    }

    /// Through the barrier.
    pub async fn round(&self) -> Result<Option<Round>, SaleError> {
        let reply = self.store.run(self.reading_call(&ROUND), Ack::Barrier).await?;
        let text: String = codec::parse(self.open(reply, Ack::Barrier)?.1)?;
        let decode = || serde_json::from_str(&text).map_err(|_| codec::damaged("the field `round`"));
        (!text.is_empty()).then(decode).transpose()
    }
}

impl Page {
    pub fn into_runs(self) -> Result<Vec<Run>, SaleError> {
        let sample = |sample| codec::parse(sample).and_then(|(step, entry)| Ok((step, decode_entry(entry)?.rank)));
        let run = |part| {
            let (entries, samples): (Value, Vec<Value>) = codec::parse(part)?;
            let samples = samples.into_iter().map(sample).collect::<Result<_, SaleError>>()?;
            Ok(Run { entries: decode_entries(entries)?, samples })
        };
        self.parts.into_iter().map(run).collect()
    }
}

fn decode_entries(list: Value) -> Result<Vec<Entry>, SaleError> {
    codec::parse::<Vec<Value>>(list)?.into_iter().map(decode_entry).collect()
}

fn decode_entry(entry: Value) -> Result<Entry, SaleError> {
    layout::take_entry(&codec::parse::<Vec<u8>>(entry)?).ok_or_else(|| codec::damaged("an entry of the line"))
}
