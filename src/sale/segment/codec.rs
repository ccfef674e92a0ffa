//! Between the ledger's types and what the scripts take and give. Counters and rules are stored
//! as text, for an operator to read; orders, accounts and events as postcard, to be small.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use redis::{FromRedisValue, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ledger::{
    Books, Counters, Event, Order, OrderKey, OrderRef, Reads, RestockKey, Rules, SegmentIndex, Snapshot, Status,
    Timestamp, Writes,
};
use crate::sale::SaleError;
use crate::sale::record::check_format;
use crate::store::Call;

const SENT: &str = "sent:";
const RECEIVED: &str = "received:";
const RESTOCK: &str = "restock:";

/// The arguments of `read.lua`.
pub fn push_reads(mut call: Call, reads: &Reads) -> Call {
    call.push(reads.users.len());
    reads.users.iter().for_each(|user| call.push(&**user));
    call.push(reads.orders.len());
    reads.orders.iter().for_each(|key| call.push(&key.0[..]));
    call.push(reads.receivers.len() + reads.donors.len() + reads.restocks.len());
    reads.receivers.iter().for_each(|to| call.push(format!("{SENT}{to}")));
    reads.donors.iter().for_each(|from| call.push(format!("{RECEIVED}{from}")));
    reads.restocks.iter().for_each(|key| call.push(restock_field(*key)));
    call
}

/// The arguments of `commit.lua`.
pub fn push_writes(mut call: Call, writes: &Writes) -> Call {
    let mut scratch = Vec::new();
    call.push((writes.rules_version, writes.counters.events));
    call.push(&writes.events.iter().fold(Vec::new(), append)[..]);

    let counters = counter_fields(&writes.counters).into_iter().zip(counter_fields(&writes.counters_before));
    let changed: Vec<_> = counters.filter(|(new, old)| new != old).map(|(new, _)| new).collect();
    call.push((2 * changed.len(), changed));

    call.push(2 * writes.accounts.len());
    for (user, account) in &writes.accounts {
        call.push((&**user, encode(&mut scratch, account)));
    }
    call.push(2 * writes.events.len());
    for Event::Order(order) in &writes.events {
        call.push((&order.key.0[..], encode(&mut scratch, order)));
    }
    call.push(2 * (writes.sent.len() + writes.received.len() + writes.restocks.len()));
    writes.sent.iter().for_each(|(to, units)| call.push((format!("{SENT}{to}"), units)));
    writes.received.iter().for_each(|(from, units)| call.push((format!("{RECEIVED}{from}"), units)));
    writes.restocks.iter().for_each(|(key, units)| call.push((restock_field(*key), units)));

    let orders = || writes.events.iter().map(|Event::Order(order)| order);
    let begun = || orders().filter(|order| order.status == Status::Held);
    call.push(2 * begun().count());
    begun().for_each(|order| call.push((order.expires_at.unwrap_or_default().0, encode_hold(order))));
    // Only the first change of an order can be the end of a hold.
    let ended = || orders().filter(|order| order.version == 2);
    call.push(ended().count());
    ended().for_each(|order| call.push(encode_hold(order)));
    call
}

/// Carries the user, so that a sweep knows whose account to read.
fn encode_hold(order: &Order) -> Vec<u8> {
    [&order.key.0, order.user.as_bytes()].concat()
}

pub fn decode_hold(bytes: &[u8]) -> Result<OrderRef, SaleError> {
    let decode = |(key, user): (&[u8; 13], &[u8])| {
        Some(OrderRef { key: OrderKey(*key), user: str::from_utf8(user).ok()?.parse().ok()? })
    };
    bytes.split_first_chunk().and_then(decode).ok_or_else(|| damaged("a hold"))
}

fn restock_field(key: RestockKey) -> String {
    format!("{RESTOCK}{:032x}", key.0)
}

