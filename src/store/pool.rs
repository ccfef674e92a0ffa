//! The connections to one Redis.

use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, QueueMode, RecycleResult};
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{AsyncConnectionConfig, ConnectionInfo, Pipeline, RedisError, Value};

use super::StoreError;

/// The longest wait for a connection, and then for a reply.
const TIMEOUT: Duration = Duration::from_secs(1);
/// A connection that was in use this recently is handed out without a `PING`.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

pub fn connection_config() -> AsyncConnectionConfig {
    AsyncConnectionConfig::new().set_connection_timeout(Some(TIMEOUT)).set_response_timeout(Some(TIMEOUT))
}

pub struct Pool {
    connections: managed::Pool<CheckWhenIdle>,
    address: String,
}

impl Pool {
    pub fn new(server: &ConnectionInfo, size: usize) -> Self {
        let manager = deadpool_redis::Manager::new_with_config(server.clone(), connection_config())
            .expect("parsed connection info always opens");
        let builder = managed::Pool::builder(CheckWhenIdle(manager.into())).max_size(size).queue_mode(QueueMode::Lifo);
        let connections = builder.build().expect("a pool without timeouts always builds");
        Self { connections, address: server.addr().to_string() }
    }

    pub async fn send(&self, pipeline: &Pipeline) -> Result<Vec<Value>, StoreError> {
        self.checkout().await?.send(pipeline).await
    }

    pub async fn checkout(&self) -> Result<Checkout<'_>, StoreError> {
        let address = &self.address;
        match tokio::time::timeout(TIMEOUT, self.connections.get()).await {
            Ok(Ok(connection)) => Ok(Checkout { pool: self, connection: Some(connection) }),
            Ok(Err(managed::PoolError::Backend(error))) => {
                Err(StoreError::not_applied(format!("cannot connect to Redis at {address}: {error}")))
            }
            _ => Err(StoreError::not_applied(format!("no connection to Redis at {address} in {TIMEOUT:?}"))),
        }
    }
}

pub struct Checkout<'a> {
    pool: &'a Pool,
    /// Until its replies have come.
    connection: Option<Object<CheckWhenIdle>>,
}

impl Checkout<'_> {
    /// One reply for each command, errors among them.
    pub async fn send(mut self, pipeline: &Pipeline) -> Result<Vec<Value>, StoreError> {
        let connection = self.connection.as_mut().expect("a checkout sends once");
        let replies = connection.req_packed_commands(pipeline, 0, pipeline.len()).await;
        replies.inspect(|_| self.connection = None).map_err(|error| {
            // What broke this connection has probably broken the idle ones too.
            self.pool.connections.retain(|_, _| false);
            StoreError::unknown(format!("no reply from Redis at {}: {error}", self.pool.address))
        })
    }
}

impl Drop for Checkout<'_> {
    fn drop(&mut self) {
        // One that failed or was abandoned may still be blocked in `WAIT`, so it leaves the pool.
        drop(self.connection.take().map(Object::take));
    }
}

/// `deadpool_redis` pings at each checkout, which would double the round trips of a busy segment.
struct CheckWhenIdle(Arc<deadpool_redis::Manager>);

impl managed::Manager for CheckWhenIdle {
    type Type = MultiplexedConnection;
    type Error = RedisError;

    async fn create(&self) -> Result<MultiplexedConnection, RedisError> {
        // A connection is served for good by the threads that opened it.
        let manager = Arc::clone(&self.0);
        super::spawn(async move { manager.create().await }).await.map_err(std::io::Error::other)?
    }

    async fn recycle(&self, connection: &mut MultiplexedConnection, metrics: &Metrics) -> RecycleResult<RedisError> {
        if metrics.last_used() < TRUSTED_FOR {
            return Ok(());
        }
        self.0.recycle(connection, metrics).await
    }
}
