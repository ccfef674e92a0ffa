//! Arithmetic that does not trust the rest: the balance of each batch, and the audit's recount.

pub mod balance;
pub mod recount;
pub mod summing;
