//! `seckill sinks`

use anyhow::Result;

use super::CommonFlags;
use super::failure::explain;
use crate::sale::sinks::SinkId;

#[derive(clap::Args)]
pub struct Flags {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    common: CommonFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the sinks that deletions wait for
    List,
    /// Forget a sink that is gone for good, with the events that it has not delivered
    Forget { id: SinkId },
}

pub async fn run(Flags { action, common }: Flags) -> Result<()> {
    let (client, output) = (common.client()?, common.output());
    match action {
        Action::List => output.sinks(&client.sinks().await.map_err(explain)?),
        Action::Forget { id } => {
            client.forget_sink(&id).await.map_err(explain)?;
            output.forgotten_sink(&id)
        }
    }
}
