//! One signed attempt to deliver a message.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use data_encoding::BASE64;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::RETRY_AFTER;
use reqwest::{Response, StatusCode, Url};
use sha2::Sha256;

use crate::outbound;
use crate::sale::sinks::Message;

/// For the whole answer.
const TIMEOUT: Duration = Duration::from_secs(15);
/// An answer's body means nothing. This much is read, so that its connection can be used again.
const MOST_READ: usize = 16 * 1024;
/// The least that the Standard Webhooks specification allows.
const SHORTEST_SECRET: usize = 24;

/// Why an attempt does not count.
pub enum Failure {
    /// Of this message, for all that is known.
    Plain(String),
    /// The receiver wants no message for a while.
    SlowDown { status: StatusCode, retry_after: Option<Duration> },
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Plain(cause) => f.write_str(cause),
            Self::SlowDown { status, .. } => write!(f, "it answered {status}"),
        }
    }
}

/// Whatever takes webhooks: an [`Endpoint`], or the simulator's stand-in for one.
pub trait Receiver: Send + Sync {
    fn url(&self) -> &Url;

    fn post<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<(), Failure>>;
}

impl Receiver for Endpoint {
    fn url(&self) -> &Url {
        &self.url
    }

    fn post<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<(), Failure>> {
        self.sign_and_post(message).boxed()
    }
}

pub struct Endpoint {
    url: Url,
    client: reqwest::Client,
    keys: Vec<Hmac<Sha256>>,
}

impl Endpoint {
    /// No error repeats the URL or a secret.
    pub fn new(url: &str, secrets: &str) -> Result<Self> {
        let url = outbound::web_url(url).context("--webhook: write it as https://shop.example/path")?;
        let key = |secret: &str| {
            const REMEDY: &str = "write it as whsec_ and base64, such as `openssl rand -base64 32` gives";
            let base64 = secret.trim().trim_start_matches("whsec_").trim_end_matches('=');
            let bytes = data_encoding::BASE64_NOPAD.decode(base64.as_bytes()).ok().context(REMEDY)?;
            ensure!(
                bytes.len() >= SHORTEST_SECRET,
                "it has {} bytes, and needs {SHORTEST_SECRET}; {REMEDY}",
                bytes.len()
            );
            Ok(Hmac::new_from_slice(&bytes)?)
        };
        let keys = secrets.split(',').map(key).collect::<Result<_>>().context("--webhook-secret")?;
        Ok(Self { client: outbound::client_for(&url).timeout(TIMEOUT).build()?, url, keys })
    }

    async fn sign_and_post(&self, message: &Message) -> Result<(), Failure> {
        let (id, now) = (message.id(), jiff::Timestamp::now().as_second());
        let sign = |key: &Hmac<Sha256>| {
            let signed = key.clone().chain_update(format!("{id}.{now}.")).chain_update(&*message.body).finalize();
            format!("v1,{}", BASE64.encode(&signed.into_bytes()))
        };
        let request = self.client.post(self.url.clone()).header("content-type", "application/json");
        let request = request.header("webhook-signature", self.keys.iter().map(sign).collect::<Vec<_>>().join(" "));
        let request = request.header("webhook-id", id).header("webhook-timestamp", now).body(message.body.to_string());
        let mut answer = request.send().await.map_err(|error| Failure::Plain(outbound::cause_of(error)))?;
        let mut read = 0;
        while let (..MOST_READ, Ok(Some(chunk))) = (read, answer.chunk().await) {
            read += chunk.len();
        }
        match answer.status() {
            status if status.is_success() => Ok(()),
            status @ (StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE | StatusCode::GONE) => {
                Err(Failure::SlowDown { status, retry_after: retry_after(&answer) })
            }
            status => Err(Failure::Plain(format!("it answered {status}"))),
        }
    }
}

/// The header has either seconds or a date.
fn retry_after(answer: &Response) -> Option<Duration> {
    let text = answer.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_the_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        date.duration_since(jiff::Timestamp::now()).try_into().ok()
    };
    text.parse().ok().map(Duration::from_secs).or_else(until_the_date)
}
