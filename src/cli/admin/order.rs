//! `seckill order`

use std::collections::BTreeMap;

use anyhow::Result;

use super::failure::{explain, explain_with};
use super::{CommonFlags, find, values};
use crate::cli::UsageError;
use crate::http::{AmendBody, CancelBody, Code, ConfirmBody};
use crate::ledger::{HoldSeconds, Item, MetadataChange, OrderId, Quantity, Timestamp};

#[derive(clap::Args)]
pub struct Flags {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    common: CommonFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Find orders by their user, reference, status or metadata
    Find(find::Flags),
    /// Show an order
    Show {
        #[arg(value_parser = order_id)]
        id: OrderId,
    },
    /// Confirm a held order once it is paid
    Confirm {
        #[arg(value_parser = order_id)]
        id: OrderId,
        /// For a late payment: take an expired order's units again
        #[arg(long)]
        revive: bool,
        /// Even if entries wait for them
        #[arg(long, requires = "revive")]
        force: bool,
        /// Adds this to its metadata. Repeat it for each key
        #[arg(long, value_name = "KEY=VALUE", value_parser = note)]
        metadata: Vec<(String, String)>,
        /// The version that was paid for. Refuse if its items have changed since
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
    /// Cancel a held or waiting order
    Cancel {
        #[arg(value_parser = order_id)]
        id: OrderId,
        /// Even if it is confirmed
        #[arg(long)]
        refund: bool,
        /// Take its units off the total, as for a lost parcel
        #[arg(long, requires = "refund")]
        no_restock: bool,
    },
    /// Change an order's items, the end of its hold or its metadata
    Change {
        #[arg(value_parser = order_id)]
        id: OrderId,
        #[command(flatten)]
        changes: Changes,
        /// Take units even if entries wait for them
        #[arg(long)]
        force: bool,
        /// Allow variants that are only for staff
        #[arg(long)]
        staff: bool,
        /// Allow a confirmed order's total to fall
        #[arg(long)]
        refund: bool,
        /// Refuse if the order has another version
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Changes {
    /// Replaces all its items, such as 43 or socks=2. Repeat it for each
    #[arg(long, value_name = "VARIANT[=N]", value_parser = item, conflicts_with = "quantity")]
    item: Vec<Item>,

    /// Its new quantity, if the product has no variants
    #[arg(long, value_name = "N", value_parser = values::whole::<1, 1_000_000>)]
    quantity: Option<Quantity>,

    /// The hold's new end, with an offset
    #[arg(long, value_name = "TIME", conflicts_with = "expires_in")]
    expires_at: Option<Timestamp>,

    /// The hold's new end, counted from now by the service's clock, such as 15m
    #[arg(long, value_name = "DURATION", value_parser = values::hold)]
    expires_in: Option<HoldSeconds>,

    /// Sets one key of its metadata, and leaves the others. Repeat it for each key
    #[arg(long, value_name = "KEY=VALUE", value_parser = note, conflicts_with = "clear_metadata")]
    metadata: Vec<(String, String)>,

    /// Remove this key from its metadata. Repeat it for each key
    #[arg(long, value_name = "KEY", conflicts_with = "clear_metadata")]
    remove_metadata: Vec<String>,

    /// Remove all its metadata
    #[arg(long)]
    clear_metadata: bool,
}

pub async fn run(Flags { action, common }: Flags) -> Result<()> {
    let client = common.client()?;
    let remedies = action.remedies();
    let order = match action {
        Action::Find(flags) => return find::run(&client, flags, common.output()).await,
        Action::Show { id } => client.order(id).await,
        Action::Confirm { id, revive, force, metadata, version } => {
            client
                .confirm(
                    id,
                    &ConfirmBody {
                        revive: Some(revive),
                        force: force.then_some(true),
                        metadata: merging(metadata, Vec::new())?,
                        version,
                    },
                )
                .await
        }
        Action::Cancel { id, refund, no_restock } => {
            client.cancel(id, &CancelBody { refund: Some(refund), restock: no_restock.then_some(false) }).await
        }
        Action::Change { id, changes, force, staff, refund, version } => {
            let Changes { item, quantity, mut expires_at, expires_in, metadata, remove_metadata, clear_metadata } =
                changes;
            let metadata = if clear_metadata { MetadataChange::RemoveAll } else { merging(metadata, remove_metadata)? };
            let metadata = Some(metadata);
            if let Some(seconds) = expires_in {
                let product = async { client.product(&client.order(id).await?.product_id).await };
                expires_at = Some(product.await.map_err(explain)?.server_time.plus_seconds(seconds.get()));
            }
            let items = (!item.is_empty()).then_some(item);
            client
                .amend(
                    id,
                    &AmendBody {
                        items,
                        quantity,
                        refund: Some(refund),
                        force: Some(force),
                        staff: staff.then_some(true),
                        code: None,
                        expires_at,
                        metadata,
                        version,
                    },
                )
                .await
        }
    };
    common.output().order(&order.map_err(|error| explain_with(error, remedies))?)
}

impl Action {
    /// The flags not yet given that get past a refusal.
    fn remedies(&self) -> &'static [(Code, &'static str)] {
        const FORCE: (Code, &str) = (Code::MustWait, "--force");
        const REFUND: (Code, &str) = (Code::OrderConfirmed, "--refund");
        match self {
            Self::Confirm { revive: false, .. } => &[(Code::OrderExpired, "--revive")],
            Self::Cancel { refund: false, .. } => &[REFUND],
            // No flag moves the hold of a confirmed order.
            Self::Change { refund: false, changes: Changes { expires_at: None, expires_in: None, .. }, .. } => {
                &[FORCE, REFUND]
            }
            Self::Confirm { .. } | Self::Change { .. } => &[FORCE],
            Self::Find(_) | Self::Show { .. } | Self::Cancel { .. } => &[],
        }
    }
}

fn order_id(text: &str) -> Result<OrderId, &'static str> {
    text.trim().parse().map_err(|_| "an order's id is 32 letters and digits")
}

fn item(text: &str) -> Result<Item, String> {
    if !text.contains('=') {
        return Ok(Item { variant: values::variant_id(text)?, quantity: None });
    }
    values::named(text, values::whole).map(|(variant, quantity)| Item { variant, quantity: Some(quantity) })
}

pub fn note(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write it as payment=pi_1")
}

fn merging(set: Vec<(String, String)>, removed: Vec<String>) -> Result<MetadataChange, UsageError> {
    let count = set.len() + removed.len();
    let set = set.into_iter().map(|(key, value)| (key.into(), Some(value.into())));
    let values: BTreeMap<_, _> = set.chain(removed.into_iter().map(|key| (key.into(), None))).collect();
    let change =
        if values.len() == count { MetadataChange::merging(values) } else { Err("a key is there twice".into()) };
    change.map_err(|cause| UsageError(format!("--metadata: {cause}")))
}
