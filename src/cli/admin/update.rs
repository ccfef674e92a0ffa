//! `seckill product update`

use anyhow::Result;

use super::failure::explain;
use super::goods::{PresaleFlags, VariantFlags};
use super::line::LineFlags;
use super::values::{self, Clearable, clearable};
use crate::cli::UsageError;
use crate::client::Client;
use crate::ledger::{
    HoldSeconds, NewPool, PoolId, ProductId, RuleChange, Timestamp, UserLimit, VariantChange, VariantId, Whole,
};
use crate::sale::ProductView;

#[derive(clap::Args)]
pub struct Flags {
    /// With an offset, or `none`
    #[arg(long, value_name = "TIME", value_parser = clearable(values::time))]
    opens_at: Option<Clearable<Timestamp>>,

    /// With an offset, or `none`
    #[arg(long, value_name = "TIME", value_parser = clearable(values::time))]
    closes_at: Option<Clearable<Timestamp>>,

    /// The most units that one user may have, or `none`
    #[arg(long, value_name = "N", value_parser = clearable(values::limit))]
    limit_per_user: Option<Clearable<UserLimit>>,

    /// How long later orders wait for payment, such as 15m, or `none`
    #[arg(long, value_name = "DURATION", value_parser = clearable(values::hold))]
    hold: Option<Clearable<HoldSeconds>>,

    /// Whether buyers may change the items of their held orders
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new())]
    #[arg(num_args = 0..=1, default_missing_value = "yes", hide_possible_values = true)]
    amendable: Option<bool>,

    /// Whether new purchases are refused
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new())]
    #[arg(num_args = 0..=1, default_missing_value = "yes", hide_possible_values = true)]
    paused: Option<bool>,

    /// A new variant, which has no stock until it is restocked. It cannot be removed
    #[arg(long, value_name = "ID", value_parser = values::variant_id)]
    add_variant: Vec<VariantId>,

    /// A new pool, which has no stock until it is restocked. It cannot be removed
    #[arg(long, value_name = "ID", value_parser = values::pool_id)]
    add_pool: Vec<PoolId>,

    /// From when buyers with priority may buy, or `none`
    #[arg(long, value_name = "TIME", value_parser = clearable(values::time))]
    priority_opens_at: Option<Clearable<Timestamp>>,

    #[command(flatten)]
    line: LineFlags,

    #[command(flatten)]
    presale: PresaleFlags,

    #[command(flatten)]
    of_variants: VariantFlags,
}

pub async fn run(client: &Client, id: &ProductId, flags: Flags) -> Result<ProductView> {
    let mut changes = flags.of_variants.changes();
    // A variant that is added by name has a stock of its own, whatever it uses.
    let added = |id: VariantId| {
        let change = changes.extract_if(.., |change| change.id == id).next();
        let stock = change.as_ref().and_then(|change| change.uses.as_ref()).map(|_| Whole::MIN);
        VariantChange { stock, ..change.unwrap_or_else(|| VariantChange::of(id)) }
    };
    let mut variants: Vec<_> = flags.add_variant.into_iter().map(added).collect();
    // The route would take a mistyped id for a new variant.
    let existing = if changes.is_empty() { Vec::new() } else { client.product(id).await.map_err(explain)?.variants };
    let is_unknown = |it: &&VariantChange| it.uses.is_none() && existing.iter().all(|variant| variant.id != it.id);
    if let Some(VariantChange { id, .. }) = changes.iter().find(is_unknown) {
        return Err(UsageError(format!("there is no variant `{id}`; --add-variant would make it")).into());
    }
    variants.extend(changes);
    let pools: Vec<_> = flags.add_pool.into_iter().map(|id| NewPool { id, stock: None }).collect();
    let change = RuleChange {
        paused: flags.paused.map(Some),
        opens_at: flags.opens_at.map(|it| it.0),
        closes_at: flags.closes_at.map(|it| it.0),
        limit_per_user: flags.limit_per_user.map(|it| it.0),
        hold_seconds: flags.hold.map(|it| it.0),
        amendable: flags.amendable.map(Some),
        variants: (!variants.is_empty()).then_some(variants),
        priority_opens_at: flags.priority_opens_at.map(|it| it.0),
        pools: (!pools.is_empty()).then_some(pools),
        priority_codes: flags.presale.codes()?.map(Some),
        priority_claim: flags.presale.priority_claim.map(|it| it.0),
        line: flags.line.change().map(Some),
    };
    if change == RuleChange::default() {
        return Err(
            UsageError("a flag that says what to change is required; see `product update --help`".into()).into()
        );
    }
    client.change_rules(id, &change).await.map_err(explain)
}
