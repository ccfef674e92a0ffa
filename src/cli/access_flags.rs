//! The flags that say where the service listens, and who may call it.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result};
use axum::http::HeaderValue;
use clap::builder::BoolishValueParser;

use super::UsageError;
use super::jwt_flags::JwtFlags;
use crate::http::{self, Access, Admins, Listeners, Origins, UserRate};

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

    #[command(flatten)]
    jwt: JwtFlags,

    /// Origins whose pages may call the buyer's routes
    #[arg(long, env = "SECKILL_CORS_ORIGIN", value_name = "ORIGIN[,ORIGIN…]", value_delimiter = ',', value_parser = Origins::parse_one)]
    cors_origin: Vec<HeaderValue>,
}

impl AccessFlags {
    /// A shell's `$(cat FILE)` keeps a byte order mark and a carriage return.
    pub fn admin_token(&self) -> Option<&str> {
        self.admin_token.as_deref().map(|token| token.trim_start_matches('\u{feff}').trim())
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
    #[cfg(feature = "tools")]
    pub fn for_demo(&self) -> Result<Access, UsageError> {
        let access = self.access()?;
        let trust_user_id = self.trust_user_id.unwrap_or(self.listen.ip().is_loopback() && access.jwt.is_none());
        Ok(Access { trust_user_id, has_open_metrics: true, ..access })
    }

    fn access(&self) -> Result<Access, UsageError> {
        Ok(Access {
            admins: self.admins()?,
            trust_user_id: self.trust_user_id == Some(true),
            has_open_metrics: false,
            jwt: self.jwt.verifier()?,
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
