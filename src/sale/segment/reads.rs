//! Reading a segment without its lock.

use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

use redis::Value;

use super::{Segment, codec};
use crate::ledger::{Event, Order, OrderKey, Reads, Rules, Snapshot, Summary, UserId};
use crate::sale::SaleError;
use crate::sale::shared_reads::{self, Reader, SharedReads};
use crate::store::{Ack, Call, Script};

static READ: LazyLock<Script> =
    LazyLock::new(|| Script::new(concat!("#!lua flags=no-writes\n", include_str!("read.lua"))));
static SUMMARY: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("summary.lua")));
static USER_ORDERS: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("user_orders.lua")));
static HISTORY: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("history.lua")));

/// The most items in one script call. It keeps Redis responsive, and Lua's `unpack` within its limit.
pub const PAGE: usize = 1_000;
/// How many of a user's orders are listed.
const NEWEST_ORDERS: usize = 100;
/// Users in one script call, which may then read a hundred times as many orders.
const USERS_IN_A_CALL: usize = 50;

/// The event numbers from 1 to `last`, a page at a time.
pub fn pages_up_to(last: u64) -> impl Iterator<Item = RangeInclusive<u64>> {
    (1..=last).step_by(PAGE).map(move |first| first..=last.min(first + (PAGE as u64 - 1)))
}

impl Segment {
    pub fn read_call(&self, reads: &Reads) -> Call {
        codec::push_reads(Call::script(&READ, &self.keys.all()), reads)
    }

    pub fn snapshot_of(&self, reads: &Reads, reply: Value) -> Result<Snapshot, SaleError> {
        self.decode_snapshot(reads, self.present(reply)?)
    }

    pub fn summary_call(&self) -> Call {
        Call::script(&SUMMARY, &self.keys.all())
    }

    pub fn summary_of(&self, reply: Value) -> Result<Summary, SaleError> {
        self.decode_summary(self.present(reply)?)
    }

    /// Through the barrier, so nothing is reported that a failover could take back.
    pub async fn read(&self, reads: &Reads) -> Result<Snapshot, SaleError> {
        let ack = if planted!("look-up-without-barrier") { Ack::Primary } else { Ack::Barrier };
        self.snapshot_of(reads, self.resources.store.run(self.read_call(reads), ack).await?)
    }

    /// One order, in a read shared with whoever else is asking.
    pub async fn look_up(self: &Arc<Self>, key: OrderKey) -> Result<Option<Order>, SaleError> {
        shared_reads::ask(self, key).await
    }

    /// Like [`Self::look_up`], without the barrier, and `None` too if the segment is missing. Its queue
    /// is its own, so that a refused crowd does not keep a confirm from its order.
    pub async fn glance_at(self: &Arc<Self>, key: OrderKey) -> Result<Option<Order>, SaleError> {
        shared_reads::ask(self, Glance(key)).await
    }

    /// A user's newest orders, in a read shared with whoever else is asking.
    pub async fn orders_of(self: &Arc<Self>, user: UserId) -> Result<Vec<Order>, SaleError> {
        shared_reads::ask(self, user).await
    }

    /// At most a [`PAGE`] of orders.
    pub async fn orders(&self, keys: Vec<OrderKey>) -> Result<Vec<Option<Order>>, SaleError> {
        let reads = Reads { orders: keys, ..Reads::default() };
        let Snapshot { orders, rules, .. } = self.read(&reads).await?;
        Ok(reads.orders.iter().map(|key| Some(rules.as_it_stands(orders.get(key)?.clone()))).collect())
    }

    /// Needs no barrier for numbers that were read through one.
    pub async fn history(&self, numbers: &RangeInclusive<u64>) -> Result<Vec<Event>, SaleError> {
        let call = Call::script(&HISTORY, &[&self.keys.events]).arg(numbers.start()).arg(numbers.end());
        let entries: Vec<(u64, Vec<u8>)> = self.resources.store.run(call, Ack::Primary).await?;
        let mut wanted = Vec::new();
        for (last, bytes) in entries {
            let events = self.decode_events(&bytes)?;
            let before = last.checked_sub(events.len() as u64).ok_or_else(|| codec::damaged("an event"))?;
            wanted.extend(
                (before + 1..).zip(events).filter(|(number, _)| numbers.contains(number)).map(|(_, event)| event),
            );
        }
        Ok(wanted)
    }

    /// Like [`Self::history`], but a gap is an error.
    pub async fn whole_history(&self, numbers: &RangeInclusive<u64>) -> Result<Vec<Event>, SaleError> {
        let events = self.history(numbers).await?;
        if events.len() != numbers.clone().count() {
            return Err(SaleError::Unreadable(format!("segment {} has lost events; run the audit", self.index)));
        }
        Ok(events)
    }

    /// A missing segment is never read as an empty one.
    pub(super) fn present(&self, reply: Value) -> Result<Value, SaleError> {
        if reply == Value::Nil { Err(self.missing()) } else { Ok(reply) }
    }
}

impl Reader<OrderKey> for Segment {
    type Answer = Option<Order>;

    fn shared_reads(&self) -> &SharedReads<OrderKey, Option<Order>> {
        &self.look_ups
    }

    async fn read_all(&self, keys: Vec<OrderKey>) -> Result<Vec<Option<Order>>, SaleError> {
        self.orders(keys).await
    }
}

pub struct Glance(OrderKey);

impl Reader<Glance> for Segment {
    type Answer = Option<Order>;

    fn shared_reads(&self) -> &SharedReads<Glance, Option<Order>> {
        &self.glances
    }

    async fn read_all(&self, glances: Vec<Glance>) -> Result<Vec<Option<Order>>, SaleError> {
        let call = glances.iter().fold(Call::plain("HMGET", &self.keys.orders), |call, it| call.arg(&it.0.0[..]));
        let stored: Vec<Value> = self.resources.store.run(call, Ack::Primary).await?;
        stored.into_iter().map(|order| (order != Value::Nil).then(|| self.decode_order(order)).transpose()).collect()
    }
}

impl Reader<UserId> for Segment {
    type Answer = Vec<Order>;

    fn shared_reads(&self) -> &SharedReads<UserId, Vec<Order>> {
        &self.user_look_ups
    }

    async fn read_all(&self, users: Vec<UserId>) -> Result<Vec<Vec<Order>>, SaleError> {
        let call = |users: &[UserId]| {
            let call = Call::script(&USER_ORDERS, &self.keys.all()[..3]).arg(NEWEST_ORDERS);
            users.iter().fold(call, |call, user| call.arg(&**user))
        };
        let calls: Vec<Call> = users.chunks(USERS_IN_A_CALL).map(call).collect();
        // Before the orders: an entry that waits under rules that close the line is never served.
        let has_line = self.known_rules.get(|rules| rules.line.is_some());
        let rules = if has_line { self.read(&Reads::default()).await?.rules } else { Rules::default() };
        let mut lists = Vec::new();
        for reply in self.resources.store.run_all(&calls, Ack::Barrier).await {
            lists.extend(self.decode_order_lists(self.present(reply?)?)?);
        }
        let named = self.known_rules.variants().indexes();
        if lists.iter().flatten().flat_map(|order| order.units.variants()).any(|variant| !named.contains(&variant)) {
            // Every other read brings the rules, and with them the name of a variant that was just added.
            self.read(&Reads::default()).await?;
        }
        Ok(lists.into_iter().map(|orders| orders.into_iter().map(|it| rules.as_it_stands(it)).collect()).collect())
    }
}
