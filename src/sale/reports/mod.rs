//! Everything that only reads a product: its feed, its export, its audit, the list of products, and `/metrics`.

mod audit;
mod cursor;
mod export;
mod feed;
mod gauges;
mod history;
mod products;
mod report;
mod scrape;
mod search;

pub use audit::{Auditor, unbacked_credits};
pub use cursor::Cursor;
pub use export::{Export, ExportRoom};
pub use feed::{end_of_feed, end_of_whole_feed, events};
pub use history::{History, history};
pub use products::{ProductFilter, list_products, view_even_if_damaged};
pub use report::{SaleReport, report};
pub use scrape::Scraper;
pub use search::{OrderFilter, OrderPage, SearchCursor, find_orders};
