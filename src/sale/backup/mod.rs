//! Backing a product up, and restoring it on this Redis or another.
//!
//! A restore merges its sources into new keys, in a later era of the same creation. Nothing leads to those keys until
//! one swap of the record, so a restore that is cut short has changed nothing.

mod plan;
mod restore;
mod rows;
mod salvage;
mod sources;
mod staging;
mod writing;

pub use restore::Restorer;
pub use rows::{LONGEST_ROW, Row, TableHead};
pub use writing::back_up;
