//! The flags that say which JWTs buyers may sign in with.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::UsageError;
use crate::http::{Claim, Expected, JwtVerifier, Keys};
use crate::text_file;

#[derive(clap::Args)]
pub struct JwtFlags {
    /// Buyers bring a JWT signed with this secret (HS256), of 32 bytes or more
    #[arg(long, env = "SECKILL_JWT_SECRET", value_name = "SECRET", hide_env_values = true, group = "jwt")]
    jwt_secret: Option<String>,

    /// Buyers bring a JWT that a key in this PEM file verifies (RSA, P-256 or P-384)
    #[arg(long, env = "SECKILL_JWT_PUBLIC_KEY", value_name = "FILE", group = "jwt")]
    jwt_public_key: Option<PathBuf>,

    /// Buyers bring a JWT that one of this identity provider's keys verifies. It needs --jwt-issuer, and
    /// --jwt-audience or --jwt-client-id
    #[arg(long, env = "SECKILL_JWT_JWKS", value_name = "URL|FILE", hide_env_values = true, group = "jwt")]
    jwt_jwks: Option<String>,

    /// The `iss` that a buyer's JWT must have
    #[arg(long, env = "SECKILL_JWT_ISSUER", value_name = "ISSUER", requires = "jwt", value_parser = name)]
    jwt_issuer: Option<String>,

    /// A buyer's JWT must have one of these as its `client_id`, or as its `azp` if it has no `client_id`
    #[arg(long, env = "SECKILL_JWT_CLIENT_ID", value_name = "ID[,ID…]", requires = "jwt")]
    #[arg(value_delimiter = ',', value_parser = name)]
    jwt_client_id: Vec<String>,

    /// A buyer's JWT must have one of these in its `aud`
    #[arg(long, env = "SECKILL_JWT_AUDIENCE", value_name = "AUDIENCE[,AUDIENCE…]", requires = "jwt")]
    #[arg(value_delimiter = ',', value_parser = name)]
    jwt_audience: Vec<String>,

    /// Refuse a JWT unless this claim is or lists the value. Repeat the flag for more, or give one on each line
    #[arg(long, env = "SECKILL_JWT_REQUIRE_CLAIM", value_name = "NAME=VALUE", requires = "jwt")]
    #[arg(value_delimiter = '\n', value_parser = Claim::with_value)]
    jwt_require_claim: Vec<Claim>,

    /// A buyer has priority if this claim of their JWT is true, or is or lists the value
    #[arg(long, env = "SECKILL_JWT_PRIORITY_CLAIM", value_name = "NAME[=VALUE]", requires = "jwt")]
    jwt_priority_claim: Option<Claim>,
}

impl JwtFlags {
    pub fn verifier(&self) -> Result<Option<JwtVerifier>, UsageError> {
        let expected = Expected {
            audiences: self.jwt_audience.clone(),
            issuer: self.jwt_issuer.clone(),
            client_ids: self.jwt_client_id.clone(),
            required: self.jwt_require_claim.clone(),
            priority: self.jwt_priority_claim.clone(),
        };
        let keys = self.keys().map_err(|error| UsageError(format!("{error:#}")))?;
        Ok(keys.map(|keys| JwtVerifier::new(keys, expected)))
    }

    fn keys(&self) -> Result<Option<Arc<Keys>>> {
        let keys = match (&self.jwt_jwks, &self.jwt_public_key, &self.jwt_secret) {
            (Some(place), ..) => {
                ensure!(
                    self.jwt_issuer.is_some() && !(self.jwt_audience.is_empty() && self.jwt_client_id.is_empty()),
                    "--jwt-jwks needs --jwt-issuer, and --jwt-audience or --jwt-client-id, since a provider signs \
                     other apps' tokens with the same keys"
                );
                Keys::of_provider(place).context("--jwt-jwks")
            }
            (_, Some(path), _) => {
                let keys = text_file::read(path).and_then(|pem| Keys::of_pem(&pem));
                keys.with_context(|| format!("--jwt-public-key {}", path.display()))
            }
            // A shell's `$(cat FILE)` keeps a byte order mark and a carriage return.
            (.., Some(secret)) => Keys::of_secret(secret.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
                .context("--jwt-secret"),
            (None, None, None) => return Ok(None),
        };
        keys.map(Some)
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    Some(text.trim()).filter(|name| !name.is_empty()).map(Into::into).ok_or("it is empty, which no token would match")
}
