//! The calls that a shop needs. Each is safe to repeat, so one retry loop serves them all.

use std::collections::HashMap;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

const ATTEMPTS: u32 = 5;
/// Above the service's `--request-timeout`, so that its own answer comes first.
const TIMEOUT: Duration = Duration::from_secs(5);
/// For a failure that brings no `Retry-After`.
const USUAL_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Seckill {
    http: reqwest::Client,
    server: Url,
    admin_token: String,
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub order_id: String,
    pub user_id: String,
    pub status: String,
    pub version: u32,
    #[serde(default)]
    pub items: Vec<Item>,
    pub expires_at: Option<String>,
    pub reference: Option<String>,
    /// The shop's own notes, which its buyers must not see.
    #[serde(default, skip_serializing)]
    pub metadata: HashMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Item {
    pub variant: String,
    pub quantity: u64,
}

#[derive(Deserialize)]
pub struct Page {
    pub events: Vec<Event>,
    pub next: String,
}

#[derive(Deserialize)]
pub struct Event {
    /// The status is not new, so whatever it calls for has been done.
    #[serde(default)]
    pub amended: bool,
    pub order: Order,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A final no.
    #[error("{code}: {detail}")]
    Refused { status: StatusCode, code: String, detail: String },
    /// The call may or may not have taken effect. Making it again later settles that.
    #[error("{0}")]
    Unsettled(String),
}

#[derive(Deserialize)]
struct Problem {
    code: String,
    detail: String,
}

impl Seckill {
    pub fn new(server: &str, admin_token: String) -> anyhow::Result<Self> {
        let server: Url = server.parse()?;
        anyhow::ensure!(server.has_host(), "the server's address must start with http:// or https://");
        #[allow(deprecated, reason = "with reqwest's default features, your shop needs no such line")]
        let _already_chosen = rustls::crypto::ring::default_provider().install_default();
        Ok(Self { http: reqwest::Client::builder().no_proxy().timeout(TIMEOUT).build()?, server, admin_token })
    }

    pub async fn buy(&self, product: &str, user: &str, cart: &str, size: Option<&str>) -> Result<Order, Failure> {
        let body = json!({"product_id": product, "user_id": user, "variant": size, "idempotency_key": cart, "reference": cart});
        with_retries(|| self.request(Method::POST, &["purchase"], None).json(&body)).await
    }

    pub async fn order(&self, order_id: &str) -> Result<Order, Failure> {
        with_retries(|| self.request(Method::GET, &["orders", order_id], None)).await
    }

    /// With `version`, it is refused if the order has been paid or changed since it was read.
    pub async fn swap(&self, order: &Order, size: &str) -> Result<Order, Failure> {
        let body = json!({"items": [{"variant": size}], "version": order.version});
        with_retries(|| self.request(Method::PATCH, &["orders", &order.order_id], None).json(&body)).await
    }

    /// With `revive`, a payment after the hold's end still gets its units, if they are unsold.
    /// `version` is that of the order which was paid for, and the payment's id tells a second payment from a repeat.
    pub async fn confirm(&self, order_id: &str, version: u32, payment_id: &str) -> Result<Order, Failure> {
        let body = json!({"revive": true, "version": version, "metadata": {"payment": payment_id}});
        with_retries(|| self.request(Method::POST, &["orders", order_id, "confirm"], None).json(&body)).await
    }

    pub async fn extend_hold(&self, order_id: &str, until: &str) -> Result<Order, Failure> {
        let body = json!({"expires_at": until});
        with_retries(|| self.request(Method::PATCH, &["orders", order_id], None).json(&body)).await
    }

    /// Refused once the order is paid.
    pub async fn cancel(&self, order_id: &str) -> Result<Order, Failure> {
        with_retries(|| self.request(Method::POST, &["orders", order_id, "cancel"], None)).await
    }

    pub async fn refund(&self, order_id: &str) -> Result<Order, Failure> {
        let body = json!({"refund": true});
        with_retries(|| self.request(Method::POST, &["orders", order_id, "cancel"], None).json(&body)).await
    }

    pub async fn events(&self, product: &str, after: Option<&str>) -> Result<Page, Failure> {
        let query = after.map(|cursor| format!("after={cursor}"));
        with_retries(|| self.request(Method::GET, &["products", product, "events"], query.as_deref())).await
    }

    /// Escapes each part of the path, since an id may be any text.
    fn request(&self, method: Method, path: &[&str], query: Option<&str>) -> RequestBuilder {
        let mut url = self.server.clone();
        url.path_segments_mut().expect("it has a host").pop_if_empty().extend(path);
        url.set_query(query);
        self.http.request(method, url).bearer_auth(&self.admin_token)
    }
}

async fn with_retries<T: DeserializeOwned>(request: impl Fn() -> RequestBuilder) -> Result<T, Failure> {
    let mut attempt = 1;
    loop {
        let mut pause = USUAL_PAUSE;
        match send(request(), &mut pause).await.unwrap_or_else(|error| Err(Failure::Unsettled(error.to_string()))) {
            Err(Failure::Unsettled(_)) if attempt < ATTEMPTS => attempt += 1,
            outcome => return outcome,
        }
        // The jitter keeps a crowd that failed together from coming back together.
        tokio::time::sleep(pause.min(LONGEST_PAUSE).mul_f64(rand::random_range(1.0..1.5))).await;
    }
}

async fn send<T: DeserializeOwned>(
    request: RequestBuilder,
    pause: &mut Duration,
) -> reqwest::Result<Result<T, Failure>> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(Ok(response.json().await?));
    }
    let retry_after = response.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    *pause = retry_after.map_or(*pause, Duration::from_secs);
    // A 502 or a 504 comes from a balancer, whose body is no problem of seckill's.
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        return Ok(Err(Failure::Unsettled(format!("{status}: {}", response.text().await?))));
    }
    let Problem { code, detail } = response.json().await?;
    Ok(Err(Failure::Refused { status, code, detail }))
}
