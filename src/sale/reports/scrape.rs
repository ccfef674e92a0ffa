//! The sale's side of `/metrics`. Only the products in focus have series, so idle ones cost a scrape nothing.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::gauges::{self, Readings};
use crate::ledger::ProductId;
use crate::sale::catalog::{Catalog, Name};
use crate::telemetry::{self, PurchaseMetrics};

pub struct Scraper {
    catalog: Arc<Catalog>,
    /// For purchases that name no known product, so that made-up ids cannot add Prometheus series.
    stray_purchases: PurchaseMetrics,
    last: Mutex<LastScrape>,
}

#[derive(Default)]
struct LastScrape {
    /// With the moment at which the scrape began.
    text: Option<(Instant, Arc<[u8]>)>,
    readings: Readings,
}

impl Scraper {
    pub fn new(catalog: &Arc<Catalog>) -> Self {
        Self { catalog: Arc::clone(catalog), stray_purchases: PurchaseMetrics::new(""), last: Mutex::default() }
    }

    pub fn record_purchase(&self, product: Option<&ProductId>, outcome: &'static str, took: Duration) {
        match product.and_then(|id| self.catalog.cached(&Name::Id(id.clone()))) {
            Some(listing) => listing.product().segments.metrics.purchases.record(outcome, took),
            None => self.stray_purchases.record(outcome, took),
        }
    }

    /// One scrape runs at a time, and all callers who asked before its start share its text.
    pub async fn render(&self) -> Arc<[u8]> {
        let asked_at = Instant::now();
        let mut last = self.last.lock().await;
        if let Some((_, text)) = last.text.as_ref().filter(|(began, _)| *began > asked_at) {
            return Arc::clone(text);
        }
        let (began, [listings, _idle]) = (Instant::now(), self.catalog.split_by_focus());
        let products: Vec<_> = listings.into_iter().map(|listing| (Arc::clone(&listing), listing.product())).collect();
        let gauges = gauges::read(&self.catalog, &products, &mut last.readings).await;
        let own = products.iter().map(|(_, product)| product.segments.metrics.purchases.handle());
        let recorders: Vec<_> = own.chain([self.stray_purchases.handle(), gauges]).collect();
        Arc::clone(&last.text.insert((began, telemetry::render(&recorders).into_bytes().into())).1)
    }

    /// Samples pile up until they are folded into their buckets, also if nobody scrapes.
    pub fn fold_samples(&self) {
        let loaded = self.catalog.listings().into_iter().filter_map(|listing| listing.loaded());
        let own = loaded.filter_map(|product| Some(LazyLock::get(&product.segments.metrics)?.purchases.handle()));
        telemetry::run_upkeep(&own.chain([self.stray_purchases.handle()]).collect::<Vec<_>>());
    }
}
