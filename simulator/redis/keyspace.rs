//! One server's keys, and the commands on keys of any type.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::reply::{Bytes, Reply, number};

pub type StreamId = (u64, u64);
/// The error is the text of Redis's reply.
pub type Outcome<T = Reply> = Result<T, &'static str>;

pub const WRONG_TYPE: &str = "WRONGTYPE Operation against a key holding the wrong kind of value";
pub const SYNTAX: &str = "ERR syntax error";

#[derive(Clone)]
pub enum Data {
    Text(Bytes),
    Hash(BTreeMap<Bytes, Bytes>),
    Sorted(BTreeMap<Bytes, f64>),
    List(VecDeque<Bytes>),
    Stream(Vec<(StreamId, Vec<Bytes>)>),
}

/// Cheap to clone, since a replica is sent a key's whole new value.
#[derive(Clone)]
pub struct Item {
    pub data: Rc<Data>,
    pub expires_at: Option<i64>,
}

#[derive(Clone, Default)]
pub struct Keyspace {
    pub items: BTreeMap<Bytes, Item>,
    /// The keys that were really written, since this was last emptied. `WAIT` covers only such writes.
    pub written: Vec<Bytes>,
    /// Those that were found expired meanwhile. Replicas hear of that too, even from a script that only reads.
    pub expired: Vec<Bytes>,
    /// The server's clock, in ms.
    pub now: i64,
}

impl Keyspace {
    pub fn field(&self, key: &[u8], name: &[u8]) -> Option<&Bytes> {
        if let Data::Hash(hash) = &*self.items.get(key)?.data { hash.get(name) } else { None }
    }

    pub fn item(&self, key: &[u8]) -> Option<&Item> {
        self.items.get(key).filter(|item| item.expires_at.is_none_or(|end| self.now <= end))
    }

    pub fn data(&self, key: &[u8]) -> Option<&Data> {
        self.item(key).map(|item| &*item.data)
    }

    pub fn put(&mut self, key: &[u8], item: Option<Item>) {
        match item {
            Some(item) => self.items.insert(key.to_vec(), item),
            None => self.items.remove(key),
        };
        self.written.push(key.to_vec());
    }

    /// Changes a key's value, which starts as `empty`. `change` also says whether it wrote.
    pub fn change(
        &mut self,
        key: &[u8],
        empty: Data,
        change: impl FnOnce(&mut Data) -> Outcome<(Reply, bool)>,
    ) -> Outcome {
        let mut item = self.item(key).cloned().unwrap_or(Item { data: Rc::new(empty), expires_at: None });
        let (reply, has_written) = change(Rc::make_mut(&mut item.data))?;
        let is_empty = match &*item.data {
            Data::Hash(fields) => fields.is_empty(),
            Data::Sorted(members) => members.is_empty(),
            Data::List(elements) => elements.is_empty(),
            Data::Text(_) | Data::Stream(_) => false,
        };
        if has_written {
            self.put(key, (!is_empty).then_some(item));
        }
        Ok(reply)
    }

