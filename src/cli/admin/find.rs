//! `seckill order find`

use anyhow::Result;

use super::failure::explain;
use super::order::note;
use super::output::Output;
use crate::client::Client;
use crate::ledger::{ProductId, Reference, UserId};
use crate::sale::OrderPage;

#[derive(clap::Args)]
pub struct Flags {
    /// [default: every product, the newest first]
    #[arg(long, value_name = "ID")]
    product: Option<ProductId>,

    #[arg(long, value_name = "ID")]
    user: Option<UserId>,

    #[arg(long, value_name = "TEXT")]
    reference: Option<Reference>,

    #[arg(long, value_parser = ["held", "confirmed", "cancelled", "expired", "waiting", "missed"], ignore_case = true)]
    status: Option<String>,

    /// Such as payment=pi_1. Repeat it for each key
    #[arg(long, value_name = "KEY=VALUE", value_parser = note)]
    metadata: Vec<(String, String)>,

    /// Stop after this many
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
}

pub async fn run(client: &Client, flags: Flags, output: Output) -> Result<()> {
    let status = flags.status.map(|status| status.to_lowercase());
    let named = [
        ("product_id", flags.product.as_deref()),
        ("user_id", flags.user.as_deref()),
        ("reference", flags.reference.as_deref()),
        ("status", status.as_deref()),
    ];
    let named = named.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into())));
    let filters: Vec<_> =
        named.chain(flags.metadata.into_iter().map(|(key, it)| (format!("metadata.{key}"), it))).collect();

    let (mut orders, mut after, limit) = (Vec::new(), Some(String::new()), flags.limit as usize);
    while let Some(cursor) = after.filter(|_| orders.len() <= limit) {
        let OrderPage { orders: found, next, damaged_products } =
            client.find_orders(&filters, &cursor).await.map_err(explain)?;
        damaged_products
            .iter()
            .for_each(|id| eprintln!("note: product `{id}` has lost a segment, which was not searched"));
        orders.extend(found);
        after = next;
    }
    if orders.len() > limit {
        eprintln!("note: there are more than {limit}; raise --limit to see them");
    }
    output.orders(&orders[..limit.min(orders.len())])
}
