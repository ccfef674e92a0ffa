//! One sink, as Redis knows it.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::format_1;
use crate::ledger::Timestamp;
use crate::sale::catalog::keys::SINKS;
use crate::sale::error::SaleError;
use crate::store::{Ack, Call, Script, Store};

static LIST: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("list.lua")));

/// Of an entry, and of the webhook's place in it. `prelude.lua` writes it.
pub const FORMAT: u32 = 2;
/// A running sink reports every second, so an older figure is of one that has stopped.
const LAG_HOLDS_FOR_MS: i64 = 5_000;

/// 32 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline, with = "String", extend("pattern" = "^[0-9a-f]{32}$"))]
pub struct SinkId(String);

impl SinkId {
    /// It has only a hash of the name, which may hold a secret.
    pub fn of(name: &str) -> Self {
        Self(data_encoding::HEXLOWER.encode(&Sha256::digest(name)[..16]))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn entry_key(&self) -> String {
        format!("seckill:{{catalog}}:sink:{self}")
    }

    pub(super) fn cursors_key(&self) -> String {
        self.entry_key() + ":cursors"
    }
}

impl fmt::Display for SinkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for SinkId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let text = text.trim().to_ascii_lowercase();
        let is_an_id = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_an_id.then_some(Self(text)).ok_or("a sink's id is 32 hexadecimal digits, as the list of sinks shows it")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SinkKind {
    Webhook,
    Postgres,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Sink")]
pub struct SinkView {
    pub id: SinkId,
    pub kind: SinkKind,
    /// Its server, without any user, password, path or query.
    pub target: String,
    /// Events that it has yet to store or deliver. Null when that is unknown, as for a sink that has stopped.
    pub lag: Option<u64>,
    /// When it last ran.
    pub checked_at: Timestamp,
}

pub struct Entry {
    pub id: SinkId,
    pub format: u32,
    /// False if Redis has only its id, which a witness has put back.
    pub has_a_place: bool,
    pub kind: SinkKind,
    pub target: String,
    lag: Option<u64>,
    pub checked_at: Timestamp,
    /// When another webhook began at this one's place.
    pub succeeded_at: Option<Timestamp>,
    /// Whether deletions wait for it.
    pub is_known: bool,
    /// When this was read, by Redis's clock.
    pub now: Timestamp,
}

impl Entry {
    pub fn view(&self) -> SinkView {
        let Self { kind, checked_at, .. } = *self;
        let lag = self.lag.filter(|_| self.now < checked_at.plus_millis(LAG_HOLDS_FOR_MS));
        SinkView { id: self.id.clone(), kind, target: self.target.clone(), lag, checked_at }
    }
}

pub fn list_call() -> Call {
    Call::script(&LIST, &[SINKS])
}

/// Through the barrier, and with the sinks that have retired or were last seen long ago.
pub async fn read_all(store: &Store) -> Result<Vec<Entry>, SaleError> {
    const FIELDS: [&str; 6] = ["format", "kind", "target", "lag", "checked_at", "succeeded_at"];
    type Fields = (Option<u32>, Option<String>, Option<String>, Option<String>, Option<i64>, Option<i64>);

    format_1::adopt_all(store).await?;
    let (now, mut index): (i64, Vec<(String, f64)>) = store.run(list_call(), Ack::Barrier).await?;
    index.retain(|(_, known_until)| *known_until > 0.0);
    index.sort_by(|one, other| one.0.cmp(&other.0));
    let read = |(id, _): &(String, f64)| Call::plain("HMGET", &SinkId(id.clone()).entry_key()).arg(&FIELDS[..]);
    let replies = store.run_all::<Fields>(&index.iter().map(read).collect::<Vec<_>>(), Ack::Barrier).await;
    let entry = |((id, known_until), reply): ((String, f64), Result<Fields, _>)| {
        let (format, kind, target, lag, checked_at, succeeded_at) = reply?;
        // An entry that has gone from under its id counts as a sink that has taken nothing.
        Ok::<_, SaleError>(Entry {
            id: SinkId(id),
            format: format.unwrap_or(FORMAT),
            has_a_place: format.is_some(),
            kind: if kind.as_deref() == Some("webhook") { SinkKind::Webhook } else { SinkKind::Postgres },
            target: target.unwrap_or_else(|| "unknown".into()),
            lag: lag.and_then(|lag| lag.parse().ok()),
            checked_at: Timestamp(checked_at.unwrap_or_default()),
            succeeded_at: succeeded_at.map(Timestamp),
            is_known: known_until as i64 >= now,
            now: Timestamp(now),
        })
    };
    index.into_iter().zip(replies).map(entry).collect()
}
