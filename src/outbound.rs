//! HTTP requests that seckill makes: to its own API, an identity provider or a webhook.

use reqwest::{ClientBuilder, Url};

/// For an identity provider or a webhook. An `https` URL goes through `HTTPS_PROXY`, unless `NO_PROXY` has its host.
pub fn client_for(url: &Url) -> ClientBuilder {
    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and Redis's TLS uses it too")]
    let _already_chosen = rustls::crypto::ring::default_provider().install_default();
    // A redirect can turn a write into a GET, whose answer would pass for the write's.
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    let client = client.user_agent(concat!("seckill/", env!("CARGO_PKG_VERSION")));
    // Plain HTTP must work on a system that has no certificates. A proxy could read and change it, so it takes none.
    if url.scheme() == "https" { client } else { client.no_proxy().tls_certs_only([]) }
}

/// For seckill's own API, which is inside the shop's network.
pub fn direct_client_for(url: &Url) -> ClientBuilder {
    client_for(url).no_proxy()
}

pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// All of a URL that a log may show. Its user, path or query may be a secret.
pub fn site_of(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// Why a request failed, without its URL.
pub fn cause_of(error: reqwest::Error) -> String {
    anyhow::Error::from(error.without_url()).root_cause().to_string()
}
