//! `seckill user`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};

use super::CommonFlags;
use super::failure::explain;
use crate::cli::UsageError;
use crate::client::ClientError;
use crate::http::{BlockBody, BlockList};
use crate::ledger::UserId;
use crate::text_file;

/// Each request mostly waits for the instances to hear of it.
const AT_ONCE: usize = 200;

#[derive(clap::Args)]
pub struct Flags {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    common: CommonFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Refuse a user's purchases in every product. Repeating it changes nothing
    Block {
        #[command(flatten)]
        users: Users,
        /// For other staff to read
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Also cancel their held and waiting orders. Confirmed ones stay
        #[arg(long)]
        cancel: bool,
    },
    /// Let a user buy again
    Unblock(Users),
    /// List the blocked users
    List,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Users {
    #[arg(value_name = "USER_ID")]
    ids: Vec<UserId>,

    /// A file with one id on each line
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
}

pub async fn run(Flags { action, common }: Flags) -> Result<()> {
    let (client, output) = (&common.client()?, common.output());
    match action {
        Action::Block { users, reason, cancel } => {
            let body = &BlockBody { reason, cancel: Some(cancel) };
            let (blocked, outcome) = for_each(users.read()?, async |user| client.block(user, body).await).await;
            output.blocked(&blocked).and(outcome)
        }
        Action::Unblock(users) => {
            let unblock = async |user: &UserId| client.unblock(user).await.map(|()| user.clone());
            let (unblocked, outcome) = for_each(users.read()?, unblock).await;
            output.unblocked(&unblocked).and(outcome)
        }
        Action::List => {
            let mut list = client.blocked("").await.map_err(explain)?;
            while let Some(after) = list.next {
                let BlockList { blocked, next } = client.blocked(&after).await.map_err(explain)?;
                list.blocked.extend(blocked);
                list.next = next;
            }
            output.block_list(&list)
        }
    }
}

/// What succeeded, and whether all did. It stops at the first failure, since the next would most likely fail alike.
async fn for_each<T>(
    users: BTreeSet<UserId>,
    ask: impl AsyncFn(&UserId) -> Result<T, ClientError>,
) -> (Vec<T>, Result<()>) {
    let (mut answers, mut done) =
        (stream::iter(&users).map(async |user| (user, ask(user).await)).buffered(AT_ONCE), Vec::new());
    while let Some((user, answer)) = answers.next().await {
        match answer {
            Ok(answer) => done.push(answer),
            Err(error) => {
                let left = users.len() - done.len();
                return (
                    done,
                    Err(explain(error).context(format!("user `{user}` failed, and {left} may be left; run it again"))),
                );
            }
        }
    }
    (done, Ok(()))
}

impl Users {
    fn read(self) -> Result<BTreeSet<UserId>> {
        let in_file = self.file.as_deref().map(ids_in).transpose()?.unwrap_or_default();
        let all: BTreeSet<_> = self.ids.into_iter().chain(in_file).collect();
        ensure!(!all.is_empty(), UsageError("--file: it holds no id".into()));
        Ok(all)
    }
}

fn ids_in(path: &Path) -> Result<Vec<UserId>, UsageError> {
    let text = text_file::read(path).map_err(|error| UsageError(format!("{}: {error}", path.display())))?;
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    let id = |(number, line): (u64, &str)| {
        line.parse().map_err(|cause| UsageError(format!("{}: line {number}: the id {cause}", path.display())))
    };
    lines.map(id).collect()
}
