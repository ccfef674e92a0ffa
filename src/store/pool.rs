//! The connections to one Redis.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult};
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{AsyncConnectionConfig, Pipeline, Value};
use tokio::time::{Instant, timeout};

use super::info::Info;
use super::server::{Connector, Server, TIMEOUT};
use super::{ServerId, StoreError};

/// A connection that was used this recently is handed out unchecked. `deadpool_redis` checks with
/// `UNWATCH` and `PING`, which at each checkout would double the round trips of a busy segment.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

pub struct Pool(managed::Pool<CheckWhenIdle>);

/// Has `deadpool_redis` open each connection, and check those that have been idle.
struct CheckWhenIdle {
    connector: Arc<Connector>,
    /// A connection that was opened under a lower number is not used again.
    generation: AtomicU64,
}

struct Connection {
    redis: MultiplexedConnection,
    generation: u64,
    last_used: Instant,
    /// The primary that it leads to, once that has been asked.
    server: Option<ServerId>,
}

impl Pool {
    pub fn new(server: &Server, size: usize) -> Self {
        let manager =
            CheckWhenIdle { connector: Connector::new(server, AsyncConnectionConfig::new()), generation: 0.into() };
        let builder = managed::Pool::builder(manager).max_size(size).queue_mode(QueueMode::Lifo);
        Self(builder.build().expect("a pool without timeouts always builds"))
    }

    pub async fn send(&self, pipeline: &Pipeline) -> Result<Vec<Value>, StoreError> {
        self.checkout().await?.send(pipeline).await
    }

    /// A connection that leads to this very server, if one is named. A poll would tell too late that the server has
    /// restarted, so each connection asks for itself.
    pub async fn checkout_to(&self, server: Option<&ServerId>) -> Result<Checkout<'_>, StoreError> {
        let mut checkout = self.checkout().await?;
        let connection = checkout.connection.as_mut().expect("it has not been sent on");
        if server.is_some() && connection.server.is_none() {
            let asking = redis::cmd("INFO").arg(&["server", "replication"]).take();
            let info = Box::pin(asking.query_async(&mut connection.redis)).await.map_err(|error| {
                self.disconnect();
                StoreError::not_applied(format!("no reply from Redis at {}: {error}", self.address()))
            })?;
            connection.server = ServerId::of(&Info(info));
        }
        if server.is_some() && connection.server.as_ref() != server && !planted!("only-the-poll-sees-a-restart") {
            return Err(self.another_server());
        }
        Ok(checkout)
    }

    pub fn another_server(&self) -> StoreError {
        StoreError::another_server(&self.address())
    }

    async fn checkout(&self) -> Result<Checkout<'_>, StoreError> {
        match timeout(TIMEOUT, self.0.get()).await {
            Ok(Ok(connection)) => Ok(Checkout { pool: self, connection: Some(connection) }),
            Ok(Err(PoolError::Backend(error))) => Err(error),
            _ => Err(StoreError::not_applied(format!("no connection to Redis at {} in {TIMEOUT:?}", self.address()))),
        }
    }

    /// Closes the idle connections now, and the others once their replies have come.
    pub fn disconnect(&self) {
        self.0.manager().generation.fetch_add(1, Ordering::Relaxed);
        self.0.retain(|_, _| false);
    }

    fn address(&self) -> String {
        self.0.manager().connector.server.address()
    }
}

pub struct Checkout<'a> {
    pool: &'a Pool,
    /// `None` once its replies have come, and it is back in the pool.
    connection: Option<Object<CheckWhenIdle>>,
}

impl Checkout<'_> {
    /// One reply for each command, errors among them.
    pub async fn send(mut self, pipeline: &Pipeline) -> Result<Vec<Value>, StoreError> {
        let connection = self.connection.as_mut().expect("a checkout sends once");
        connection.last_used = Instant::now();
        let replies = connection.redis.req_packed_commands(pipeline, 0, pipeline.len()).await;
        replies.inspect(|_| self.connection = None).map_err(|error| {
            // What broke this connection has probably broken the others too.
            self.pool.disconnect();
            StoreError::unknown(format!("no reply from Redis at {}: {error}", self.pool.address()))
        })
    }
}

impl Drop for Checkout<'_> {
    fn drop(&mut self) {
        // A connection that failed or was abandoned may still be blocked in `WAIT`, so it leaves the pool.
        drop(self.connection.take().map(Object::take));
    }
}

impl managed::Manager for CheckWhenIdle {
    type Type = Connection;
    type Error = StoreError;

    async fn create(&self) -> Result<Connection, StoreError> {
        let generation = self.generation.load(Ordering::Relaxed);
        let redis = self.connector.connect().await?;
        Ok(Connection { redis, generation, last_used: Instant::now(), server: None })
    }

    async fn recycle(&self, connection: &mut Connection, metrics: &Metrics) -> RecycleResult<StoreError> {
        let is_trusted = connection.last_used.elapsed() < TRUSTED_FOR;
        // A connection outlives its server's time as a replica.
        connection.server.take_if(|_| !is_trusted);
        let is_usable = connection.generation == self.generation.load(Ordering::Relaxed)
            && (is_trusted || self.connector.manager.recycle(&mut connection.redis, metrics).await.is_ok());
        if is_usable { Ok(()) } else { Err(RecycleError::message("stale")) }
    }
}
