use std::sync::Arc;
use std::time::{Duration, Instant};

use metrics::{Counter, Histogram};
use parking_lot::Mutex;
use redis::{ConnectionAddr, ConnectionInfo, Pipeline, Value};

use super::convoy::Convoys;
use super::pool::Pool;
use super::subscriptions::Subscriptions;
use super::{Info, StoreError};

/// `WAIT` blocks its connection, so this bounds the convoys in flight on one primary.
const POOL_SIZE: usize = 128;
/// For lease renewals and topology polls, which must not queue behind commits.
const URGENT_POOL_SIZE: usize = 8;
/// Two polls without an answer.
const SILENCE: Duration = Duration::from_millis(500);

/// One Redis server.
pub struct Node {
    address: String,
    pub(super) uses_tls: bool,
    pub(super) convoys: Arc<Convoys>,
    pub(super) urgent_convoys: Arc<Convoys>,
    pub(super) subscriptions: Arc<Subscriptions>,
    /// The last poll's count of healthy replicas; `None` before the first.
    health: Mutex<Option<Result<u32, StoreError>>>,
    last_polled: Mutex<Instant>,
    round_trips: Histogram,
    errors: Counter,
}

impl Node {
    pub(super) fn new(server: &ConnectionInfo) -> Self {
        let address = server.addr().to_string();
        Self {
            uses_tls: matches!(server.addr(), ConnectionAddr::TcpTls { .. }),
            convoys: Convoys::new(Pool::new(server, POOL_SIZE)),
            urgent_convoys: Convoys::new(Pool::new(server, URGENT_POOL_SIZE)),
            subscriptions: Subscriptions::new(server),
            health: Mutex::new(None),
            last_polled: Mutex::new(Instant::now()),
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
        let unheard = || Err(StoreError::not_applied(format!("Redis at {} has not answered yet", self.address)));
        self.health.lock().clone().unwrap_or_else(unheard)
    }

    /// Notices a frozen server before its poll has timed out. Enough to explain a delay, but too
    /// hasty to refuse calls by.
    pub fn check_responsive(&self) -> Result<(), StoreError> {
        self.health()?;
        if self.last_polled.lock().elapsed() > SILENCE {
            return Err(StoreError::not_applied(format!("Redis at {} is not answering", self.address)));
        }
        Ok(())
    }

    pub(super) fn is_new(&self) -> bool {
        self.health.lock().is_none()
    }

    pub(super) fn set_health(&self, health: Option<Result<u32, StoreError>>) {
        *self.health.lock() = health;
        *self.last_polled.lock() = Instant::now();
    }

    pub(super) fn record_round_trip(&self, took: Duration, failed: bool) {
        self.round_trips.record(took);
        if failed {
            self.errors.increment(1);
        }
    }

    pub async fn info(&self, sections: &[&str]) -> Result<Info, StoreError> {
        self.ask_text("INFO", sections).await.map(Info::new)
    }

    pub(super) async fn ask_text(&self, command: &str, arguments: &[&str]) -> Result<String, StoreError> {
        let replies = self.urgent_convoys.pool.send(Pipeline::new().cmd(command).arg(arguments)).await?;
        let reply = replies.into_iter().next().unwrap_or(Value::Nil);
        reply.extract_error().and_then(|reply| Ok(redis::from_redis_value(reply)?)).map_err(|error| {
            let address = &self.address;
            StoreError::not_applied(format!("{address} refused {command} (Redis 7 or Valkey is needed): {error}"))
        })
    }
}
