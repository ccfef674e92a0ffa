//! What a backup must hold, whenever it is made.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Product;
use super::call::{Call, integer, text, units_of};
use crate::trace::demand;

/// The last version of each order in a backup's answer.
pub fn orders_in(backup: &Value) -> BTreeMap<&str, &Value> {
    rows_in(backup, "order").map(|order| (text(order, "order_id"), order)).collect()
}

pub fn text_of(backup: &Value) -> String {
    backup["rows"].as_array().into_iter().flatten().map(|row| format!("{row}\n")).collect()
}

fn rows_in<'a>(backup: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    backup["rows"].as_array().into_iter().flatten().filter_map(move |row| row.get(kind))
}

/// No unit is in two of its orders. A halted product may have lost the debit of a transfer.
pub fn check_is_sound(product: &Product, Call { body, .. }: &Call) {
    if rows_in(body, "product").any(|head| head["rules"]["halt"].is_null()) {
        let mut left = product.stock.clone();
        let restocks = rows_in(body, "restock")
            .map(|it| ([text(it, "variant"), text(it, "pool")].concat(), integer(it, "quantity")));
        let takes = |order: &&Value| {
            matches!(text(order, "status"), "held" | "confirmed") || order["unshown"]["written_off"] == true
        };
        let taking = orders_in(body).into_values().filter(takes);
        let taken = taking.flat_map(|order| product.demand(&units_of(order))).map(|(variant, units)| (variant, -units));
        restocks.chain(taken).for_each(|(variant, units)| *left.entry(variant).or_default() += units);
        demand!(left.values().all(|units| *units >= 0), "a backup is sound", "its orders leave {left:?}: {body}");
    }
}
