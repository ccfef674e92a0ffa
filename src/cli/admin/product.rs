//! `seckill product`

use anyhow::{Context, Result, ensure};

use super::failure::explain;
use super::output::Output;
use super::settings::SettingFlags;
use super::{CommonFlags, backup, draw, export, prune, restock, update, values};
use crate::cli::{AuditNotRun, UsageError};
use crate::client::Client;
use crate::http::RestockBody;
use crate::ledger::{IdempotencyKey, PoolId, ProductId, RuleChange, VariantId};
use crate::sale::Deletion;

#[derive(clap::Args)]
pub struct Flags {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    common: CommonFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Put a product on sale. Repeating it changes nothing
    Create {
        id: ProductId,
        #[command(flatten)]
        settings: SettingFlags,
    },
    /// List every product with its counts
    List,
    /// Show a product's counts and settings
    Show { id: ProductId },
    /// Change a product's window, limits, hold, variants, pools, codes or line
    Update {
        id: ProductId,
        #[command(flatten)]
        changes: update::Flags,
    },
    /// Add units, or withdraw unsold ones
    Restock {
        id: ProductId,
        /// Such as 500, or -500 to withdraw
        #[arg(allow_hyphen_values = true, value_parser = values::units)]
        quantity: i64,
        /// Which variant, if the product has them
        #[arg(long, value_name = "ID", value_parser = values::variant_id)]
        variant: Option<VariantId>,
        /// Which pool, in place of a variant
        #[arg(long, value_name = "ID", value_parser = values::pool_id, conflicts_with = "variant")]
        pool: Option<PoolId>,
        /// Restocks with the same key count once [default: a new key]
        #[arg(long, value_name = "KEY")]
        idempotency_key: Option<IdempotencyKey>,
    },
    /// Refuse new purchases. Held orders can still be paid
    Pause { id: ProductId },
    /// Take purchases again
    Resume { id: ProductId },
    /// Erase a product with its orders and events
    Delete {
        id: ProductId,
        /// Even if it has had orders
        #[arg(long)]
        force: bool,
        /// Even if a sink has not taken all its events, which that sink then never gets
        #[arg(long)]
        discard_events: bool,
    },
    /// Delete the products that closed long ago and hold nothing, with their orders
    Prune(prune::Flags),
    /// Say how a sale went
    Report { id: ProductId },
    /// Print every order
    Export(export::Flags),
    /// Print all that makes a product, for `restore`. It has the secret and the seed, so the token needs every scope
    Backup { id: ProductId },
    /// Make a halted or an absent product whole, from what Redis, a backup and the sink's table have. It ends paused
    Restore(backup::RestoreFlags),
    /// Recount a product from its orders. Exits 1 on a violation, and 3 if it could not run
    Audit { id: ProductId },
    /// Work out a line's order from its seed and the feed. Exits 1 if serving did not follow it
    VerifyDraw { id: ProductId },
}

pub async fn run(Flags { action, common }: Flags) -> Result<()> {
    let (output, json) = (common.output(), common.json);
    let client = match (common.client(), &action) {
        (Err(error), Action::Audit { .. }) if !error.is::<UsageError>() => return Err(error.context(AuditNotRun)),
        (client, _) => client?,
    };
    let product = match action {
        Action::Create { id, settings } => client.create(&id, &settings.checked()?).await,
        Action::Show { id } => client.product(&id).await,
        Action::Pause { id } => client.change_rules(&id, &pausing(true)).await,
        Action::Resume { id } => client.change_rules(&id, &pausing(false)).await,
        Action::Update { id, changes } => return output.product(&update::run(&client, &id, changes).await?),
        Action::Restock { id, quantity, variant, pool, idempotency_key } => {
            let body = RestockBody { quantity, variant, pool, idempotency_key };
            return output.product(&restock::run(&client, &id, body).await?);
        }
        Action::List => return output.products(&client.products().await.map_err(explain)?),
        Action::Delete { id, force, discard_events } => {
            client.delete(&id, Deletion { force, discard_events }).await.map_err(explain)?;
            return output.deletion(&id);
        }
        Action::Prune(flags) => return prune::run(&client, flags, output).await,
        Action::Report { id } => return output.report(&client.report(&id).await.map_err(explain)?),
        Action::Export(flags) => return export::run(&client, flags, json).await,
        Action::Backup { id } => return backup::back_up(&client, &id).await,
        Action::Restore(flags) => return backup::restore(&client, flags, output).await,
        Action::VerifyDraw { id } => return draw::verify(&client, &id, output).await,
        Action::Audit { id } => return audit(&client, &id, output).await,
    };
    output.product(&product.map_err(explain)?)
}

async fn audit(client: &Client, id: &ProductId, output: Output) -> Result<()> {
    let report = client.audit(id).await.map_err(explain).context(AuditNotRun)?;
    let printed = output.audit(id, &report);
    ensure!(report.ok, "the books of product `{id}` do not add up");
    printed.context(AuditNotRun)
}

fn pausing(paused: bool) -> RuleChange {
    RuleChange { paused: Some(Some(paused)), ..RuleChange::default() }
}
