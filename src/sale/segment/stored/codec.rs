//! Between the ledger's types and what the scripts take and give. Counters and rules are stored
//! as text, for an operator to read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::hash::Hash;
use std::str::FromStr;

use foldhash::{HashMap, HashMapExt};
use redis::{FromRedisValue, Value};

use super::{Stored, layout};
use crate::ledger::{
    Counters, CountersByVariant, Event, Mark, Order, OrderKey, OrderRef, Reads, RestockKey, Restocks, Scope,
    SegmentIndex, Snapshot, Summary, Timestamp, Transferred, VariantIndex,
};
use crate::sale::error::SaleError;
use crate::sale::terms::check_format;
use crate::store::Call;

pub const SENT: &str = "sent:";
pub const RECEIVED: &str = "received:";
pub const RESTOCK: &str = "restock:";
/// No sale counts this far. A higher number is damage, and sums of such numbers could overflow.
const LARGEST_COUNT: u64 = 1 << 54;

/// A name or number that is about one variant: `held:3`. The first has no suffix, as in format 1.
pub struct OfVariant<T>(pub T, pub VariantIndex);

impl<T: Display> Display for OfVariant<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(text, 0) => text.fmt(f),
            Self(text, variant) => write!(f, "{text}:{variant}"),
        }
    }
}

fn split_variant(text: &str) -> Option<(&str, VariantIndex)> {
    text.split_once(':').map_or(Some((text, 0)), |(text, variant)| Some((text, variant.parse().ok()?)))
}

/// The arguments of `read.lua`.
pub fn push_reads(mut call: Call, reads: &Reads) -> Call {
    call.push(reads.users.len());
    reads.users.iter().for_each(|user| call.push(&**user));
    call.push(reads.orders.len());
    reads.orders.iter().for_each(|key| call.push(&key.0[..]));
    call.push(reads.receivers.len() + reads.donors.len() + reads.restocks.len());
    reads.receivers.iter().for_each(|peer| call.push(transfer_field(SENT, *peer)));
    reads.donors.iter().for_each(|peer| call.push(transfer_field(RECEIVED, *peer)));
    reads.restocks.iter().for_each(|key| call.push(restock_field(*key)));
    match &reads.variants {
        Scope::Only(variants) if !reads.variants.is_wide() => {
            variants.iter().for_each(|variant| call.push(OfVariant("", *variant).to_string()));
        }
        _ => call.push("all"),
    }
    call
}

/// Carries the user, so that a sweep knows whose account to read.
pub fn encode_hold(key: OrderKey, user: &str) -> Vec<u8> {
    [&key.0, user.as_bytes()].concat()
}

pub fn decode_hold(bytes: &[u8]) -> Result<OrderRef, SaleError> {
    let decode = |(key, user): (&[u8; 13], &[u8])| {
        Some(OrderRef { key: OrderKey(*key), user: str::from_utf8(user).ok()?.parse().ok()? })
    };
    bytes.split_first_chunk().and_then(decode).ok_or_else(|| damaged("a hold"))
}

pub fn transfer_field(direction: &str, (variant, peer): (VariantIndex, SegmentIndex)) -> String {
    let variant = if planted!("transfers-mix-up-variants") { variant.min(1) } else { variant };
    format!("{direction}{}", OfVariant(peer, variant))
}

pub fn restock_field(key: RestockKey) -> String {
    format!("{RESTOCK}{:032x}", key.0)
}

