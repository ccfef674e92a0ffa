//! The keys that buyers' tokens are signed with, and following an identity provider's as it rotates them.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use arc_swap::ArcSwap;
use jsonwebtoken::{Algorithm, DecodingKey};
use reqwest::Url;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::key_formats::{from_jwks, from_pem};
use crate::outbound;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(5);
/// So that a key which the provider has withdrawn stops working.
const LONGEST_INTERVAL: Duration = Duration::from_mins(5);
const READ_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a token with an unknown `kid` waits for the keys to be read again.
const PATIENCE: Duration = Duration::from_secs(1);
const MOST_BYTES: usize = 256 * 1024;
const SHORTEST_SECRET: usize = 32;
const NO_KEY: &str = "has no RSA, P-256, P-384 or Ed25519 key for signatures";

pub struct Key {
    pub id: Option<String>,
    pub key: DecodingKey,
    /// An RSA key that names no algorithm has all of RSA's.
    pub algorithms: Vec<Algorithm>,
}

impl Key {
    /// Whether a token with this `kid` may mean it.
    pub fn may_be(&self, kid: Option<&str>) -> bool {
        self.id.as_deref().zip(kid).is_none_or(|(own, asked)| own == asked)
    }
}

#[derive(Default)]
pub struct KeySet {
    pub keys: Vec<Key>,
    /// 0 until the first read. It rises with each change.
    pub generation: u32,
}

impl KeySet {
    pub fn was_read(&self) -> bool {
        self.generation > 0
    }
}

pub struct Keys {
    set: ArcSwap<KeySet>,
    provider: Option<Source>,
    /// Locked during a read.
    last_read: Arc<Mutex<LastRead>>,
}

#[derive(Default)]
struct LastRead {
    began: Option<Instant>,
    /// The document that gave the current set.
    document: Option<Vec<u8>>,
    has_failed: bool,
}

enum Source {
    File(PathBuf),
    Web(Url, reqwest::Client),
}

impl Keys {
    pub fn of_secret(secret: &str) -> Result<Arc<Self>> {
        ensure!(
            secret.len() >= SHORTEST_SECRET,
            "it needs {SHORTEST_SECRET} bytes or more, since a shorter one can be guessed from any token"
        );
        ensure!(!secret.contains("-----BEGIN"), "it is a key in PEM form, which goes in --jwt-public-key");
        let key = DecodingKey::from_secret(secret.as_bytes())?;
        Ok(Self::new(vec![Key { id: None, key, algorithms: vec![Algorithm::HS256] }], None))
    }

    pub fn of_pem(pem: &str) -> Result<Arc<Self>> {
        Ok(Self::new(from_pem(pem)?, None))
    }

    /// `place` is a URL or a file. A provider that is down does not keep the service from starting.
    pub fn of_provider(place: &str) -> Result<Arc<Self>> {
        let keys = match outbound::web_url(place) {
            Some(url) => Self::new(Vec::new(), Some(Source::Web(url.clone(), outbound::client_for(&url).build()?))),
            None => {
                let path = PathBuf::from(place);
                let document = read_file(&path).context("it is neither an http(s) URL nor a file that can be read")?;
                let keys = from_jwks(&document)?;
                ensure!(!keys.is_empty(), "it {NO_KEY}");
                Self::new(keys, Some(Source::File(path)))
            }
        };
        tokio::spawn(keep_reading(Arc::downgrade(&keys)));
        Ok(keys)
    }

    fn new(keys: Vec<Key>, provider: Option<Source>) -> Arc<Self> {
        let generation = u32::from(!keys.is_empty());
        Arc::new(Self { set: ArcSwap::from_pointee(KeySet { keys, generation }), provider, last_read: Arc::default() })
    }

    pub fn current(&self) -> Arc<KeySet> {
        self.set.load_full()
    }

    pub fn generation(&self) -> u32 {
        self.set.load().generation
    }

    /// The current set, which is first read again if it lacks this key. A known key never waits.
    pub async fn knowing(self: &Arc<Self>, kid: Option<&str>) -> Arc<KeySet> {
        if self.provider.is_some() && !self.set.load().keys.iter().any(|key| key.may_be(kid)) {
            let _still_reading = timeout(PATIENCE, self.read_again()).await;
        }
        self.current()
    }

    async fn read_again(self: &Arc<Self>) {
        let (mut last, keys) = (Arc::clone(&self.last_read).lock_owned().await, Arc::clone(self));
        if last.began.is_some_and(|began| began.elapsed() < SHORTEST_INTERVAL) {
            return;
        }
        last.began = Some(Instant::now());
        // In a task of its own, so that it ends though the request that began it does not wait.
        let reading = tokio::spawn(async move {
            let result = keys.replace_set(&mut last.document).await;
            if let (Err(error), false) = (&result, last.has_failed) {
                tracing::warn!("the identity provider's keys cannot be read, so the known ones stay: {error:#}");
            }
            last.has_failed = result.is_err();
        });
        let _stopping = reading.await;
    }

    async fn replace_set(&self, current: &mut Option<Vec<u8>>) -> Result<()> {
        let reading = timeout(READ_TIMEOUT, self.provider.as_ref().context("there is no provider")?.read());
        let document = reading.await.map_err(|_| anyhow!("there was no answer within {READ_TIMEOUT:?}"))??;
        if current.as_ref() != Some(&document) {
            let keys = from_jwks(&document)?;
            tracing::info!(keys = keys.len(), "read the identity provider's keys");
            if keys.is_empty() {
                tracing::warn!("every buyer's token is refused, since the identity provider {NO_KEY}");
            }
            self.set.store(KeySet { keys, generation: self.generation() + 1 }.into());
            *current = Some(document);
        }
        Ok(())
    }
}

async fn keep_reading(keys: Weak<Keys>) {
    while let Some(keys) = keys.upgrade() {
        keys.read_again().await;
        let pause = if keys.last_read.lock().await.has_failed { SHORTEST_INTERVAL } else { LONGEST_INTERVAL };
        drop(keys);
        sleep(pause).await;
    }
}

impl Source {
    async fn read(&self) -> Result<Vec<u8>> {
        let (url, client) = match self {
            Self::File(path) => return read_file(path),
            Self::Web(url, client) => (url, client),
        };
        let failed = |error| anyhow!("{}: {}", outbound::site_of(url), outbound::cause_of(error));
        let mut answer = client.get(url.clone()).send().await.map_err(failed)?;
        ensure!(answer.status().is_success(), "{} answers {}", outbound::site_of(url), answer.status());
        let mut document = Vec::new();
        while let Some(chunk) = answer.chunk().await.map_err(failed)? {
            document.extend(chunk);
            check_size(&document)?;
        }
        Ok(document)
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut document = Vec::new();
    std::fs::File::open(path)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut document)?;
    check_size(&document).map(|()| document)
}

fn check_size(document: &[u8]) -> Result<()> {
    ensure!(document.len() <= MOST_BYTES, "the key set is over {MOST_BYTES} bytes");
    Ok(())
}
