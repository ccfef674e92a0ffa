//! Lets a test read like a story: `sale.buy("ann", 2)`.

mod certificate;
mod clock;
mod endpoint;
mod interrupt;
mod lock_servers;
mod migration;
mod pooler;
mod postgres;
mod program;
pub mod recipe;
mod sale;
mod service;
mod terminal;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use redis::FromRedisValue;
use serde_json::{Value, json};
use tokio::sync::Mutex;

pub use certificate::Certificate;
pub use clock::without_timers;
pub use endpoint::Endpoint;
pub use interrupt::{SUMMARY_CALL, interrupt, stop_at};
pub use lock_servers::{LockServer, zookeeper_session};
pub use migration::begin_migration;
pub use pooler::Pooler;
pub use postgres::Sql;
pub use program::Program;
pub use sale::Sale;
pub use service::{Reply, Service, http_client};
pub use terminal::{Ran, Terminal};

pub use seckill::sandbox::Postgres;
use seckill::sandbox::{self, Cluster, RedisServer};

pub const BINARY: &str = env!("CARGO_BIN_EXE_seckill");

/// Two instances on a cluster that other tests share, so nothing here may be broken.
pub struct Shop {
    pub cluster: Arc<Cluster>,
    pub services: [Service; 2],
}

impl Shop {
    pub async fn open() -> Self {
        Self::with_flags(&[]).await
    }

    pub async fn with_flags(flags: &[&str]) -> Self {
        Self::on(shared_cluster().await, flags).await
    }

    /// For a test with a sink, which every deletion on its Redis waits for.
    pub async fn on_its_own() -> Self {
        Self::on(Arc::new(Cluster::start(1, &[]).await.unwrap()), &[]).await
    }

    async fn on(cluster: Arc<Cluster>, flags: &[&str]) -> Self {
        let urls = cluster.urls();
        Self { services: [Service::start(&urls, flags).await, Service::start(&urls, flags).await], cluster }
    }

    pub async fn sale(&self, settings: Value) -> Sale<'_> {
        Sale::create(&self.services, settings).await
    }

    /// Asks the primary of a segment, as `/segments` describes it.
    pub async fn ask<T: FromRedisValue>(&self, segment: &Value, words: &[&str]) -> T {
        self.cluster.servers[server_of(&self.cluster, segment)].ask(words).await.unwrap()
    }
}

pub async fn shared_cluster() -> Arc<Cluster> {
    static SHARED: Mutex<Weak<Cluster>> = Mutex::const_new(Weak::new());
    let mut shared = SHARED.lock().await;
    let cluster = match shared.upgrade() {
        Some(cluster) => cluster,
        None => Arc::new(Cluster::start(3, &[]).await.unwrap()),
    };
    *shared = Arc::downgrade(&cluster);
    cluster
}

pub fn server_of(cluster: &Cluster, segment: &Value) -> usize {
    cluster.servers.iter().position(|server| segment["node"] == server.address()).unwrap()
}

/// Its file has every write that it has acknowledged, so a test knows what a snapshot or a restart keeps. With the
/// default of `everysec`, Redis holds writes back for up to 2 s while the disk is busy.
pub async fn single_redis() -> RedisServer {
    RedisServer::start(&["--appendfsync", "no"]).await.unwrap()
}

/// Every key but the notes of lock owners, which must be about to expire.
pub async fn keys_but_notes(redis: &RedisServer) -> Vec<String> {
    let mut keys: Vec<String> = redis.ask(&["KEYS", "*"]).await.unwrap();
    for note in keys.extract_if(.., |key| key.contains(":note:")) {
        assert!(matches!(redis.ask(&["TTL", &note]).await.unwrap(), -2 | 0..=6), "{note}");
    }
    keys
}

/// One of a segment's keys, such as `orders`.
pub fn key_of(segment: &Value, name: &str) -> String {
    format!("{}{name}", segment["stock_key"].as_str().unwrap().strip_suffix("stock").unwrap())
}

pub async fn until<F: Future<Output = bool>>(what: &str, holds: impl Fn() -> F) {
    sandbox::until(what, || async { Ok(holds().await) }).await.unwrap();
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn in_seconds(seconds: i64) -> String {
    (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds)).to_string()
}

/// The `variants` of a new product, from each one's id and stock.
pub fn variants(stocks: &[(&str, u64)]) -> Value {
    stocks.iter().map(|(id, stock)| json!({"id": id, "stock": stock})).collect()
}

/// The body of a request for these variants and quantities.
pub fn cart(items: &[(&str, u64)]) -> Value {
    let items: Value =
        items.iter().map(|(variant, quantity)| json!({"variant": variant, "quantity": quantity})).collect();
    json!({"items": items})
}

/// How often each outcome came, in alphabetical order.
pub fn tally(replies: &[Reply]) -> Vec<(&str, usize)> {
    let mut counts = BTreeMap::new();
    replies.iter().for_each(|reply| *counts.entry(reply.outcome()).or_default() += 1);
    counts.into_iter().collect()
}
