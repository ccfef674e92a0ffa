//! Sends the same seeded commands to the model and to a real Redis, and compares what each does.

use std::time::SystemTime;

use redis::{Connection, Value};
use seckill::sandbox::RedisServer;

use super::cluster::slot_of;
use super::reply::{Bytes, Reply};
use super::server::Server;
use crate::dice;

/// Each word in capitals between angle brackets is drawn at random.
const COMMANDS: &str = "EXISTS <KEY> <KEY>, DEL <KEY>, UNLINK <KEY> <KEY>, PTTL <KEY>, EXPIRE <KEY> 3600, \
    PEXPIRE <KEY> <LIFE>, PEXPIRE <KEY> <LIFE> GT, GET <KEY>, SET <KEY> <WORD>, SET <KEY> <N> NX, SET <KEY> <N> PX <LIFE>, \
    SET <KEY> <N> PXAT 9000000000000, INCR <KEY>, DECR <KEY>, INCRBY <KEY> <N>, DECRBY <KEY> <N>, \
    HGET <KEY> <WORD>, HMGET <KEY> <WORD> <WORD>, HGETALL <KEY>, HEXISTS <KEY> <WORD>, HLEN <KEY>, \
    HSET <KEY> <WORD> <N> <WORD> <N>, HSETNX <KEY> <WORD> <N>, HDEL <KEY> <WORD> <WORD>, \
    HINCRBY <KEY> <WORD> <N>, HSCAN <KEY> 0 COUNT 1000, PERSIST <KEY>, \
    ZCARD <KEY>, ZSCORE <KEY> <WORD>, ZRANK <KEY> <WORD>, ZADD <KEY> <N> <WORD> <N> <WORD>, ZADD <KEY> NX <N> <WORD>, \
    ZADD <KEY> GT <N> <WORD>, ZRANGE <KEY> <N> +inf BYSCORE WITHSCORES, \
    ZADD <KEY> 1800000000000001 <WORD>, ZREM <KEY> <WORD> <WORD>, ZRANGE <KEY> 0 <N>, ZRANGE <KEY> 0 0 WITHSCORES, \
    ZRANGE <KEY> -inf <N> BYSCORE, ZRANGE <KEY> (<N> +inf BYSCORE LIMIT 0 2, ZREMRANGEBYSCORE <KEY> -inf <N>, \
    ZADD line 0 <WORD>, ZREM line <WORD>, ZRANGE line [<WORD> + BYLEX LIMIT 0 1, ZLEXCOUNT line - (<WORD>, \
    SCAN 0 MATCH line* COUNT 1000, ZRANGE line <N> <N>, ZRANGE line [<WORD> (<WORD> BYLEX LIMIT 0 2, HKEYS <KEY>, \
    LLEN <KEY>, LINDEX <KEY> 0, LPOS <KEY> <WORD>, LREM <KEY> 1 <WORD>, RPUSH <KEY> <WORD>, \
    XADD <KEY> <ID>-0 events <WORD>, XRANGE <KEY> <ID> (<ID>-0, XRANGE <KEY> <ID> + COUNT 1";

/// How values cross between Lua and Redis, and what a script's flags allow.
const SCRIPTS: [&str; 10] = [
    "#!lua flags=no-writes\nreturn {string.format('%d', 1800000000 * 1000000 + ARGV[1]), {cmsgpack.unpack('')}}",
    "#!lua\nreturn {1.9, -1.9, true, false, 'a', {2, {}}, nil, 3}",
    "#!lua\nreturn {err = 'LATE so it is'}",
    "#!lua\nreturn redis.call('SET', KEYS[1], 1800000000 * 1000000 + ARGV[1])",
    "#!lua\nreturn {redis.call('GET', KEYS[1]) or 'none', redis.call('EXISTS', KEYS[1]) .. ':' .. ARGV[1]}",
    "#!lua flags=allow-oom\nredis.call('HSET', KEYS[1], 'a', ARGV[1]) return redis.call('INCR', KEYS[1])",
    "#!lua flags=no-writes\nreturn redis.call('HMGET', KEYS[1], 'a', 'b')",
    "#!lua flags=no-writes\nreturn redis.sha1hex(ARGV[1]):sub(1, 16)",
    "#!lua flags=no-writes\nreturn {cmsgpack.unpack('\\147\\161a\\205\\1\\0\\217\\2bc\\144')}",
    "#!lua\nreturn redis.call('GET', nil)",
];

fn draw_command() -> Vec<String> {
    let word = |word: &str| match word.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
    {
        Some((before, (kind, after))) => {
            let drawn = match kind {
                "KEY" => format!("key{}", dice::range(0..6)),
                "WORD" => dice::pick(&["a", "b", "c", "", "7"]).to_string(),
                "LIFE" => (dice::range(1..5) * 3_600_000).to_string(),
                "ID" => dice::range(1..20).to_string(),
                _ => dice::range(-2..5).to_string(),
            };
            format!("{before}{drawn}{after}")
        }
        None => word.to_owned(),
    };
    if dice::chance(0.1) {
        return vec!["EVAL".into(), dice::pick(&SCRIPTS).into(), "1".into(), word("<KEY>"), word("<N>")];
    }
    dice::pick(&COMMANDS.split(", ").collect::<Vec<_>>()).split(' ').map(word).collect()
}

