//! The rulings as the catalog has them.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::Instant;

use crate::ledger::{Invalid, UserId};
use crate::sale::blocked_users::{Block, Ruling};
use crate::sale::catalog::keys::{BLOCK_LOG, BLOCK_SUM, BLOCKS, UNBLOCKED};
use crate::sale::deadline::WRITE_LIFETIME;
use crate::sale::error::SaleError;
use crate::store::{Ack, Call, Script, Store};

static RULE: LazyLock<Script> = LazyLock::new(|| writing_script(include_str!("rule.lua")));
static PUT_BACK: LazyLock<Script> = LazyLock::new(|| writing_script(include_str!("put_back.lua")));
static NEWS: LazyLock<Script> =
    LazyLock::new(|| Script::new(["#!lua flags=no-writes\n", TORN, include_str!("news.lua")].concat()));

const TORN: &str = include_str!("torn.lua");
const KEYS: [&str; 4] = [BLOCKS, BLOCK_LOG, UNBLOCKED, BLOCK_SUM];
/// Every instance keeps them all in memory.
const MOST_BLOCKED: u64 = 100_000;
/// An instance that has not heard of an unblocking for longer than this would put the block back.
pub const UNBLOCKING_KEPT_FOR: Duration = Duration::from_hours(30 * 24);
/// Each takes six commands.
const PUT_BACK_AT_ONCE: usize = 200;

pub struct News {
    /// Of all that Redis has, and not only of this page.
    pub sum: u64,
    /// In the order of their stamps.
    pub rulings: Vec<(UserId, Ruling)>,
}

/// Returns the durable ruling's stamp.
pub async fn rule(store: &Store, user: &UserId, block: Option<&Block>) -> Result<u64, SaleError> {
    let call =
        Call::script(&RULE, &KEYS).arg((&**user, encode(block), MOST_BLOCKED, UNBLOCKING_KEPT_FOR.as_micros() as u64));
    let stamp: i64 = store
        .run(call.with_deadline(Instant::now() + WRITE_LIFETIME), Ack::Barrier)
        .await
        .map_err(SaleError::of_write)?;
    let too_many = |_| Invalid(format!("at most {MOST_BLOCKED} users can be blocked; unblock some first"));
    Ok(u64::try_from(stamp).map_err(too_many)?)
}

pub async fn put_back(store: &Store, rulings: &[(UserId, Ruling)]) -> Result<(), SaleError> {
    for some in rulings.chunks(PUT_BACK_AT_ONCE) {
        let add = |call: Call, (user, it): &(UserId, Ruling)| call.arg((&**user, it.stamp, encode(it.block.as_ref())));
        store.run::<()>(some.iter().fold(Call::script(&PUT_BACK, &KEYS), add), Ack::Barrier).await?;
    }
    Ok(())
}

pub async fn news_after(store: &Store, stamp: u64, page: usize, ack: Ack) -> Result<News, SaleError> {
    let (sum, users, texts): (u64, Vec<String>, Vec<String>) =
        store.run(Call::script(&NEWS, &KEYS).arg((stamp, page)), ack).await?;
    let decode = |(user, text): (&String, &String)| {
        let (stamp, block) = text.split_once(' ')?;
        let block = if block.is_empty() { None } else { Some(serde_json::from_str(block).ok()?) };
        Some((user.parse().ok()?, Ruling { stamp: stamp.parse().ok()?, block }))
    };
    let rulings = users.iter().zip(&texts).map(decode).collect::<Option<_>>();
    Ok(News { sum, rulings: rulings.ok_or(SaleError::Unreadable("a user's block is damaged".into()))? })
}

fn writing_script(body: &str) -> Script {
    Script::new(["#!lua flags=allow-oom\n", TORN, include_str!("rulings.lua"), body].concat())
}

fn encode(block: Option<&Block>) -> String {
    block.map(|block| serde_json::to_string(block).expect("a block is plain data")).unwrap_or_default()
}
