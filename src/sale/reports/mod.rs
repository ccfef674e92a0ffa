//! Everything that only reads a product: its feed, its export, its audit, the list of products, and `/metrics`.

mod audit;
mod cursor;
mod export;
mod feed;
mod gauges;
mod products;
mod scrape;

pub use audit::{Auditor, unbacked_credits};
pub use cursor::Cursor;
pub use export::{Export, ExportRoom};
pub use feed::{end_of_feed, end_of_whole_feed, events};
pub use products::{list_products, view_even_if_damaged};
pub use scrape::Scraper;
