//! `seckill product`, `seckill order`, `seckill user` and `seckill sinks`: the admin routes from a terminal.

mod backup;
mod draw;
mod export;
mod failure;
mod file;
mod find;
mod goods;
mod line;
pub mod order;
mod output;
pub mod product;
mod prune;
mod restock;
mod settings;
pub mod sinks;
mod update;
pub mod user;
mod values;

use anyhow::Result;
use reqwest::Url;

use super::UsageError;
use crate::client::Client;
use crate::outbound;
use output::Output;

#[derive(clap::Args)]
struct CommonFlags {
    /// The service, as http://host:port or https://host
    #[arg(long, global = true, env = "SECKILL_SERVER", value_name = "URL", hide_env_values = true)]
    #[arg(default_value = "http://127.0.0.1:8080", help_heading = "Common options")]
    server: String,

    /// Bearer token of the admin routes
    #[arg(long, global = true, env = "SECKILL_ADMIN_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    #[arg(allow_hyphen_values = true, help_heading = "Common options")]
    admin_token: Option<String>,

    /// Print JSON, not a table
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
}

impl CommonFlags {
    fn client(&self) -> Result<Client> {
        Ok(Client::new(server_url(&self.server)?, bearer_token(self.admin_token.as_deref())?)?)
    }

    fn output(&self) -> Output {
        if self.json { Output::Json } else { Output::Table }
    }
}

/// Parsed here and not by clap, whose error would repeat a password in the URL.
fn server_url(text: &str) -> Result<Url, UsageError> {
    let form = "--server: write it as http://127.0.0.1:8080 or https://host, with no user or query";
    outbound::web_url(text).filter(|url| !url.as_str().contains(['@', '?'])).ok_or(UsageError(form.into()))
}

fn bearer_token(text: Option<&str>) -> Result<Option<String>, UsageError> {
    // A token read from a file often ends in a newline.
    let token = text.map(str::trim).filter(|token| !token.is_empty());
    if token.is_some_and(|token| !token.bytes().all(|byte| (b' '..=b'~').contains(&byte))) {
        return Err(UsageError("--admin-token must be printable ASCII".into()));
    }
    Ok(token.map(Into::into))
}
