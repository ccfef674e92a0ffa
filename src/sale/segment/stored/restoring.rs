//! Both sides of a restore: reading what is left of a halted segment, and writing its successor.

use std::sync::LazyLock;
use std::time::Duration;

use redis::Value;

use super::guard::guarded_write;
use super::keys::Key;
use super::packer::Packer;
use super::writes::pack_writes;
use super::{PAGE, Stored, codec};
use crate::ledger::{Counters, Order, Restocks, Rules, Writes};
use crate::sale::error::SaleError;
use crate::sale::terms::{FORMAT, encode_rules};
use crate::store::{Ack, Call, Script};

static STAGE: LazyLock<Script> =
    LazyLock::new(|| Script::new(format!("#!lua\n{}", guarded_write(include_str!("stage.lua")))));

/// What an interrupted restore has written is freed after this.
const STAGED_FOR: Duration = Duration::from_hours(1);

/// One step in writing a restored segment.
pub enum Step<'a> {
    Begin(&'a Rules),
    /// Of orders or of restocks.
    Page(&'a Writes),
    /// The stock, the rules and the number of all restocks. From here on the keys are kept.
    End(&'a Writes, &'a Rules, usize),
}

impl Stored {
    /// The orders of some events after this one, and the number of the last of those. `None` at the end.
    pub async fn salvage_history(&self, after: u64) -> Result<Option<(u64, Vec<Order>)>, SaleError> {
        let from_there = || Call::plain("XRANGE", &self.keys.events).arg(after + 1);
        let mut entries: Vec<Value> = self.store.run(from_there().arg(after + PAGE as u64), Ack::Primary).await?;
        if entries.is_empty() {
            // An entry can have more than a page of events.
            entries = self.store.run(from_there().arg(("+", "COUNT", 1)), Ack::Primary).await?;
        }
        let (mut last, mut orders) = (None, Vec::new());
        for entry in entries {
            let (id, (_field, events)): (String, (Value, Vec<u8>)) = codec::parse(entry)?;
            last = id.split('-').next().and_then(|number| number.parse().ok());
            orders.extend(self.decode_events(&events)?.into_iter().map(|event| event.order));
        }
        Ok(last.map(|last| (last, orders)))
    }

    /// One step of `HSCAN`, which begins and ends with the cursor 0.
    pub async fn salvage_orders(&self, cursor: u64) -> Result<(u64, Vec<Order>), SaleError> {
        let call = Call::plain("HSCAN", &self.keys.orders).arg((cursor, "COUNT", PAGE));
        let (next, fields): (u64, Vec<Value>) = self.store.run(call, Ack::Primary).await?;
        let orders = fields.into_iter().skip(1).step_by(2).map(|order| self.decode_order(order));
        Ok((next, orders.collect::<Result<_, _>>()?))
    }

    pub async fn salvage_restocks(&self) -> Result<Restocks, SaleError> {
        codec::decode_restocks(&self.scan_transfers(Ack::Primary).await?)
    }

    /// The last step waits for the replicas, which then have all the steps.
    pub async fn stage(&self, steps_before: u64, step: Step<'_>) -> Result<(), SaleError> {
        let mut packer = match step {
            Step::Begin(_) => Packer::default(),
            Step::Page(writes) | Step::End(writes, ..) => pack_writes(self.layout, writes),
        };
        let mut fields: Vec<(&str, String)> = Vec::new();
        if let Step::Begin(_) = step {
            // No other era has this term, so a witness of this one can tell when Redis has gone back before it.
            let first_term = format!("era{}:0", self.blueprint.era);
            fields.extend(codec::counter_fields(&Counters::default()).map(|(name, zero)| (name, zero.to_string())));
            fields.extend([("format", FORMAT.to_string()), ("events", "0".into()), ("terms", first_term)]);
        }
        if let Step::End(.., restocks) = step {
            fields.push(("restocks", restocks.to_string()));
        }
        if let Step::Begin(rules) | Step::End(_, rules, _) = step {
            fields.extend([("rules_version", rules.version.to_string()), ("rules", encode_rules(rules))]);
        }
        packer.add("HSET", Key::Stock, fields, |row, (name, value)| _ = row.bytes(name).bytes(value));

        let (life, ack) = match step {
            Step::End(..) => (String::new(), Ack::Replicas),
            _ => (STAGED_FOR.as_millis().to_string(), Ack::Primary),
        };
        let call = Call::script(&STAGE, &self.keys.all()).arg(("", steps_before, life, packer.into_bytes()));
        match self.store.run(call, ack).await? {
            true => Ok(()),
            false => Err(SaleError::Unavailable("Redis has lost a part of the restore; run it again".into())),
        }
    }
}
