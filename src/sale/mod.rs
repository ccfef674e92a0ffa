//! The sale on Redis. [`Sales`] is all that the layers above see of it.
//!
//! Each module imports only from those that are listed before it.
//! `docs/architecture.md` follows a purchase through them.

// What everything else is built from.
mod error;

mod deadline;

mod witness;

mod recent_orders;

mod blocked_users;

mod resources;

mod queue;

mod shared_reads;

mod terms;

// One product: its segments, then what spans them.
mod segment;

mod segments;

mod stock;

mod line;

mod refusals;

mod product;

// All products, and what can be asked of them.
mod catalog;

mod views;

mod orders;

mod reports;

pub mod sinks;

mod lifecycle;

mod upkeep;

mod recovery;

mod blocks;

pub mod backup;

mod sales;

pub use blocks::BlockView;
pub use error::SaleError;
pub use lifecycle::Deletion;
pub use orders::{PurchaseRequest, Purchased, StockName, Target};
pub use reports::{Cursor, Export, History, OrderFilter, OrderPage, ProductFilter, SaleReport};
pub use resources::{Options, SCRIPT_PAGE, start_redis_threads};
pub use sales::{Freshness, Sales};
#[cfg(feature = "tools")]
pub use stock::PROOF_LIFETIME;
pub use views::{
    AuditReport, EventPage, EventView, LineView, OrderView, OwnView, ProductView, RestoreReport, SegmentView,
    VariantView,
};