pub fn counter_fields(counters: &Counters) -> [(&'static str, u64); 7] {
    named(&mut counters.clone()).map(|(name, value)| (name, *value))
}

impl Stored {
    pub(super) fn decode_snapshot(&self, reads: &Reads, (mark, reply): (Mark, Value)) -> Result<Snapshot, SaleError> {
        let (time, stock, accounts, orders, transfers, waiting): (u64, Value, _, _, Vec<Option<String>>, u64) =
            parse(reply)?;
        let stock = self.decode_stock(time, stock, &reads.variants)?;
        let mut transfers = transfers.into_iter();
        let mut totals = |peers: &BTreeSet<_>| {
            let present = peers.iter().zip(&mut transfers).filter_map(|(peer, units)| Some((*peer, units?)));
            present.map(|(peer, units)| Ok((peer, count(&units, "a transfer")?))).collect::<Result<_, SaleError>>()
        };
        let (sent, received) = (totals(&reads.receivers)?, totals(&reads.donors)?);
        let restocks = reads.restocks.iter().zip(transfers).filter_map(|(key, restock)| Some((*key, restock?)));
        let account = |bytes: &mut &[u8]| {
            layout::take_account(bytes).filter(|it| it.units.iter().all(|(_, count)| count <= LARGEST_COUNT))
        };
        Ok(Snapshot {
            mark,
            waiting,
            accounts: decode_present(&reads.users, accounts, account)?,
            orders: decode_present(&reads.orders, orders, |bytes| self.layout.take_order(bytes))?,
            sent,
            received,
            restocks: restocks.map(|(key, it)| Ok((key, decode_restock(&it)?))).collect::<Result<_, SaleError>>()?,
            ..stock
        })
    }

    /// `transfers` has the fields that were read before. `None` if the hash has further ones that the reply lacks.
    pub(super) fn decode_summary(
        &self,
        (mark, reply): (Mark, Value),
        mut transfers: BTreeMap<String, String>,
    ) -> Result<Option<Summary>, SaleError> {
        let (stock, read, size, orders, holds, waiting): (Value, Vec<(String, String)>, usize, u64, u64, u64) =
            parse(reply)?;
        transfers.extend(read);
        if transfers.len() != size {
            return Ok(None);
        }
        let Snapshot { counters, last_event, .. } = self.decode_stock(0, stock, &Scope::All)?;
        let under = |prefix: &'static str| {
            transfers.iter().filter_map(move |(field, value)| Some((field.strip_prefix(prefix)?, value.as_str())))
        };
        let total = |(peer, units): (&str, &str)| {
            Ok((number_of_variant(peer).ok_or_else(|| damaged("a transfer"))?, count(units, "a transfer")?))
        };
        let totals = |prefix| under(prefix).map(total).collect::<Result<Transferred, SaleError>>();
        Ok(Some(Summary {
            counters,
            last_event,
            mark,
            orders,
            holds,
            waiting,
            sent: totals(SENT)?,
            received: totals(RECEIVED)?,
            restocks: decode_restocks(&transfers)?,
        }))
    }

    pub(super) fn decode_order(&self, order: Value) -> Result<Order, SaleError> {
        let Value::BulkString(bytes) = order else { return Err(damaged("an order")) };
        self.layout.take_order(&mut &bytes[..]).ok_or_else(|| damaged("an order"))
    }

    pub(super) fn decode_order_lists(&self, reply: Value) -> Result<Vec<Vec<Order>>, SaleError> {
        let lists = parse::<Vec<Vec<Value>>>(reply)?;
        lists.into_iter().map(|orders| orders.into_iter().map(|order| self.decode_order(order)).collect()).collect()
    }

    pub(super) fn decode_events(&self, mut bytes: &[u8]) -> Result<Vec<Event>, SaleError> {
        let next =
            || (!bytes.is_empty()).then(|| self.layout.take_event(&mut bytes).ok_or_else(|| damaged("an event")));
        std::iter::from_fn(next).collect()
    }

    /// What the hash `stock` holds. `time` is in µs.
    pub(super) fn decode_stock(&self, time: u64, hash: Value, scope: &Scope) -> Result<Snapshot, SaleError> {
        let fields: Vec<(String, String)> = parse(hash)?;
        let text = |name: &str| fields.iter().find(|(field, _)| field == name).map_or("", |(_, value)| value);
        let number = |name: &str, text: &str| count(text, format_args!("the field `{name}`"));
        check_format(number("format", text("format"))?)?;
        let rules = self.rules.decode(text("rules").as_bytes()).ok_or_else(|| damaged("the field `rules`"))?;
        let mut counters: CountersByVariant = match scope {
            Scope::All => rules.stock_indexes().map(|variant| (variant, Counters::default())).collect(),
            Scope::Only(variants) => variants.iter().map(|variant| (*variant, Counters::default())).collect(),
        };
        // The first variant's counters are always stored. Another's are absent until they first rise.
        for (name, value) in counters.get_mut(&0).into_iter().flat_map(named) {
            *value = number(name, text(name))?;
        }
        for (field, text) in &fields {
            let Some((name, variant @ 1..)) = split_variant(field) else { continue };
            for (_, value) in counters.get_mut(&variant).into_iter().flat_map(named).filter(|(own, _)| *own == name) {
                *value = number(field, text)?;
            }
        }
        let or_zero = |name: &str| if text(name).is_empty() { Ok(0) } else { number(name, text(name)) };
        Ok(Snapshot {
            now: Timestamp((time / 1_000).cast_signed()),
            microseconds: time % 1_000,
            rules,
            last_event: number("events", text("events"))?,
            epoch: or_zero("epoch")?,
            resting_until: Timestamp(or_zero("resting_until")?.cast_signed()),
            counters,
            ..Snapshot::default()
        })
    }
}