pub fn counter_fields(counters: &Counters) -> [(&'static str, u64); 8] {
    named(&mut counters.clone()).map(|(name, value)| (name, *value))
}

pub fn encode_rules(rules: &Rules) -> String {
    serde_json::to_string(rules).expect("rules are plain data")
}

pub fn decode_snapshot(reads: &Reads, reply: Value) -> Result<Snapshot, SaleError> {
    let (now, stock, accounts, orders, transfers): (i64, Value, Vec<Value>, Vec<Value>, Vec<Option<i64>>) =
        parse(reply)?;
    let (counters, rules) = decode_stock(stock)?;
    let mut transfers = transfers.into_iter();
    let mut totals = |peers: &[SegmentIndex]| {
        peers
            .iter()
            .zip(&mut transfers)
            .filter_map(|(peer, units)| Some((*peer, units?.unsigned_abs())))
            .collect::<BTreeMap<_, _>>()
    };
    Ok(Snapshot {
        now: Timestamp(now),
        rules,
        counters,
        accounts: decode_present(&reads.users, accounts)?,
        orders: decode_present(&reads.orders, orders)?,
        sent: totals(&reads.receivers),
        received: totals(&reads.donors),
        restocks: reads.restocks.iter().zip(transfers).filter_map(|(key, units)| Some((*key, units?))).collect(),
    })
}

pub fn decode_books(reply: Value) -> Result<Books, SaleError> {
    let (stock, transfers, orders, holds): (Value, HashMap<String, i64>, u64, u64) = parse(reply)?;
    let under = |prefix: &'static str| {
        transfers.iter().filter_map(move |(field, units)| Some((field.strip_prefix(prefix)?, *units)))
    };
    let totals =
        |prefix| under(prefix).filter_map(|(peer, units)| Some((peer.parse().ok()?, units.unsigned_abs()))).collect();
    let restocks = under(RESTOCK).map(|(_, units)| units).collect();
    Ok(Books {
        counters: decode_stock(stock)?.0,
        orders,
        holds,
        sent: totals(SENT),
        received: totals(RECEIVED),
        restocks,
    })
}

pub fn decode_order_lists(reply: Value) -> Result<Vec<Vec<Order>>, SaleError> {
    let decode = |order: Value| match order {
        Value::BulkString(bytes) => postcard::from_bytes(&bytes).map_err(|_| damaged("an order")),
        _ => Err(damaged("an order")),
    };
    parse::<Vec<Vec<Value>>>(reply)?.into_iter().map(|orders| orders.into_iter().map(decode).collect()).collect()
}

pub fn decode_events(mut bytes: &[u8]) -> Result<Vec<Event>, SaleError> {
    let mut events = Vec::new();
    while !bytes.is_empty() {
        let (event, rest) = postcard::take_from_bytes(bytes).map_err(|_| damaged("an event"))?;
        events.push(event);
        bytes = rest;
    }
    Ok(events)
}

fn named(counters: &mut Counters) -> [(&'static str, &mut u64); 8] {
    [
        ("available", &mut counters.available),
        ("held", &mut counters.held),
        ("sold", &mut counters.sold),
        ("ordered", &mut counters.ordered),
        ("returned", &mut counters.returned),
        ("stocked", &mut counters.stocked),
        ("withdrawn", &mut counters.withdrawn),
        ("events", &mut counters.events),
    ]
}

fn decode_stock(hash: Value) -> Result<(Counters, Rules), SaleError> {
    let fields: Vec<(String, String)> = parse(hash)?;
    let text = |name: &str| fields.iter().find(|(field, _)| field == name).map_or("", |(_, value)| value);
    let number = |name: &str| text(name).parse::<u64>().map_err(|_| damaged(&format!("the field `{name}`")));
    check_format(number("format")?)?;
    let mut counters = Counters::default();
    for (name, value) in named(&mut counters) {
        *value = number(name)?;
    }
    Ok((counters, serde_json::from_str(text("rules")).map_err(|_| damaged("the field `rules`"))?))
}

fn decode_present<K: Clone + Eq + Hash, V: DeserializeOwned>(
    keys: &[K],
    values: Vec<Value>,
) -> Result<HashMap<K, V>, SaleError> {
    // Sized for every key, since the batch is about to add the absent ones.
    let mut present = HashMap::with_capacity(keys.len());
    for (key, value) in keys.iter().zip(values) {
        if let Value::BulkString(bytes) = value {
            present.insert(key.clone(), postcard::from_bytes(&bytes).map_err(|_| damaged("an order or account"))?);
        }
    }
    Ok(present)
}

fn encode<'a>(scratch: &'a mut Vec<u8>, value: &impl Serialize) -> &'a [u8] {
    scratch.clear();
    *scratch = append(std::mem::take(scratch), value);
    scratch
}

fn append(bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("the ledger's types are plain data")
}

fn parse<T: FromRedisValue>(value: Value) -> Result<T, SaleError> {
    T::from_redis_value(value).map_err(|_| damaged("a counter"))
}

fn damaged(what: &str) -> SaleError {
    SaleError::Unreadable(format!("{what} of a segment is damaged"))
}
