//! A typed client of the HTTP API.

mod backup;
#[cfg(feature = "tools")]
mod measuring;
mod orders;
mod sinks;
mod staff;

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, Url};

use crate::http::{Problem, ProductList, RestockBody};
use crate::ledger::{FeedLimit, ProductId, RuleChange, Settings};
use crate::outbound;
use crate::sale::{AuditReport, Deletion, EventPage, ProductView};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// An audit of millions of orders sends nothing until it ends.
const READ_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error(transparent)]
    Transport(#[from] reqwest::Error),
    #[error("the server redirects to {0}")]
    Redirected(String),
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    server: Url,
    admin_token: Option<String>,
}

impl Client {
    pub fn new(server: Url, admin_token: Option<String>) -> Result<Self, ClientError> {
        let http = outbound::direct_client_for(&server).connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT);
        Ok(Self { http: http.build()?, server, admin_token })
    }

    pub async fn create(&self, id: &ProductId, settings: &Settings) -> Result<ProductView, ClientError> {
        Ok(send(self.request(Method::PUT, &["products", id]).json(settings)).await?.json().await?)
    }

    pub async fn product(&self, id: &ProductId) -> Result<ProductView, ClientError> {
        Ok(send(self.request(Method::GET, &["products", id])).await?.json().await?)
    }

    pub async fn products(&self) -> Result<ProductList, ClientError> {
        Ok(send(self.request(Method::GET, &["products"])).await?.json().await?)
    }

    pub async fn change_rules(&self, id: &ProductId, change: &RuleChange) -> Result<ProductView, ClientError> {
        Ok(send(self.request(Method::PATCH, &["products", id]).json(change)).await?.json().await?)
    }

    pub async fn restock(&self, id: &ProductId, body: &RestockBody) -> Result<ProductView, ClientError> {
        Ok(send(self.request(Method::POST, &["products", id, "restock"]).json(body)).await?.json().await?)
    }

    /// The orders are still to be read from the response.
    pub async fn export(
        &self,
        id: &ProductId,
        format: &str,
        all_columns: bool,
        partial: bool,
    ) -> Result<Response, ClientError> {
        let mut url = self.url(&["products", id, "orders"]);
        url.query_pairs_mut().append_pair("format", format).append_pair("partial", &partial.to_string());
        url.query_pairs_mut().extend_pairs(all_columns.then_some(("columns", "all")));
        send(self.authorized(Method::GET, url)).await
    }

    /// The next page of the feed. An empty cursor is its start.
    pub async fn events(&self, id: &ProductId, after: &str) -> Result<EventPage, ClientError> {
        let mut url = self.url(&["products", id, "events"]);
        url.query_pairs_mut().append_pair("after", after).append_pair("limit", &FeedLimit::MAX.get().to_string());
        Ok(send(self.authorized(Method::GET, url)).await?.json().await?)
    }

    pub async fn audit(&self, id: &ProductId) -> Result<AuditReport, ClientError> {
        Ok(send(self.request(Method::GET, &["products", id, "audit"])).await?.json().await?)
    }

    pub async fn delete(&self, id: &ProductId, deletion: Deletion) -> Result<(), ClientError> {
        let mut url = self.url(&["products", id]);
        let flags = [("force", deletion.force), ("discard_events", deletion.discard_events)];
        url.query_pairs_mut()
            .extend_pairs(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| (name, "true")));
        send(self.authorized(Method::DELETE, url)).await.map(drop)
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.authorized(method, self.url(path))
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.server.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }

    fn authorized(&self, method: Method, url: Url) -> RequestBuilder {
        let request = self.http.request(method, url);
        match &self.admin_token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }
}

async fn send(request: RequestBuilder) -> Result<Response, ClientError> {
    let response = request.send().await?;
    if response.status().is_redirection() {
        let location = response.headers().get("location").and_then(|location| location.to_str().ok());
        return Err(ClientError::Redirected(location.unwrap_or("another address").into()));
    }
    let Err(bare_status) = response.error_for_status_ref() else { return Ok(response) };
    Err(response.json::<Problem>().await.map_or(bare_status.into(), ClientError::Refused))
}
