//! Opening a connection to one Redis.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::Manager;
use redis::aio::MultiplexedConnection;
use redis::io::AsyncDNSResolver;
use redis::{AsyncConnectionConfig, ConnectionAddr, ConnectionInfo, RedisConnectionInfo, RedisFuture, RedisResult};

use super::StoreError;
use crate::threads::Threads;

/// The longest wait for a connection, and then for a reply.
pub const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Server {
    pub info: ConnectionInfo,
    /// The name to expect in its certificate, if that is not its host.
    pub tls_name: Option<Arc<str>>,
    pub threads: Threads,
}

impl Server {
    /// `host:port`
    pub fn address(&self) -> String {
        self.info.addr().to_string()
    }

    pub fn with_settings(&self, change: impl FnOnce(RedisConnectionInfo) -> RedisConnectionInfo) -> Self {
        let settings = change(self.info.redis_settings().clone());
        Self { info: self.info.clone().set_redis_settings(settings), ..self.clone() }
    }

    pub async fn connect(&self, config: AsyncConnectionConfig) -> Result<MultiplexedConnection, StoreError> {
        Connector::new(self, config).connect().await
    }
}

/// Runs `deadpool_redis`'s manager with our timeouts, on the server's [`Threads`].
pub struct Connector {
    pub server: Server,
    pub manager: deadpool_redis::Manager,
    /// For the simulator's connections, since the manager can open only real sockets.
    #[cfg(feature = "sandbox")]
    config: AsyncConnectionConfig,
}

impl Connector {
    pub fn new(server: &Server, config: AsyncConnectionConfig) -> Arc<Self> {
        let mut config = config.set_connection_timeout(Some(TIMEOUT)).set_response_timeout(Some(TIMEOUT));
        let mut address = server.info.addr().clone();
        // The `redis` crate checks a certificate against the host that it dials. So it is told to
        // dial the certificate's name, and the name is resolved to the real host.
        if let (ConnectionAddr::TcpTls { host, .. }, Some(name)) = (&mut address, &server.tls_name) {
            config = config.set_dns_resolver(ResolveTo(std::mem::replace(host, name.to_string())));
        }
        Arc::new(Self {
            server: server.clone(),
            #[cfg(feature = "sandbox")]
            config: config.clone(),
            manager: deadpool_redis::Manager::new_with_config(server.info.clone().set_addr(address), config)
                .expect("an address that is already parsed is not refused"),
        })
    }

    pub async fn connect(self: &Arc<Self>) -> Result<MultiplexedConnection, StoreError> {
        // A connection is served by the runtime that opened it.
        let opened = self.server.threads.run(Arc::clone(self).open()).await.map_err(StoreError::not_applied)?;
        opened.map_err(|error| {
            StoreError::not_applied(format!("cannot connect to Redis at {}: {error}", self.server.address()))
        })
    }

    async fn open(self: Arc<Self>) -> RedisResult<MultiplexedConnection> {
        #[cfg(feature = "sandbox")]
        if let Some(host) = &self.server.threads.host {
            let opening = async {
                let stream = host.connect(&self.server.address()).await?;
                MultiplexedConnection::new_with_config(self.server.info.redis_settings(), stream, self.config.clone())
                    .await
            };
            let (connection, driver) = tokio::time::timeout(TIMEOUT, opening).await.map_err(std::io::Error::from)??;
            self.server.threads.spawn(driver);
            return Ok(connection);
        }
        self.manager.create().await
    }
}

struct ResolveTo(String);

impl AsyncDNSResolver for ResolveTo {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        _: &'b str,
        port: u16,
    ) -> RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host((self.0.as_str(), port)).await?) as _) })
    }
}
