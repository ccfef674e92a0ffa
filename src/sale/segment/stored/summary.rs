//! Reading all of a segment's totals at one instant, though a shop can restock any number of times.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use redis::Value;

use super::guard::reading_script;
use super::{PAGE, Stored, codec};
use crate::ledger::Summary;
use crate::sale::error::SaleError;
use crate::store::{Ack, Call, Script};

static SUMMARY: LazyLock<Script> = LazyLock::new(|| reading_script(include_str!("summary.lua")));

/// A try fails only if a restock, or the first transfer between two segments, has come during its scan.
const MOST_SCANS: usize = 10;

impl Stored {
    /// It reads the hash `transfers` whole if that has at most `page` fields.
    pub fn summary_call(&self, page: usize) -> Call {
        self.reading_call(&SUMMARY).arg(page)
    }

    /// Takes the reply to [`Self::summary_call`], and reads on if that reply lacks the transfers.
    ///
    /// A restock never changes, so restocks are read in pages. Only the totals must be of the same instant as the counters.
    pub async fn summary_of(&self, reply: Value, ack: Ack) -> Result<Summary, SaleError> {
        let mut summary = self.decode_summary(self.open(reply, ack)?, BTreeMap::new())?;
        for _ in 0..MOST_SCANS {
            if let Some(summary) = summary {
                return Ok(summary);
            }
            let (restocks, totals): (BTreeMap<_, _>, BTreeMap<_, _>) =
                self.scan_transfers(ack).await?.into_iter().partition(|(field, _)| field.starts_with(codec::RESTOCK));
            let call = totals.keys().fold(self.summary_call(0), Call::arg);
            summary = self.decode_summary(self.open(self.store.run(call, ack).await?, ack)?, restocks)?;
        }
        summary.ok_or(SaleError::Busy("the stock kept moving while it was read"))
    }

    pub(super) async fn scan_transfers(&self, ack: Ack) -> Result<BTreeMap<String, String>, SaleError> {
        let (mut cursor, mut fields) = (0, BTreeMap::new());
        loop {
            let call = Call::plain("HSCAN", &self.keys.transfers).arg((cursor, "COUNT", PAGE));
            let (next, page): (u64, Vec<(String, String)>) = self.store.run(call, ack).await?;
            fields.extend(page);
            cursor = next;
            if cursor == 0 {
                return Ok(fields);
            }
        }
    }
}
