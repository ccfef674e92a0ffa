//! Which products exist. Redis has a [`Record`] of each, and every instance keeps a [`Listing`] of each.

mod activity;
mod copy;
pub mod keys;
mod listing;
mod memory;
mod record;
pub mod stored;
mod unfinished;

pub use copy::Catalog;
pub use listing::Listing;
pub use record::{Phase, Record};
pub use stored::Name;
