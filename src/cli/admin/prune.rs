//! `seckill product prune`

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::failure::explain;
use super::output::Output;
use crate::client::Client;
use crate::ledger::State;
use crate::sale::{Deletion, ProductView};

/// An id may hold a slash or a dot.
const ESCAPED_IN_A_FILE_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
/// In bytes, of a file's name, which most systems cap at 255.
const MOST_OF_AN_ID: usize = 200;

#[derive(clap::Args)]
pub struct Flags {
    /// How long ago a product must have closed, such as 90d
    #[arg(long, value_name = "DURATION", value_parser = age)]
    closed_before: Duration,

    /// List them, and delete nothing
    #[arg(long)]
    dry_run: bool,

    /// First back each up to a new file in this folder
    #[arg(long, value_name = "FOLDER")]
    backup_to: Option<PathBuf>,
}

pub async fn run(client: &Client, flags: Flags, output: Output) -> Result<()> {
    let mut due = client.closed_products().await.map_err(explain)?.products;
    due.retain(|product| flags.is_due(product));
    let (mut pruned, mut failures) = (Vec::new(), 0);
    for product in due {
        match if flags.dry_run { Ok(true) } else { prune(client, &product, &flags).await } {
            Ok(is_pruned) => pruned.extend(is_pruned.then_some(product.id)),
            Err(error) => {
                eprintln!("error: product `{}`: {error:#}", product.id);
                failures += 1;
            }
        }
    }
    output.pruning(&pruned, flags.dry_run)?;
    ensure!(failures == 0, "{failures} products that are due were not deleted");
    Ok(())
}

impl Flags {
    fn is_due(&self, product: &ProductView) -> bool {
        let closed_for = product.closes_at.and_then(|close| u64::try_from(product.server_time.0 - close.0).ok());
        let is_old = closed_for.is_some_and(|time| Duration::from_millis(time) >= self.closed_before);
        is_old && product.state == State::Closed && product.held == 0 && product.lost_segments.is_empty()
    }
}

/// False if the product has been reopened since it was listed.
async fn prune(client: &Client, product: &ProductView, flags: &Flags) -> Result<bool> {
    if let Some(folder) = &flags.backup_to {
        back_up(client, product, folder).await.context("its backup failed, so it stays")?;
    }
    if !flags.is_due(&client.product(&product.id).await.map_err(explain)?) {
        return Ok(false);
    }
    client.delete(&product.id, Deletion { force: true, discard_events: false }).await.map_err(explain)?;
    Ok(true)
}

/// The file is on the disk when this returns. Only its owner may read it, since it has the product's secret.
async fn back_up(client: &Client, product: &ProductView, folder: &Path) -> Result<()> {
    let id = utf8_percent_encode(&product.id, ESCAPED_IN_A_FILE_NAME).to_string();
    let path = folder.join(format!("{id:.MOST_OF_AN_ID$}.{}.jsonl", product.server_time.0));
    let (mut backup, name) = (client.back_up(&product.id).await.map_err(explain)?, || path.display().to_string());
    fs::create_dir_all(folder).with_context(name)?;
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path).with_context(name)?;
    while let Some(chunk) = backup.chunk().await.map_err(|error| explain(error.into()))? {
        file.write_all(&chunk).with_context(name)?;
    }
    file.sync_all().and_then(|()| File::open(folder)?.sync_all()).with_context(name)
}

fn age(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text.trim()).map_err(|_| "write it with a unit, as 90d or 12h")
}