    pub fn run(&mut self, name: &str, arguments: &[Bytes]) -> Reply {
        let keys = if matches!(name, "EXISTS" | "DEL" | "UNLINK") { arguments.len() } else { 1 };
        arguments.iter().take(keys).for_each(|key| self.drop_if_expired(key));
        let outcome = match (name, arguments) {
            ("TIME", []) => {
                Ok(Reply::Array(vec![Reply::text(self.now / 1_000), Reply::text(self.now % 1_000 * 1_000)]))
            }
            ("EXISTS", keys) => Ok(Reply::count(keys.iter().filter(|key| self.item(key).is_some()).count())),
            ("DEL" | "UNLINK", keys) => Ok(Reply::count(keys.iter().filter(|key| self.delete(key)).count())),
            ("PTTL", [key]) => {
                Ok(Reply::Int(self.item(key).map_or(-2, |item| item.expires_at.map_or(-1, |end| end - self.now))))
            }
            ("EXPIRE", [key, seconds]) => integer(seconds).map(|seconds| self.expire(key, seconds * 1_000, false)),
            ("PEXPIRE", [key, ms, greater @ ..]) => integer(ms).map(|ms| self.expire(key, ms, !greater.is_empty())),
            ("PERSIST", [key]) => {
                let expiring = self.item(key).filter(|item| item.expires_at.is_some()).cloned();
                Ok(Reply::count(
                    expiring.map(|item| self.put(key, Some(Item { expires_at: None, ..item }))).iter().count(),
                ))
            }
            ("GET", [key]) => self.text(key).map(Reply::bulk_or_nil),
            ("SET", [key, value, options @ ..]) => self.set(key, value, options),
            ("INCR", [key]) => self.add(key, 1),
            ("DECR", [key]) => self.add(key, -1),
            ("INCRBY", [key, amount]) => integer(amount).and_then(|amount| self.add(key, amount)),
            ("DECRBY", [key, amount]) => integer(amount).and_then(|amount| self.add(key, -amount)),
            // In one step, and for a pattern that is a prefix.
            ("SCAN", [_cursor, _match, pattern, ..]) => {
                let matching = self.items.keys().filter(|key| key.starts_with(&pattern[..pattern.len() - 1]));
                Ok(Reply::Array(vec![Reply::text(0), Reply::Array(matching.cloned().map(Reply::Bulk).collect())]))
            }
            (_, [key, rest @ ..]) if name.starts_with('H') => self.on_hash(name, key, rest),
            (_, [key, rest @ ..]) if name.starts_with('Z') => self.on_sorted_set(name, key, rest),
            (_, [key, rest @ ..]) if name.starts_with('X') => self.on_stream(name, key, rest),
            (_, [key, rest @ ..]) => self.on_list(name, key, rest),
            _ => unknown(name),
        };
        outcome.unwrap_or_else(Reply::error)
    }

    /// As Redis does on any access. Only a key that nobody saw expired comes back if the clock is set back.
    fn drop_if_expired(&mut self, key: &[u8]) {
        if self.items.contains_key(key) && self.item(key).is_none() {
            self.items.remove(key);
            self.expired.push(key.to_vec());
        }
    }

    fn delete(&mut self, key: &[u8]) -> bool {
        self.item(key).is_some().then(|| self.put(key, None)).is_some()
    }

    fn expire(&mut self, key: &[u8], life: i64, only_if_greater: bool) -> Reply {
        let end = self.now + life;
        let item = self.item(key).filter(|item| !only_if_greater || item.expires_at.is_some_and(|old| end > old));
        let Some(item) = item.cloned() else { return Reply::Int(0) };
        self.put(key, (life > 0).then_some(Item { expires_at: Some(end), ..item }));
        Reply::Int(1)
    }

    fn text(&self, key: &[u8]) -> Outcome<Option<&Bytes>> {
        self.data(key).map(|data| if let Data::Text(text) = data { Ok(text) } else { Err(WRONG_TYPE) }).transpose()
    }

    fn set(&mut self, key: &[u8], value: &[u8], options: &[Bytes]) -> Outcome {
        let expires_at = match options {
            [] => None,
            [option] if option == b"NX" && self.item(key).is_some() => return Ok(Reply::Nil),
            [option] if option == b"NX" => None,
            [option, ms] if option == b"PX" => Some(self.now + integer(ms)?),
            [option, ms] if option == b"PXAT" => Some(integer(ms)?),
            _ => return Err(SYNTAX),
        };
        if expires_at.is_some_and(|end| end < self.now) {
            self.delete(key);
        } else {
            self.put(key, Some(Item { data: Rc::new(Data::Text(value.to_vec())), expires_at }));
        }
        Ok(Reply::ok())
    }

    fn add(&mut self, key: &[u8], amount: i64) -> Outcome {
        self.change(key, Data::Text(b"0".into()), |data| {
            let Data::Text(text) = data else { return Err(WRONG_TYPE) };
            let sum = integer(text)? + amount;
            *text = sum.to_string().into_bytes();
            Ok((Reply::Int(sum), true))
        })
    }
}

pub fn integer(bytes: &[u8]) -> Outcome<i64> {
    number(bytes).ok_or("ERR value is not an integer or out of range")
}

/// A model that answered with an error here would hide that the product went untested.
pub fn unknown(name: &str) -> Outcome {
    panic!("the model of Redis lacks this form of {name}")
}
