use std::path::Path;

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::BINARY;
use seckill::sandbox::Instance;

/// Speaks plain JSON, so that the tests share no types with the code that they check.
pub struct Service {
    pub instance: Instance,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// `Null` unless the text is JSON.
    pub body: Value,
}

impl Service {
    pub async fn start(redis: &str, flags: &[&str]) -> Self {
        Self::of(Path::new(BINARY), redis, flags).await
    }

    pub async fn of(binary: &Path, redis: &str, flags: &[&str]) -> Self {
        Self { instance: Instance::start(binary, redis, flags).await.unwrap(), http: http_client() }
    }

    /// What `serve` says as it refuses to start.
    pub async fn refusal(redis: &str, flags: &[&str]) -> String {
        format!("{:#}", Instance::start(Path::new(BINARY), redis, flags).await.err().expect("it started"))
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.instance.address)
    }

    /// `route` is such as `GET /products`.
    pub fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), self.url() + path)
    }

    pub fn admin_request(&self, route: &str) -> RequestBuilder {
        self.request(route).bearer_auth(&self.instance.admin_token)
    }

    pub async fn call(&self, route: &str, body: Value) -> Reply {
        Reply::to(with_body(self.request(route), &body)).await
    }

    pub async fn admin(&self, route: &str, body: Value) -> Reply {
        Reply::to(with_body(self.admin_request(route), &body)).await
    }

    /// The value of a series of `/metrics`, such as `name{label="value"}`.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        let text = self.admin("GET /metrics", Value::Null).await.text;
        text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
    }
}

/// Use this one: a bare `reqwest::Client` panics unless a crypto provider has been installed.
pub fn http_client() -> reqwest::Client {
    #[allow(deprecated, reason = "the crate is built with ring")]
    let _already_chosen = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

fn with_body(request: RequestBuilder, body: &Value) -> RequestBuilder {
    if body.is_null() { request } else { request.json(body) }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    /// `created`, `entered`, `ok`, or the error's code.
    pub fn outcome(&self) -> &str {
        match self.status {
            201 => "created",
            202 => "entered",
            ..400 => "ok",
            _ => self.body["code"].as_str().unwrap(),
        }
    }

    pub fn order_id(&self) -> &str {
        self.body["order_id"].as_str().unwrap_or_else(|| panic!("no order: {}", self.text))
    }

    #[track_caller]
    pub fn expect(self, outcome: &str) -> Self {
        assert_eq!(self.outcome(), outcome, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn expect_invalid(self, cause: &str) {
        assert_eq!((self.status, self.outcome()), (400, "invalid_request"), "{}", self.text);
        assert!(self.body["detail"].as_str().unwrap().contains(cause), "no `{cause}` in {}", self.text);
    }
}