fn named(counters: &mut Counters) -> [(&'static str, &mut u64); 7] {
    [
        ("available", &mut counters.available),
        ("held", &mut counters.held),
        ("sold", &mut counters.sold),
        ("ordered", &mut counters.ordered),
        ("returned", &mut counters.returned),
        ("stocked", &mut counters.stocked),
        ("withdrawn", &mut counters.withdrawn),
    ]
}

pub fn decode_mark(mark: &Value) -> Result<Mark, SaleError> {
    let text = if let Value::BulkString(bytes) = mark { str::from_utf8(bytes).ok() } else { None };
    text.and_then(|text| Mark::parse(text).ok()).ok_or_else(|| damaged("the field `terms`"))
}

/// From all the fields of `transfers`.
pub fn decode_restocks(transfers: &BTreeMap<String, String>) -> Result<Restocks, SaleError> {
    let restock = |(key, restock): (&str, &str)| {
        Ok((RestockKey(u128::from_str_radix(key, 16).map_err(|_| damaged("a restock"))?), decode_restock(restock)?))
    };
    transfers.iter().filter_map(|(field, value)| Some((field.strip_prefix(RESTOCK)?, &**value))).map(restock).collect()
}

fn decode_restock(text: &str) -> Result<(VariantIndex, i64), SaleError> {
    number_of_variant(text).ok_or_else(|| damaged("a restock"))
}

fn number_of_variant<T: FromStr>(text: &str) -> Option<(VariantIndex, T)> {
    split_variant(text).and_then(|(number, variant)| Some((variant, number.parse().ok()?)))
}

fn decode_present<K: Clone + Eq + Hash, V>(
    keys: &[K],
    values: Vec<Value>,
    take: impl Fn(&mut &[u8]) -> Option<V>,
) -> Result<HashMap<K, V>, SaleError> {
    // Sized for every key, since the batch is about to add the absent ones.
    let mut present = HashMap::with_capacity(keys.len());
    for (key, value) in keys.iter().zip(values) {
        if let Value::BulkString(bytes) = value {
            present.insert(key.clone(), take(&mut &bytes[..]).ok_or_else(|| damaged("an order or account"))?);
        }
    }
    Ok(present)
}

fn count(text: &str, what: impl Display) -> Result<u64, SaleError> {
    text.parse().ok().filter(|count| *count <= LARGEST_COUNT).ok_or_else(|| damaged(what))
}

pub fn parse<T: FromRedisValue>(value: Value) -> Result<T, SaleError> {
    T::from_redis_value(value).map_err(|_| damaged("a value"))
}

pub fn damaged(what: impl Display) -> SaleError {
    SaleError::Unreadable(format!("{what} of a segment is damaged"))
}
