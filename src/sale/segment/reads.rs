//! Reading a segment without its lock.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

use redis::Value;

use super::{Segment, codec};
use crate::ledger::{Counters, Event, Order, OrderKey, Reads, SegmentIndex, Snapshot};
use crate::sale::SaleError;
use crate::sale::batcher::{self, Batcher, Reader};
use crate::store::{Ack, Call, Script};

static READ: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!("#!lua flags=no-writes\n", include_str!("read.lua"))));
static BOOKS: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("books.lua")));
static HISTORY: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("history.lua")));

/// The most items in one script call. It keeps Redis responsive, and Lua's `unpack` within its limit.
pub const PAGE: usize = 1_000;

/// All of a segment's totals, read at one instant.
#[derive(Debug, Default)]
pub struct Books {
    pub counters: Counters,
    pub orders: u64,
    pub sent: BTreeMap<SegmentIndex, u64>,
    pub received: BTreeMap<SegmentIndex, u64>,
}

/// The event numbers from 1 to `last`, a page at a time.
pub fn pages_up_to(last: u64) -> impl Iterator<Item = RangeInclusive<u64>> {
    (1..=last).step_by(PAGE).map(move |first| first..=last.min(first + (PAGE as u64 - 1)))
}

impl Segment {
    pub fn read_call(&self, reads: &Reads) -> Call {
        codec::push_reads(Call::script(&READ, &self.keys.all()), reads)
    }

    pub fn snapshot_of(&self, reads: &Reads, reply: Value) -> Result<Snapshot, SaleError> {
        codec::decode_snapshot(reads, self.present(reply)?)
    }

    pub fn books_call(&self) -> Call {
        Call::script(&BOOKS, &self.keys.all())
    }

    pub fn books_of(&self, reply: Value) -> Result<Books, SaleError> {
        codec::decode_books(self.present(reply)?)
    }

    /// Through the barrier, so nothing is reported that a failover could take back.
    pub async fn read(&self, reads: &Reads) -> Result<Snapshot, SaleError> {
        self.snapshot_of(reads, self.store.run(self.read_call(reads), Ack::Barrier).await?)
    }

    /// One order, in a read shared with whoever else is asking.
    pub async fn look_up(self: &Arc<Self>, key: OrderKey) -> Result<Option<Order>, SaleError> {
        batcher::ask(self, key).await
    }

    /// At most a [`PAGE`] of orders.
    pub async fn orders(&self, keys: Vec<OrderKey>) -> Result<Vec<Option<Order>>, SaleError> {
        let reads = Reads { orders: keys, ..Reads::default() };
        let found = self.read(&reads).await?.orders;
        Ok(reads.orders.iter().map(|key| found.get(key).cloned()).collect())
    }

    /// Needs no barrier for numbers that were read through one.
    pub async fn history(&self, numbers: &RangeInclusive<u64>) -> Result<Vec<Event>, SaleError> {
        let call = Call::script(&HISTORY, &[&self.keys.events]).arg(numbers.start()).arg(numbers.end());
        let entries: Vec<(u64, Vec<u8>)> = self.store.run(call, Ack::Primary).await?;
        let mut wanted = Vec::new();
        for (last, bytes) in entries {
            let events = codec::decode_events(&bytes)?;
            let first = (last + 1).saturating_sub(events.len() as u64);
            wanted.extend((first..).zip(events).filter(|(number, _)| numbers.contains(number)).map(|(_, event)| event));
        }
        Ok(wanted)
    }

    /// A missing segment is never read as an empty one.
    fn present(&self, reply: Value) -> Result<Value, SaleError> {
        if reply == Value::Nil { Err(self.missing()) } else { Ok(reply) }
    }
}

impl Reader<OrderKey> for Segment {
    type Answer = Option<Order>;

    fn batcher(&self) -> &Batcher<OrderKey, Option<Order>> {
        &self.look_ups
    }

    async fn read_all(&self, keys: Vec<OrderKey>) -> Result<Vec<Option<Order>>, SaleError> {
        self.orders(keys).await
    }
}
