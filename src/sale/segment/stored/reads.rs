//! Reading a segment without its lock.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use redis::Value;

use super::guard::{guarded_read, reading_script};
use super::{Stored, codec};
use crate::ledger::{Event, Order, OrderKey, Reads, Rules, Snapshot, UserId};
use crate::lock::AcquireScript;
use crate::sale::error::SaleError;
use crate::store::{Ack, Call, Script};

static READ: LazyLock<Script> = LazyLock::new(|| reading_script(include_str!("read.lua")));
static LOCK_AND_READ: LazyLock<AcquireScript> =
    LazyLock::new(|| AcquireScript::new(&guarded_read(include_str!("read.lua"))));
static USER_ORDERS: LazyLock<Script> = LazyLock::new(|| reading_script(include_str!("user_orders.lua")));
static OLDER_ORDERS: LazyLock<Script> = LazyLock::new(|| reading_script(include_str!("older_orders.lua")));
static HISTORY: LazyLock<Script> = LazyLock::new(|| reading_script(include_str!("history.lua")));

/// The most items in one script call. It keeps Redis responsive, and Lua's `unpack` within its limit.
pub const PAGE: usize = 1_000;
/// How many of a user's orders are listed.
const NEWEST_ORDERS: usize = 100;
/// Users in one script call, which may then read a hundred times as many orders.
const USERS_IN_A_CALL: usize = 10;

/// The event numbers from 1 to `last`, a page at a time.
pub fn pages_up_to(last: u64) -> impl Iterator<Item = RangeInclusive<u64>> {
    (1..=last).step_by(PAGE).map(move |first| first..=last.min(first + (PAGE as u64 - 1)))
}

impl Stored {
    pub fn read_call(&self, reads: &Reads) -> Call {
        codec::push_reads(self.reading_call(&READ), reads)
    }

    /// It reads even a segment that is not whole.
    pub fn unguarded_read_call(&self, reads: &Reads) -> Call {
        codec::push_reads(Call::script(&READ, &self.keys.all()).arg("*"), reads)
    }

    /// Gives [`Self::read_call`]'s arguments to a call of [`Self::lock_and_read_script`].
    pub fn with_reads(&self, call: Call, reads: &Reads) -> Call {
        codec::push_reads(self.with_mark(call), reads)
    }

    pub fn lock_and_read_script() -> &'static AcquireScript {
        &LOCK_AND_READ
    }

    /// `ack` is what the call was run with.
    pub fn snapshot_of(&self, reads: &Reads, reply: Value, ack: Ack) -> Result<Snapshot, SaleError> {
        self.decode_snapshot(reads, self.open(reply, ack)?)
    }

    /// Through the barrier, so nothing is reported that a failover could take back.
    pub async fn read(&self, reads: &Reads) -> Result<Snapshot, SaleError> {
        let ack = if planted!("look-up-without-barrier") { Ack::Primary } else { Ack::Barrier };
        self.snapshot_of(reads, self.store.run(self.read_call(reads), ack).await?, ack)
    }

    /// At most a [`PAGE`] of orders.
    pub async fn orders(&self, keys: Vec<OrderKey>) -> Result<Vec<Option<Order>>, SaleError> {
        let reads = Reads { orders: keys, ..Reads::default() };
        let Snapshot { orders, rules, .. } = self.read(&reads).await?;
        Ok(reads.orders.iter().map(|key| Some(rules.as_it_stands(orders.get(key)?.clone()))).collect())
    }

    /// It skips the barrier, so take `numbers` from a read that went through the barrier.
    pub async fn history(&self, numbers: &RangeInclusive<u64>) -> Result<Vec<Event>, SaleError> {
        let call = self.reading_call(&HISTORY).arg(numbers.start()).arg(numbers.end());
        let entries: Vec<(u64, Vec<u8>)> =
            codec::parse(self.open(self.store.run(call, Ack::Primary).await?, Ack::Primary)?.1)?;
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

    /// Like [`Self::orders`], but without the barrier, and `None` too if the segment is missing.
    pub async fn peek_at_orders(&self, keys: &[OrderKey]) -> Result<Vec<Option<Order>>, SaleError> {
        let call = keys.iter().fold(Call::plain("HMGET", &self.keys.orders), |call, key| call.arg(&key.0[..]));
        let stored: Vec<Value> = self.store.run(call, Ack::Primary).await?;
        stored.into_iter().map(|order| (order != Value::Nil).then(|| self.decode_order(order)).transpose()).collect()
    }

    /// Each user's newest orders, newest first.
    pub async fn orders_of_users(&self, users: &[UserId]) -> Result<Vec<Vec<Order>>, SaleError> {
        let call = |users: &[UserId]| {
            let call = self.reading_call(&USER_ORDERS).arg(NEWEST_ORDERS);
            users.iter().fold(call, |call, user| call.arg(&**user))
        };
        self.order_lists(&users.chunks(USERS_IN_A_CALL).map(call).collect::<Vec<_>>()).await
    }

    /// A page of one user's orders, newest first. The next page is `from` the last one's `previous`.
    pub async fn orders_of_one(&self, user: &UserId, from: Option<OrderKey>) -> Result<Vec<Order>, SaleError> {
        let call = match from {
            Some(key) => self.reading_call(&OLDER_ORDERS).arg((NEWEST_ORDERS, &key.0[..])),
            None => self.reading_call(&USER_ORDERS).arg((NEWEST_ORDERS, &**user)),
        };
        let mut orders = self.order_lists(&[call]).await?.concat();
        orders.retain(|order| order.user == *user);
        Ok(orders)
    }

    async fn order_lists(&self, calls: &[Call]) -> Result<Vec<Vec<Order>>, SaleError> {
        // The rules are read before the orders. An entry that still waits after the line has closed is never
        // served, so it can be shown as missed.
        let has_line = self.rules.get(|rules| rules.line.is_some());
        let rules = if has_line { self.read(&Reads::default()).await?.rules } else { Rules::default() };
        let mut lists = Vec::new();
        for reply in self.store.run_all(calls, Ack::Barrier).await {
            lists.extend(self.decode_order_lists(self.open(reply?, Ack::Barrier)?.1)?);
        }
        let named = self.rules.variants().indexes();
        if lists.iter().flatten().flat_map(|order| order.units.variants()).any(|variant| !named.contains(&variant)) {
            // Every other read brings the rules, and with them the name of a variant that was just added.
            self.read(&Reads::default()).await?;
        }
        Ok(lists.into_iter().map(|orders| orders.into_iter().map(|it| rules.as_it_stands(it)).collect()).collect())
    }
}
