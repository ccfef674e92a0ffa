use std::sync::Arc;
use std::time::Duration;

use metrics::{Counter, Histogram};
use parking_lot::Mutex;
use redis::{ConnectionAddr, FromRedisValue, Pipeline, Value};
use tokio::time::Instant;

#[cfg(feature = "service")]
use super::info::Info;
use super::pipeliner::Pipeliner;
use super::server::Server;
use super::subscriptions::Subscriptions;
use super::{ServerId, Slot, StoreError};

/// `WAIT` blocks its connection, so this bounds the pipelines in flight on one primary.
const POOL_SIZE: usize = 128;
/// For lease renewals and topology polls, which must not queue behind commits.
const URGENT_POOL_SIZE: usize = 8;
/// Two polls without an answer.
#[cfg(feature = "service")]
const SILENCE: Duration = Duration::from_millis(500);

/// One Redis server.
pub struct Node {
    address: String,
    pub(super) uses_tls: bool,
    pub(super) calls: Arc<Pipeliner>,
    pub(super) urgent_calls: Arc<Pipeliner>,
    pub(super) subscriptions: Arc<Subscriptions>,
    status: Mutex<Status>,
    admitted: Mutex<Option<ServerId>>,
    round_trips: Histogram,
    errors: Counter,
}

/// What the last poll found.
pub(super) struct Status {
    /// The count of healthy replicas. `None` before the first poll, and while the server is a replica.
    pub health: Option<Result<u32, StoreError>>,
    /// `None` unless it answered as a primary.
    pub server: Option<ServerId>,
    pub polled_at: Instant,
    /// The server's clock in ms, read just before `polled_at`.
    pub clock: i64,
    /// Its `maxmemory-policy`, if that may evict keys that have no expiry.
    pub evicts_by: Option<Arc<str>>,
    /// The slots that it is handing to another primary, and whether each is taking too long.
    pub migrating: Vec<(Slot, bool)>,
}

impl Status {
    pub fn without_answer(health: Option<Result<u32, StoreError>>) -> Self {
        Self { health, server: None, polled_at: Instant::now(), clock: 0, evicts_by: None, migrating: Vec::new() }
    }
}

impl Node {
    pub(super) fn new(server: &Server) -> Self {
        let address = server.address();
        Self {
            uses_tls: matches!(server.info.addr(), ConnectionAddr::TcpTls { .. }),
            calls: Pipeliner::new(server, POOL_SIZE),
            urgent_calls: Pipeliner::new(server, URGENT_POOL_SIZE),
            subscriptions: Subscriptions::new(server),
            status: Mutex::new(Status::without_answer(None)),
            admitted: Mutex::default(),
            round_trips: metrics::histogram!("seckill_redis_round_trip_seconds", "node" => address.clone()),
            errors: metrics::counter!("seckill_redis_errors_total", "node" => address.clone()),
            address,
        }
    }

    /// `host:port`
    pub fn address(&self) -> &str {
        &self.address
    }

    /// How many healthy replicas this primary has, or why it cannot be used.
    pub fn health(&self) -> Result<u32, StoreError> {
        self.status.lock().health.clone().unwrap_or_else(|| Err(self.not_yet_a_primary()))
    }

    /// The count of healthy replicas, and a function from our clock to the server's, in ms.
    /// `None` until a poll has found it to be a primary.
    pub(super) fn health_and_clock(&self) -> Option<(Result<u32, StoreError>, impl Fn(Instant) -> i64 + use<>)> {
        let Status { health, polled_at, clock, .. } = &*self.status.lock();
        let (polled_at, clock) = (*polled_at, *clock);
        let milliseconds = |from: Instant, to: Instant| to.saturating_duration_since(from).as_millis() as i64;
        Some((health.clone()?, move |time| clock + milliseconds(polled_at, time) - milliseconds(time, polled_at)))
    }

    /// The primary that the last poll found at this address.
    pub fn server(&self) -> Option<ServerId> {
        self.status.lock().server.clone()
    }

    pub fn has_admitted(&self, server: &ServerId) -> bool {
        self.admitted.lock().as_ref() == Some(server)
    }

    #[cfg(feature = "service")]
    pub fn admit(&self, server: &ServerId) {
        *self.admitted.lock() = Some(server.clone());
    }

    /// The error gives the remedy.
    pub(super) fn check_keeps_its_keys(&self) -> Result<(), StoreError> {
        let Some(policy) = &self.status.lock().evicts_by else { return Ok(()) };
        let address = &self.address;
        Err(StoreError::not_applied(format!(
            "Redis at {address} may evict orders, with `maxmemory-policy {policy}`; set it to `noeviction`"
        )))
    }

    pub(super) fn not_yet_a_primary(&self) -> StoreError {
        StoreError::not_applied(format!("Redis at {} has not answered as a primary yet", self.address))
    }

    /// Why calls to this slot may be slow. It notices a frozen server before the poll has timed
    /// out, which is enough to explain a delay but too hasty to refuse calls by.
    #[cfg(feature = "service")]
    pub fn check_serving(&self, slot: Slot) -> Result<(), StoreError> {
        self.health()?;
        let address = &self.address;
        if self.status.lock().polled_at.elapsed() > SILENCE {
            return Err(StoreError::not_applied(format!("Redis at {address} is not answering")));
        }
        if self.is_migrating(slot) {
            return Err(StoreError::not_applied(format!("slot {} is moving away from Redis at {address}", slot.0)));
        }
        Ok(())
    }

    #[cfg(feature = "service")]
    pub(super) fn is_migrating(&self, slot: Slot) -> bool {
        self.status.lock().migrating.iter().any(|(migrating, _)| *migrating == slot)
    }

    pub(super) fn is_stuck_migrating(&self, slot: Slot) -> bool {
        self.status.lock().migrating.contains(&(slot, true))
    }

    pub(super) fn set_status(&self, status: Status) {
        *self.status.lock() = status;
    }

    /// A managed Redis fails over by moving its address, which open connections do not follow.
    pub(super) fn disconnect(&self) {
        self.calls.pool.disconnect();
        self.urgent_calls.pool.disconnect();
        self.subscriptions.disconnect();
    }

    pub(super) fn record_round_trip(&self, took: Duration, failed: bool) {
        self.round_trips.record(took);
        if failed {
            self.errors.increment(1);
        }
    }

    #[cfg(feature = "service")]
    pub async fn info(&self, sections: &[&str]) -> Result<Info, StoreError> {
        self.ask(Pipeline::new().cmd("INFO").arg(sections)).await.map(|(text,)| Info(text))
    }

    /// For questions about the server itself.
    pub(super) async fn ask<T: FromRedisValue>(&self, questions: &Pipeline) -> Result<T, StoreError> {
        let replies = Value::Array(self.urgent_calls.pool.send(questions).await?).extract_error();
        replies.and_then(|replies| Ok(redis::from_redis_value(replies)?)).map_err(|error| {
            let address = &self.address;
            StoreError::not_applied(format!(
                "{address} will not describe itself (Redis 7 or Valkey is needed): {error}"
            ))
        })
    }
}
