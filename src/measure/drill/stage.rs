//! The processes of one drill.

use anyhow::Result;
use rand::RngExt;
use rand::rngs::StdRng;

use super::shop::Shop;
use crate::measure::admin_of;
use crate::sandbox::{Cluster, Instance, Proxy, RedisServer, SENTINEL_MASTER, primary_and_replica, sentinels_of};

#[derive(Clone, Copy)]
pub enum Deployment {
    Cluster,
    /// With `appendfsync always`, which a primary needs if it may restart before a failover.
    SyncedCluster,
    Replicated,
    BehindProxy,
    Sentinels,
}

pub struct Stage {
    pub instances: [Instance; 2],
    pub shop: Shop,
    /// The primaries, then their replicas in the same order.
    pub servers: Vec<RedisServer>,
    /// The index of the primary that a fault hits.
    pub victim: usize,
    pub proxy: Option<Proxy>,
    launch: Launch,
    _sentinels: Vec<RedisServer>,
}

/// How an instance is started.
struct Launch {
    redis: String,
    flags: Vec<String>,
}

impl Stage {
    pub async fn set_up(deployment: Deployment, serve_flags: &[&str], rng: &mut StdRng) -> Result<Self> {
        let servers = match deployment {
            Deployment::Cluster => Cluster::start(3, &[]).await?.servers,
            Deployment::SyncedCluster => Cluster::start(3, &["--appendfsync", "always"]).await?.servers,
            Deployment::Replicated | Deployment::BehindProxy | Deployment::Sentinels => {
                primary_and_replica(&[]).await?.into()
            }
        };
        let (mut proxy, mut sentinels) = (None, Vec::new());
        let mut flags: Vec<String> = serve_flags.iter().map(ToString::to_string).collect();
        let redis = match deployment {
            Deployment::Cluster | Deployment::SyncedCluster | Deployment::Replicated => RedisServer::urls(&servers),
            Deployment::BehindProxy => proxy.insert(Proxy::start(servers[0].port).await?).url(),
            Deployment::Sentinels => {
                sentinels = sentinels_of(&servers[0]).await?;
                flags.push(format!("--sentinel-master={SENTINEL_MASTER}"));
                RedisServer::urls(&sentinels)
            }
        };
        let launch = Launch { redis, flags };
        let instances = [launch.start().await?, launch.start().await?];
        let shop = Shop::new([admin_of(&instances[0])?, admin_of(&instances[1])?]);
        let victim = rng.random_range(0..servers.len() / 2);
        Ok(Self { instances, shop, servers, victim, proxy, launch, _sentinels: sentinels })
    }

    pub async fn replace_instance(&mut self, index: usize) -> Result<()> {
        self.instances[index] = self.launch.start().await?;
        self.shop.replace(index, admin_of(&self.instances[index])?);
        Ok(())
    }

    pub fn redis_urls(&self) -> &str {
        &self.launch.redis
    }

    /// The server at `host:port`.
    pub fn server_at(&self, address: &str) -> usize {
        self.servers.iter().position(|server| server.address() == address).expect("the service names only our servers")
    }
}

impl Launch {
    async fn start(&self) -> Result<Instance> {
        let flags: Vec<&str> = self.flags.iter().map(String::as_str).collect();
        Instance::start(&std::env::current_exe()?, &self.redis, &flags).await
    }
}
