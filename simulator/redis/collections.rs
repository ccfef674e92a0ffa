//! The commands on hashes, sorted sets, lists and streams.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Bound, RangeBounds};

use super::keyspace::{Data, Keyspace, Outcome, SYNTAX, StreamId, WRONG_TYPE, integer, unknown};
use super::reply::{Bytes, Reply, number};

/// Reads a key's value as one kind of [`Data`]. A missing key is an empty one.
macro_rules! read {
    ($keyspace:ident, $key:ident, $kind:ident) => {
        match $keyspace.data($key) {
            None => &Default::default(),
            Some(Data::$kind(value)) => value,
            Some(_) => return Err(WRONG_TYPE),
        }
    };
}

/// Changes a key's value as one kind of [`Data`]. The body gives the reply, and whether it wrote.
macro_rules! change {
    ($keyspace:ident, $key:ident, $kind:ident, |$value:ident| $body:expr) => {
        $keyspace.change($key, Data::$kind(Default::default()), |data| {
            let Data::$kind($value) = data else { return Err(WRONG_TYPE) };
            Ok($body)
        })
    };
}

impl Keyspace {
    pub fn on_hash(&mut self, name: &str, key: &[u8], arguments: &[Bytes]) -> Outcome {
        let hash: &BTreeMap<Bytes, Bytes> = read!(self, key, Hash);
        match (name, arguments) {
            ("HGET", [field]) => Ok(Reply::bulk_or_nil(hash.get(field))),
            ("HMGET", [_, ..]) => {
                Ok(Reply::Array(arguments.iter().map(|it| Reply::bulk_or_nil(hash.get(it))).collect()))
            }
            ("HGETALL", []) => Ok(bulks(hash.iter().flat_map(|(field, value)| [field, value]))),
            // In one step.
            ("HSCAN", [_cursor, ..]) => Ok(Reply::Array(vec![Reply::text(0), self.on_hash("HGETALL", key, &[])?])),
            ("HINCRBY", [field, amount]) => change!(self, key, Hash, |hash| {
                let sum = hash.get(field).map_or(Ok(0), |old| integer(old))? + integer(amount)?;
                hash.insert(field.clone(), sum.to_string().into_bytes());
                (Reply::Int(sum), true)
            }),
            ("HKEYS", []) => Ok(bulks(hash.keys())),
            ("HEXISTS", [field]) => Ok(Reply::Int(hash.contains_key(field).into())),
            ("HLEN", []) => Ok(Reply::count(hash.len())),
            ("HSETNX", [field, _]) if hash.contains_key(field) => Ok(Reply::Int(0)),
            ("HSET" | "HSETNX", [_, _, ..]) => change!(self, key, Hash, |hash| {
                let added = arguments.chunks(2).filter(|pair| hash.insert(pair[0].clone(), pair[1].clone()).is_none());
                (Reply::count(added.count()), true)
            }),
            ("HDEL", fields) => {
                change!(self, key, Hash, |hash| counted(fields.iter().filter_map(|field| hash.remove(field)).count()))
            }
            _ => unknown(name),
        }
    }

    pub fn on_sorted_set(&mut self, name: &str, key: &[u8], arguments: &[Bytes]) -> Outcome {
        let set: &BTreeMap<Bytes, f64> = read!(self, key, Sorted);
        match (name, arguments) {
            ("ZCARD", []) => Ok(Reply::count(set.len())),
            ("ZSCORE", [member]) => Ok(set.get(member).map_or(Reply::Nil, Reply::text)),
            ("ZRANK", [member]) => {
                Ok(in_order(set).iter().position(|it| it.0 == member).map_or(Reply::Nil, Reply::count))
            }
            ("ZLEXCOUNT", [_lowest, end]) => {
                Ok(Reply::count(set.keys().filter(|member| member[..] < end[1..]).count()))
            }
            ("ZRANGE", [from, to, options @ ..]) => range(set, from, to, options),
            ("ZADD", [option, _, member]) if option == b"NX" && set.contains_key(member) => Ok(Reply::Int(0)),
            ("ZADD", [option, new, member]) if option == b"GT" && set.get(member).copied() >= number(new) => {
                Ok(Reply::Int(0))
            }
            ("ZADD", [option, _, _]) if option == b"NX" || option == b"GT" => {
                self.on_sorted_set(name, key, &arguments[1..])
            }
            ("ZADD", [_, _, ..]) => change!(self, key, Sorted, |set| {
                let (size, mut has_changed) = (set.len(), false);
                for pair in arguments.chunks(2) {
                    let score = number(&pair[0]).ok_or("ERR value is not a valid float")?;
                    has_changed |= set.insert(pair[1].clone(), score) != Some(score);
                }
                (Reply::count(set.len() - size), has_changed)
            }),
            ("ZREM", members) => {
                change!(self, key, Sorted, |set| counted(members.iter().filter_map(|it| set.remove(it)).count()))
            }
            ("ZREMRANGEBYSCORE", [from, to]) => change!(self, key, Sorted, |set| {
                let scores = (score_bound(from)?, score_bound(to)?);
                counted(set.extract_if(.., |_, score| scores.contains(score)).count())
            }),
            _ => unknown(name),
        }
    }

