//! The flags that say where the service listens, and who may call it.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::http::HeaderValue;
use clap::builder::BoolishValueParser;

use super::UsageError;
use crate::http::{self, Access, Admins, Expected, JwtVerifier, Keys, Listeners, Origins, PriorityClaim, UserRate};

#[derive(clap::Args)]
pub struct AccessFlags {
    /// HTTP address
    #[arg(long, env = "SECKILL_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,

    /// Bearer token of the admin routes, of 16 characters or more. `serve` needs this or --admin-tokens
    #[arg(long, env = "SECKILL_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    pub admin_token: Option<String>,

    /// A file of admin tokens, each on a line as NAME SCOPE[,SCOPE…] TOKEN. Scopes: read, orders, products
    #[arg(long, env = "SECKILL_ADMIN_TOKENS", value_name = "FILE")]
    admin_tokens: Option<PathBuf>,

    /// Serve the admin routes and /metrics only here. On --listen, admin tokens then count for nothing
    #[arg(long, env = "SECKILL_ADMIN_LISTEN", value_name = "HOST:PORT", value_parser = address)]
    admin_listen: Option<SocketAddr>,

    /// Let any caller act as any user, as behind a shop's own backend [default: off; in `demo`, on for loopback without JWT]
    #[arg(long, env = "SECKILL_TRUST_USER_ID", value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    trust_user_id: Option<bool>,

    /// Purchases a second for each user, on each instance [default: no limit]
    #[arg(long, env = "SECKILL_USER_RATE", value_name = "N")]
    user_rate: Option<NonZeroU32>,

    /// Buyers bring a JWT signed with this secret (HS256)
    #[arg(long, env = "SECKILL_JWT_SECRET", value_name = "SECRET", hide_env_values = true, group = "jwt")]
    jwt_secret: Option<String>,

    /// Buyers bring a JWT that a key in this PEM file verifies (RS256, ES256 or ES384)
    #[arg(long, env = "SECKILL_JWT_PUBLIC_KEY", value_name = "FILE", group = "jwt")]
    jwt_public_key: Option<PathBuf>,

    /// Buyers bring a JWT that one of this identity provider's keys verifies
    #[arg(long, env = "SECKILL_JWT_JWKS", value_name = "URL|FILE", hide_env_values = true, group = "jwt")]
    jwt_jwks: Option<String>,

    /// The `iss` that a buyer's JWT must have
    #[arg(long, env = "SECKILL_JWT_ISSUER", value_name = "ISSUER", requires = "jwt")]
    jwt_issuer: Option<String>,

    /// The `client_id` that a buyer's JWT must have
    #[arg(long, env = "SECKILL_JWT_CLIENT_ID", value_name = "ID", requires = "jwt")]
    jwt_client_id: Option<String>,

    /// The `aud` that a buyer's JWT must have
    #[arg(long, env = "SECKILL_JWT_AUDIENCE", value_name = "AUDIENCE", requires = "jwt")]
    jwt_audience: Option<String>,

    /// A buyer has priority if this claim of their JWT is true, or is or lists the value
    #[arg(long, env = "SECKILL_JWT_PRIORITY_CLAIM", value_name = "NAME[=VALUE]", requires = "jwt")]
    jwt_priority_claim: Option<PriorityClaim>,

    /// Origins whose pages may call the buyer's routes
    #[arg(long, env = "SECKILL_CORS_ORIGIN", value_name = "ORIGIN[,ORIGIN…]", value_delimiter = ',', value_parser = Origins::parse_one)]
    cors_origin: Vec<HeaderValue>,
}

impl AccessFlags {
    /// A token read from a file often ends in a newline.
    pub fn admin_token(&self) -> Option<&str> {
        self.admin_token.as_deref().map(str::trim)
    }

    pub fn for_serve(&self) -> Result<Access, UsageError> {
        let problem = match (self.admin_token(), &self.admin_tokens) {
            (None, None) => "an admin token is needed, or anyone could run the sale",
            (Some(token), _) if token.len() < Admins::SHORTEST_TOKEN => "the admin token is short enough to guess",
            _ => return self.access(),
        };
        Err(UsageError(format!(
            "{problem}. Give --admin-token or SECKILL_ADMIN_TOKEN {} characters or more, as from `openssl rand -hex 32`",
            Admins::SHORTEST_TOKEN
        )))
    }

    /// A demo's data is thrown away, so a first `curl` needs no token.
    pub fn for_demo(&self) -> Result<Access, UsageError> {
        let access = self.access()?;
        let trust_user_id = self.trust_user_id.unwrap_or(self.listen.ip().is_loopback() && access.jwt.is_none());
        Ok(Access { trust_user_id, has_open_metrics: true, ..access })
    }

    fn access(&self) -> Result<Access, UsageError> {
        let expected = Expected {
            audience: self.jwt_audience.clone(),
            issuer: self.jwt_issuer.clone(),
            client_id: self.jwt_client_id.clone(),
            priority: self.jwt_priority_claim.clone(),
        };
        let (admins, jwt) = (self.admins()?, self.keys()?.map(|keys| JwtVerifier::new(keys, expected)));
        Ok(Access {
            admins,
            trust_user_id: self.trust_user_id == Some(true),
            has_open_metrics: false,
            jwt,
            origins: Origins(self.cors_origin.clone()),
            user_rate: self.user_rate.map(UserRate::new),
        })
    }

    fn admins(&self) -> Result<Admins, UsageError> {
        let is_usable = |token: &str| !token.is_empty() && token.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        if !self.admin_token().is_none_or(is_usable) {
            return Err(UsageError("--admin-token must be printable ASCII, and not empty".into()));
        }
        let admins = Admins::with_token(self.admin_token());
        let Some(path) = &self.admin_tokens else { return Ok(admins) };
        // Not its path: a token given to this flag by mistake would show.
        admins.and_file(path).map_err(|cause| UsageError(format!("the file of --admin-tokens: {cause}")))
    }

    fn keys(&self) -> Result<Option<Arc<Keys>>, UsageError> {
        let secret = self.jwt_secret.as_deref().map(|secret| secret.trim_end_matches(['\r', '\n']));
        let keys = match (&self.jwt_jwks, &self.jwt_public_key, secret) {
            (Some(place), ..) => Keys::of_provider(place).context("--jwt-jwks"),
            (_, Some(path), _) => {
                let read = || Keys::of_pem(&std::fs::read_to_string(path)?);
                read().with_context(|| format!("--jwt-public-key {}", path.display()))
            }
            (.., Some("")) => return Err(UsageError("--jwt-secret must not be empty".into())),
            (.., Some(secret)) => {
                if secret.len() < 32 {
                    tracing::warn!("a --jwt-secret of under 32 bytes can be guessed from any token");
                }
                Keys::of_secret(secret).context("--jwt-secret")
            }
            (None, None, None) => return Ok(None),
        };
        keys.map(Some).map_err(|error| UsageError(format!("{error:#}")))
    }

    pub fn bind(&self) -> Result<Listeners> {
        let bind = |address, flag| {
            http::listen(address).with_context(|| format!("cannot listen on {address}; choose another with {flag}"))
        };
        let admin = self.admin_listen.map(|address| bind(address, "--admin-listen")).transpose()?;
        Ok(Listeners { public: bind(self.listen, "--listen")?, admin })
    }
}

pub fn address(text: &str) -> Result<SocketAddr, String> {
    let addresses = text.trim().to_socket_addrs().ok();
    addresses.and_then(|all| all.min_by_key(SocketAddr::is_ipv6)).ok_or("write it as 127.0.0.1:8080".into())
}