fn to_reply(value: Value) -> Reply {
    match value {
        Value::Nil => Reply::Nil,
        Value::Int(number) => Reply::Int(number),
        Value::BulkString(bytes) => Reply::Bulk(bytes),
        Value::Array(items) => Reply::Array(items.into_iter().map(to_reply).collect()),
        Value::Okay => Reply::ok(),
        Value::ServerError(error) => Reply::error(format!("{} {}", error.code(), error.details().unwrap_or_default())),
        other => panic!("{other:?}"),
    }
}

/// Leaves out what may differ: an error's wording, a hash's order, and the milliseconds between the two.
fn essence(name: &str, reply: Reply) -> Reply {
    match (name, reply) {
        (_, Reply::Error(text)) => {
            Reply::error(format!("{} {}", text.split(' ').next().unwrap(), text.contains("@user_script")))
        }
        ("PTTL", Reply::Int(left @ 1..)) => Reply::Int((left + 1_800_000) / 3_600_000),
        ("HGETALL", Reply::Array(items)) => {
            let mut pairs: Vec<&[Reply]> = items.chunks(2).collect();
            pairs.sort_by_key(|pair| pair[0].to_string());
            Reply::Array(pairs.concat())
        }
        ("HKEYS", Reply::Array(mut items)) => {
            items.sort_by_key(Reply::to_string);
            Reply::Array(items)
        }
        ("HSCAN", Reply::Array(mut parts)) => essence("HGETALL", parts.remove(1)),
        (_, reply) => reply,
    }
}

fn ask(real: &mut Connection, words: &[&str]) -> Reply {
    real.send_packed_command(&redis::cmd(words[0]).arg(&words[1..]).get_packed_command()).unwrap();
    to_reply(real.recv_response().unwrap())
}

fn writes_so_far(real: &mut Connection) -> String {
    let info: String = redis::cmd("INFO").arg("persistence").query(real).unwrap();
    info.lines().find(|line| line.starts_with("rdb_changes_since_last_save")).unwrap().to_owned()
}

#[tokio::test]
async fn the_model_replies_and_writes_as_a_real_redis_does() {
    let redis = RedisServer::start(&[]).await.unwrap();
    let mut real = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
    for seed in 0..40 {
        dice::seed(seed);
        let mut model = Server::default();
        // A later expiry must be later by more than the time that the test takes.
        model.keyspace.now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        ask(&mut real, &["FLUSHALL"]);
        for _ in 0..300 {
            let command = draw_command();
            let words: Vec<&str> = command.iter().map(String::as_str).collect();
            let left = model.keyspace.item(words[1].as_bytes()).and_then(|item| item.expires_at);
            if words.ends_with(&["GT"]) && left == Some(model.keyspace.now + words[2].parse::<i64>().unwrap()) {
                continue;
            }
            model.is_full = words[0] == "EVAL" && dice::chance(0.3);
            ask(&mut real, &["CONFIG", "SET", "maxmemory", if model.is_full { "1" } else { "0" }]);

            let (arguments, before): (Vec<Bytes>, _) =
                (words.iter().map(|word| word.as_bytes().into()).collect(), writes_so_far(&mut real));
            let modelled =
                (essence(words[0], model.run(words[0], &arguments[1..])), !model.keyspace.written.is_empty());
            let observed = (essence(words[0], ask(&mut real, &words)), writes_so_far(&mut real) != before);
            assert_eq!(modelled, observed, "seed {seed}: {words:?}");
            model.keyspace.written.clear();
        }
    }
}

#[tokio::test]
async fn the_model_redirects_as_a_real_cluster_does_while_a_slot_moves() {
    let cluster = seckill::sandbox::Cluster::start(2, &[]).await.unwrap();
    let [source, target] = [0, 1].map(|index| &cluster.servers[index]);
    let mut real = redis::Client::open(source.url()).unwrap().get_connection().unwrap();
    let map = super::cluster::ClusterMap { shards: vec![vec![0], vec![1]], ..Default::default() };
    let mut model = Server { map: Some(map), ..Server::default() };
    let mut check = |model: &mut Server, keys: &[&str]| {
        let count = keys.len().to_string();
        let words = [&["EVAL", "#!lua\nreturn redis.call('SET', KEYS[1], 1)", &count], keys].concat();
        let arguments: Vec<Bytes> = words[1..].iter().map(|word| word.as_bytes().into()).collect();
        let modelled = essence("EVAL", model.run("EVAL", &arguments));
        assert_eq!(modelled, essence("EVAL", ask(&mut real, &words)), "{keys:?}");
        modelled.to_string()
    };
    assert_eq!([check(&mut model, &["{b}1"]), check(&mut model, &["{a}1"])], ["OK", "MOVED false"]);

    let (slot, id): (_, String) = (slot_of(b"b"), target.ask(&["CLUSTER", "MYID"]).await.unwrap());
    source.ask::<()>(&["CLUSTER", "SETSLOT", &slot.to_string(), "MIGRATING", &id]).await.unwrap();
    model.migrating = Some((slot, 1));
    let replies = [&["{b}1"][..], &["{b}2"], &["{b}1", "{b}2"]].map(|keys| check(&mut model, keys));
    assert_eq!(replies, ["OK", "ASK false", "TRYAGAIN false"]);
}
