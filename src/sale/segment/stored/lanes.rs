//! Reading a segment's line.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use redis::Value;

use super::guard::reading_script;
use super::{Stored, codec, layout};
use crate::ledger::{Lane, LaneHead, Scope, Snapshot, VariantIndex};
use crate::sale::error::SaleError;
use crate::store::{Ack, Call, Script};

static LANES: LazyLock<Script> = LazyLock::new(|| reading_script(include_str!("lanes.lua")));

/// What to read of each lane.
pub enum Depth {
    /// This many entries.
    Even(u64),
    /// This many of these lanes, and one of any other.
    ByLane(BTreeMap<Lane, u64>),
    /// Only one variant's lanes: this many entries, and samples of the rest.
    Sampled(VariantIndex, u64),
}

type StoredLane = (u64, Vec<Vec<u8>>, Vec<Value>);

impl Stored {
    pub fn lanes_call(&self, depth: &Depth) -> Call {
        let call = self.reading_call(&LANES);
        match depth {
            Depth::Even(count) => call.arg("").arg(count),
            Depth::Sampled(variant, count) => call.arg(&variant.to_be_bytes()[..]).arg(count),
            Depth::ByLane(counts) => counts.iter().fold(call.arg("").arg(1), |call, (lane, count)| {
                let mut bytes = Vec::new();
                layout::put_lane(&mut bytes, lane);
                call.arg(bytes).arg(count)
            }),
        }
    }

    pub fn lanes_of(&self, reply: Value, ack: Ack) -> Result<(Snapshot, Vec<LaneHead>), SaleError> {
        let (time, stock, lanes): (u64, Value, Vec<Value>) = codec::parse(self.open(reply, ack)?.1)?;
        let entry = |bytes: &Vec<u8>| layout::take_entry(bytes).ok_or_else(|| codec::damaged("an entry of the line"));
        let sample = |sample| codec::parse(sample).and_then(|(position, bytes)| Ok((position, entry(&bytes)?.rank)));
        let head = |lane| {
            let (size, entries, samples): StoredLane = codec::parse(lane)?;
            let entries: Vec<_> = entries.iter().map(entry).collect::<Result<_, _>>()?;
            let lane = entries.first().ok_or_else(|| codec::damaged("a lane"))?.lane;
            Ok(LaneHead { lane, size, entries, samples: samples.into_iter().map(sample).collect::<Result<_, _>>()? })
        };
        let heads = lanes.into_iter().map(head).collect::<Result<_, SaleError>>()?;
        Ok((self.decode_stock(time, stock, &Scope::All)?, heads))
    }
}
