//! The metrics that are read at each scrape. They go to a recorder made for that scrape, so a
//! series ends with its product or when its segment moves to another node.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use metrics::{counter, gauge};
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::time::{Instant, timeout};

use crate::ledger::{Counters, CreationId, FIRST_POOL, Levels, Scope, Snapshot};
use crate::sale::catalog::{Catalog, Listing};
use crate::sale::product::Product;
use crate::store::{Ack, Slot, Topology};
use crate::telemetry;

/// A scrape goes without the stock of a product that takes longer to read.
const READ_PATIENCE: Duration = Duration::from_millis(800);
/// An idle product is read again only after this long.
const READING_KEPT_FOR: Duration = Duration::from_secs(30);

/// `None` for a segment that could not be read.
type Reading = Vec<Option<Figures>>;

/// One segment's.
#[derive(Clone, PartialEq)]
struct Figures {
    sums: Counters,
    pools: Vec<Counters>,
    waiting: u64,
}

/// Each product's reading at the last scrape if that was whole, and when the reading began.
#[derive(Default)]
pub struct Readings(HashMap<CreationId, (Instant, Reading)>);

async fn read_stock(listing: &Listing, product: &Product, last: &Readings) -> (Instant, Reading) {
    let still_holds = |at: Instant| listing.activity.until() < Some(at) && at.elapsed() < READING_KEPT_FOR;
    if let Some(reading) = last.0.get(&listing.blueprint.creation).filter(|(at, _)| still_holds(*at)) {
        return reading.clone();
    }
    let began = Instant::now();
    let Ok(reads) = timeout(READ_PATIENCE, product.segments.read(Scope::All, Ack::Primary)).await else {
        return (began, vec![None; product.segments.count()]);
    };
    let figures = |read: Snapshot| Figures {
        sums: read.rules.summed(&read.counters),
        pools: read.counters.range(FIRST_POOL..).map(|(_, pool)| *pool).collect(),
        waiting: if read.rules.has_closed_its_line() { 0 } else { read.waiting },
    };
    (began, reads.into_iter().map(|read| read.ok().map(figures)).collect())
}

pub async fn read(
    catalog: &Catalog,
    products: &[(Arc<Listing>, Arc<Product>)],
    last: &mut Readings,
) -> PrometheusHandle {
    let reads = join_all(products.iter().map(|(listing, product)| read_stock(listing, product, last))).await;
    let by_creation = products.iter().map(|(listing, _)| listing.blueprint.creation).zip(reads.iter().cloned());
    last.0 = by_creation.filter(|(_, (_, reading))| !reading.contains(&None)).collect();
    let topology = catalog.resources.store.topology();
    telemetry::record_once(|| {
        let halted = catalog.listings().iter().filter(|listing| listing.rules.is_halted()).count();
        gauge!("seckill_halted_products").set(halted as f64);
        for node in topology.primaries() {
            let (health, labels) = (node.health(), [("node", node.address().to_owned())]);
            gauge!("seckill_redis_up", &labels).set(u8::from(health.is_ok()));
            if let Ok(replicas) = health {
                gauge!("seckill_redis_healthy_replicas", &labels).set(replicas);
            }
        }
        for ((listing, product), (_, segments)) in products.iter().zip(reads) {
            record_line(listing, &segments);
            record_product(product);
            record_stock(product, &segments, &topology);
        }
    })
}

fn record_product(product: &Product) {
    let (id, segments) = (telemetry::label(&product.blueprint.id), product.segments.count().to_string());
    let batch = product.blueprint.settings.batch().get().to_string();
    gauge!("seckill_product_info", "product" => id.clone(), "segments" => segments, "batch" => batch).set(1);
    for segment in product.segments.iter() {
        gauge!("seckill_queue_depth", "product" => id.clone(), "segment" => segment.stored.index.to_string())
            .set(segment.worker.queue_depth() as f64);
    }
}

fn record_line(listing: &Listing, reads: &Reading) {
    if listing.rules.get(|rules| rules.line.is_some()) {
        let labels = [("product", telemetry::label(&listing.blueprint.id))];
        // A sum without some segments would show a shorter line than there is.
        if let Some(waiting) = reads.iter().map(|read| read.as_ref().map(|read| read.waiting)).sum::<Option<u64>>() {
            gauge!("seckill_line_waiting", &labels).set(waiting as f64);
        }
        gauge!("seckill_line_has_work", &labels).set(u8::from(listing.line_has_work.load(Ordering::Relaxed)));
    }
}

fn record_stock(product: &Product, reads: &Reading, topology: &Topology) {
    let id = ("product", telemetry::label(&product.blueprint.id));
    let mut readable: Vec<Counters> = Vec::new();
    for (segment, read) in product.segments.stored().zip(reads) {
        let Some(Figures { sums: counters, .. }) = read else { continue };
        let node = topology.owner(Slot::of(&segment.keys.stock)).map_or("", |node| node.address());
        let labels = [id.clone(), ("segment", segment.index.to_string()), ("node", node.to_owned())];
        counter!("seckill_segment_ordered_units_total", &labels).absolute(counters.ordered);
        record_units("seckill_segment_units", &labels, [counters.available, counters.held, counters.sold]);
        readable.push(*counters);
    }
    let unreadable = product.segments.count() - readable.len();
    gauge!("seckill_unreadable_segments", "product" => id.1.clone()).set(unreadable as f64);
    if unreadable == 0 {
        let levels = Levels::from_passes(&readable, &readable);
        record_units("seckill_product_units", std::slice::from_ref(&id), [levels.available, levels.held, levels.sold]);
        for (place, (_, pool)) in product.rules.get(|rules| rules.pools.clone()).iter().enumerate() {
            let own: Vec<Counters> = reads.iter().flatten().filter_map(|read| read.pools.get(place).copied()).collect();
            let (levels, labels) = (Levels::from_passes(&own, &own), [id.clone(), ("pool", telemetry::label(pool))]);
            record_units("seckill_pool_units", &labels, [levels.available, levels.held, levels.sold]);
        }
    }
}

fn record_units(family: &'static str, labels: &[(&'static str, String)], units: [u64; 3]) {
    for (state, units) in ["available", "held", "sold"].into_iter().zip(units) {
        gauge!(family, &[labels, &[("state", state.to_owned())]].concat()).set(units as f64);
    }
}
