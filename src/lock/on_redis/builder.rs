use std::fmt;
use std::time::Duration;

use super::Client;
use crate::lock::{Durability, Error};
use crate::store::{Policy, Seeds, Store};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// The settings of a [`Client`].
///
/// ```no_run
/// # use seckill::lock::Client;
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let client = Client::builder("rediss://sentinel-1:26379,rediss://sentinel-2:26379,rediss://sentinel-3:26379")
///     .sentinel_master("shop")
///     .trust_pem(std::fs::read("ca.pem")?)
///     .connect()
///     .await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    urls: String,
    sentinel_master: Option<String>,
    authorities: Option<Vec<u8>>,
    policy: Policy,
}

impl ClientBuilder {
    pub(super) fn new(urls: &str) -> Self {
        Self { urls: urls.to_owned(), sentinel_master: None, authorities: None, policy: Policy::default() }
    }

    /// When a grant counts. By default, once every healthy replica has it.
    pub fn durability(mut self, durability: Durability) -> Self {
        self.policy.durability = durability;
        self
    }

    /// A primary with fewer healthy replicas grants and renews nothing. The default is 0.
    pub fn min_replicas(mut self, replicas: u32) -> Self {
        self.policy.min_replicas = replicas;
        self
    }

    /// The URLs are all the Sentinels, and this is their name for the primary.
    pub fn sentinel_master(mut self, name: &str) -> Self {
        self.sentinel_master = Some(name.to_owned());
        self
    }

    /// For `rediss://`, trusts these certificates and not the system's.
    pub fn trust_pem(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.authorities = Some(pem.into());
        self
    }

    /// Waits for Redis to answer.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for a bad URL or certificate; [`Error::Unavailable`] if no primary
    /// answers in 3 s.
    pub async fn connect(self) -> Result<Client, Error> {
        let client = self.connect_lazily()?;
        client.store.wait_until_reachable(CONNECT_TIMEOUT).await.map_err(Error::unavailable)?;
        Ok(client)
    }

    /// Returns at once and connects in the background, so Redis may be down for now.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for a bad URL or certificate.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn connect_lazily(self) -> Result<Client, Error> {
        let mut seeds = self.urls.parse::<Seeds>().map_err(|error| Error::InvalidInput(error.to_string()))?;
        seeds.sentinel_master = self.sentinel_master;
        if let Some(pem) = &self.authorities {
            seeds.trust(pem).map_err(|error| Error::InvalidInput(format!("cannot trust the certificates: {error}")))?;
        }
        Ok(Client::on(Store::open(seeds, self.policy)))
    }
}

/// Leaves out the URLs, which may hold a password.
impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("sentinel_master", &self.sentinel_master).finish_non_exhaustive()
    }
}