    pub fn on_list(&mut self, name: &str, key: &[u8], arguments: &[Bytes]) -> Outcome {
        let list: &VecDeque<Bytes> = read!(self, key, List);
        let position = |element: &Bytes| list.iter().position(|other| other == element);
        match (name, arguments) {
            ("LLEN", []) => Ok(Reply::count(list.len())),
            ("LINDEX", [index]) if index == b"0" => Ok(Reply::bulk_or_nil(list.front())),
            ("LPOS", [element]) => Ok(position(element).map_or(Reply::Nil, Reply::count)),
            ("LREM", [count, element]) if count == b"1" => {
                let index = position(element);
                change!(self, key, List, |list| counted(index.and_then(|index| list.remove(index)).iter().count()))
            }
            ("RPUSH", [element]) => change!(self, key, List, |list| {
                list.push_back(element.clone());
                (Reply::count(list.len()), true)
            }),
            _ => unknown(name),
        }
    }

    pub fn on_stream(&mut self, name: &str, key: &[u8], arguments: &[Bytes]) -> Outcome {
        let stream: &Vec<(StreamId, Vec<Bytes>)> = read!(self, key, Stream);
        let id_text = |(time, number): StreamId| Reply::text(format!("{time}-{number}"));
        match (name, arguments) {
            ("XRANGE", [from, to, count @ ..]) => {
                let ids = (id_bound(from, 0)?, id_bound(to, u64::MAX)?);
                let count = count.last().map_or(Ok(i64::MAX), |count| integer(count))? as usize;
                let entries = stream.iter().filter(|(id, _)| ids.contains(id)).take(count);
                Ok(Reply::Array(entries.map(|(id, fields)| Reply::Array(vec![id_text(*id), bulks(fields)])).collect()))
            }
            ("XADD", [id, fields @ ..]) => change!(self, key, Stream, |stream| {
                let Bound::Included(id) = id_bound(id, 0)? else { return Err(SYNTAX) };
                if id <= stream.last().map_or((0, 0), |(last, _)| *last) {
                    return Err("ERR The ID specified in XADD is equal or smaller than the target stream top item");
                }
                stream.push((id, fields.to_vec()));
                (id_text(id), true)
            }),
            _ => unknown(name),
        }
    }
}

fn counted(removed: usize) -> (Reply, bool) {
    (Reply::count(removed), removed > 0)
}

fn bulks<'a>(all: impl IntoIterator<Item = &'a Bytes>) -> Reply {
    Reply::Array(all.into_iter().cloned().map(Reply::Bulk).collect())
}

fn in_order(set: &BTreeMap<Bytes, f64>) -> Vec<(&Bytes, f64)> {
    let mut members: Vec<_> = set.iter().map(|(member, score)| (member, *score)).collect();
    members.sort_by(|one, other| one.1.total_cmp(&other.1));
    members
}

fn range(set: &BTreeMap<Bytes, f64>, from: &[u8], to: &[u8], options: &[Bytes]) -> Outcome {
    let option = |name: &[u8]| options.iter().position(|option| option == name);
    let mut members = in_order(set);
    if option(b"BYSCORE").is_some() {
        let scores = (score_bound(from)?, score_bound(to)?);
        members.retain(|(_, score)| scores.contains(score));
    } else if let (Some(_), [b'[', first @ ..]) = (option(b"BYLEX"), from) {
        members.retain(|(member, _)| member[..] >= *first && (to == b"+" || member[..] < to[1..]));
    } else {
        let rank = |text| integer(text).map(|rank| if rank < 0 { rank + set.len() as i64 } else { rank });
        let ranks = rank(from)?..=rank(to)?;
        members = (0..).zip(members).filter(|(rank, _)| ranks.contains(rank)).map(|(_, member)| member).collect();
    }
    if let Some(at) = option(b"LIMIT") {
        let (offset, count) = (integer(&options[at + 1])? as usize, integer(&options[at + 2])? as usize);
        members = members.into_iter().skip(offset).take(count).collect();
    }
    let with_scores = option(b"WITHSCORES").is_some();
    let items =
        |(member, score): (&Bytes, f64)| [Some(Reply::Bulk(member.clone())), with_scores.then(|| Reply::text(score))];
    Ok(Reply::Array(members.into_iter().flat_map(items).flatten().collect()))
}

fn score_bound(text: &[u8]) -> Outcome<Bound<f64>> {
    let bound = match text.strip_prefix(b"(") {
        Some(score) => number(score).map(Bound::Excluded),
        None => number(text).map(Bound::Included),
    };
    bound.ok_or("ERR min or max is not a float")
}

/// An id without its second part has `default` there.
fn id_bound(text: &[u8], default: u64) -> Outcome<Bound<StreamId>> {
    let id = |text: &[u8]| {
        let mut parts = text.split(|byte| *byte == b'-').map(number);
        Some((parts.next()??, parts.next().unwrap_or(Some(default))?))
    };
    let bound = match text {
        b"-" | b"+" => Some(Bound::Unbounded),
        [b'(', rest @ ..] => id(rest).map(Bound::Excluded),
        _ => id(text).map(Bound::Included),
    };
    bound.ok_or("ERR Invalid stream ID specified as stream command argument")
}
