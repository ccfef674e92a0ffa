//! What searches, reports, blocks and pruning print.

use anyhow::Result;
use serde_json::json;

use super::{Output, fields, status_of, table, table_below, time};
use crate::http::{BlockList, Blocked};
use crate::ledger::{Figures, ProductId, UserId};
use crate::numeral::grouped;
use crate::sale::{OrderView, SaleReport};

impl Output {
    pub fn orders(self, orders: &[OrderView]) -> Result<()> {
        let head = ["ORDER", "PRODUCT", "USER", "STATUS", "QUANTITY", "CREATED AT", "REFERENCE"].map(Into::into);
        let rows = orders.iter().map(|it| {
            let [order, product, user] = [it.order_id.to_string(), it.product_id.to_string(), it.user_id.to_string()];
            let reference = it.reference.as_deref().unwrap_or("-").into();
            [order, product, user, status_of(it), grouped(it.quantity), time(Some(it.created_at)), reference]
        });
        let text =
            if orders.is_empty() { "No order matches.".into() } else { table([head].into_iter().chain(rows), &[4]) };
        self.show(&json!({"orders": orders}), text)
    }

    pub fn report(self, report: &SaleReport) -> Result<()> {
        let cells = |Figures { orders, entries, sold, expired, cancelled, refunded, refused }| {
            [orders, entries, sold, expired, cancelled, refunded, refused].map(grouped)
        };
        let times = [("First order at", time(report.first_order_at)), ("Sold out at", time(report.sold_out_at))];
        let names =
            ["Orders", "Entries", "Units sold", "Units expired", "Units cancelled", "Units refunded", "Found no stock"];
        let head = ["VARIANT", "ORDERS", "ENTRIES", "SOLD", "EXPIRED", "CANCELLED", "REFUNDED", "FOUND NO STOCK"];
        let variants = report.variants.iter().map(|variant| {
            let [orders, entries, sold, expired, cancelled, refunded, refused] = cells(variant.figures);
            [variant.id.clone(), orders, entries, sold, expired, cancelled, refunded, refused]
        });
        self.show(
            report,
            fields(times.into_iter().chain(names.into_iter().zip(cells(report.figures))))
                + &table_below(head, variants),
        )
    }

    pub fn blocked(self, users: &[Blocked]) -> Result<()> {
        let cancelled = users
            .iter()
            .flat_map(|it| it.cancelled.iter().map(|order| format!("\nCancelled {order} of {}.", it.user_id)));
        self.show(
            &json!({"blocked": users}),
            format!("Blocked {}.", counted(users.len(), "user")) + &String::from_iter(cancelled),
        )
    }

    pub fn unblocked(self, users: &[UserId]) -> Result<()> {
        self.show(&json!({"unblocked": users}), format!("Unblocked {}.", counted(users.len(), "user")))
    }

    pub fn block_list(self, list: &BlockList) -> Result<()> {
        let head = ["USER", "BLOCKED AT", "REASON"].map(Into::into);
        let rows = list
            .blocked
            .iter()
            .map(|it| [it.user_id.to_string(), time(Some(it.blocked_at)), it.reason.clone().unwrap_or("-".into())]);
        self.show(
            list,
            if list.blocked.is_empty() {
                "Nobody is blocked.".into()
            } else {
                table([head].into_iter().chain(rows), &[])
            },
        )
    }

    pub fn pruning(self, products: &[ProductId], is_a_dry_run: bool) -> Result<()> {
        let deed = if is_a_dry_run { "Would delete" } else { "Deleted" };
        let lines: Vec<_> = products.iter().map(|id| format!("{deed} product {id}.")).collect();
        let text = if lines.is_empty() { "No product is due.".into() } else { lines.join("\n") };
        self.show(&json!({"products": products, "deleted": !is_a_dry_run}), text)
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as u64), if count == 1 { "" } else { "s" })
}
