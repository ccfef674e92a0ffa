//! The way of each request that writes: from what the caller asked, through a segment's batches, to the answer.
//!
//! No rule is here. Each file builds a command, which `ledger` decides, and gets the command what it turns out to need.

mod change;
mod purchase;
mod restock;

pub use change::{Target, change, find, find_to_change};
pub use purchase::{PurchaseRequest, Purchased, purchase};
pub use restock::{StockName, restock};
