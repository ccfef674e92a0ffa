//! `seckill product backup` and `restore`. Both pass their lines on as they come, so a million orders take no more
//! memory than one.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tokio::sync::mpsc;

use super::failure::{explain, explain_with};
use super::output::{Output, Reader, print};
use crate::cli::UsageError;
use crate::client::Client;
use crate::http::Code;
use crate::ledger::{ProductId, State};
use crate::postgres::Target;
use crate::sale::RestoreReport;
use crate::sink::table::Database;

const CHUNK: u64 = 64 * 1024;
const CHUNKS_AHEAD: usize = 8;

type Sender = mpsc::Sender<io::Result<Vec<u8>>>;

#[derive(clap::Args)]
pub struct RestoreFlags {
    #[arg(required_unless_present = "all_halted")]
    id: Option<ProductId>,

    /// Restore every halted product, in place of one id
    #[arg(long, conflicts_with_all = ["id", "from"])]
    all_halted: bool,

    /// A file from `seckill product backup`. An absent product needs one
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,

    /// Also take the orders in the sink's table, in this database
    #[arg(long, env = "SECKILL_POSTGRES", value_name = "URL", hide_env_values = true)]
    postgres: Option<String>,

    /// Go ahead though the sources may lack orders, whose units can then be sold again
    #[arg(long)]
    accept_loss: bool,
}

pub async fn back_up(client: &Client, id: &ProductId) -> Result<()> {
    let mut backup = client.back_up(id).await.map_err(explain)?;
    let cut_off = "the backup was cut off, so what was printed cannot be restored";
    while let Some(chunk) = backup.chunk().await.map_err(|error| explain(error.into())).context(cut_off)? {
        ensure!(print(&chunk)? == Reader::Listening, cut_off);
    }
    Ok(())
}

pub async fn restore(client: &Client, flags: RestoreFlags, output: Output) -> Result<()> {
    // Parsed here and not by clap, whose error would repeat the password.
    let target = flags.postgres.as_ref().map(|url| Target::parse(url, "seckill product restore")).transpose();
    let database = match target.map_err(|error| UsageError(format!("--postgres: {error:#}")))? {
        Some(target) => Some(Database::open(&target).await?),
        None => None,
    };
    if let Some(id) = &flags.id {
        return output.restore(&restore_one(client, id, &flags, database.as_ref()).await?);
    }
    let mut halted = client.products().await.map_err(explain)?.products;
    halted.retain(|product| product.state == State::Halted);
    let mut failures = 0;
    for product in &halted {
        match restore_one(client, &product.id, &flags, database.as_ref()).await {
            Ok(report) => output.restore(&report)?,
            Err(error) => {
                eprintln!("error: product `{}`: {error:#}", product.id);
                failures += 1;
            }
        }
    }
    if halted.is_empty() {
        eprintln!("note: no product is halted");
    }
    ensure!(failures == 0, "{failures} of {} halted products are not restored", halted.len());
    Ok(())
}

async fn restore_one(
    client: &Client,
    id: &ProductId,
    flags: &RestoreFlags,
    database: Option<&Database>,
) -> Result<RestoreReport> {
    let (sender, sources) = mpsc::channel(CHUNKS_AHEAD);
    let sending = async move {
        let sent = send_sources(&sender, id, flags.from.as_deref(), database).await;
        // If the request has ended, its own failure is the one to tell.
        let is_ours = sent.is_err() && sender.send(Err(io::ErrorKind::Interrupted.into())).await.is_ok();
        if is_ours { sent } else { Ok(()) }
    };
    let (sent, report) = tokio::join!(sending, client.restore(id, flags.accept_loss, sources));
    sent.context("nothing is restored")?;
    let remedies = [(Code::SourcesFallShort, "--from, --postgres or --accept-loss"), (Code::ProductNotFound, "--from")];
    report.map_err(|error| explain_with(error, &remedies))
}

async fn send_sources(sender: &Sender, id: &ProductId, file: Option<&Path>, database: Option<&Database>) -> Result<()> {
    let send = async |bytes| sender.send(Ok(bytes)).await.map_err(|_| anyhow!("the request has ended"));
    if let Some(path) = file {
        let name = || path.display().to_string();
        let (file, mut is_blank) = (File::open(path).with_context(name)?, true);
        loop {
            let mut chunk = Vec::new();
            if (&file).take(CHUNK).read_to_end(&mut chunk).with_context(name)? == 0 {
                break;
            }
            is_blank &= chunk.trim_ascii().is_empty();
            send(chunk).await?;
        }
        ensure!(!is_blank, "{} is empty", name());
        send(b"\n".into()).await?;
    }
    if let Some(database) = database {
        database.read_out(id, send).await?;
    }
    Ok(())
}
