//! A product and its segments, as the API shows them.

use tokio::time::Instant;

use super::shapes::{LineView, ProductView, SegmentView, VariantView};
use crate::ledger::{Counters, Levels, Scope, SegmentCount, Snapshot, Stock, Timestamp, Variant};
use crate::lock::Lock;
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::segment::Segment;
use crate::sale::stock::Proof;
use crate::store::{Ack, Slot};

/// The proof must be of every variant.
pub fn product_view(product: &Product, proof: &Proof) -> ProductView {
    let (levels, rules, now) = (proof.sum(), &proof.rules, proof.now());
    let variant = |((variant, levels), stock): ((&Variant, &Levels), u64)| {
        let (Variant { id, limit_per_user }, Levels { total, available, held, sold }) = (variant.clone(), *levels);
        VariantView { id, stock: Stock::clamped(stock), limit_per_user, total, available, held, sold }
    };
    let none = Levels::default();
    let variants = (0..).zip(&*rules.variants).map(|(index, it)| (it, proof.levels.get(&index).unwrap_or(&none)));
    let stocks = || product.blueprint.settings.stocks();
    ProductView {
        id: product.blueprint.id.clone(),
        stock: Stock::clamped(stocks().sum()),
        segments: SegmentCount::clamped(product.segments.count() as u64),
        batch: product.blueprint.settings.batch(),
        limit_per_user: rules.limit_per_user,
        hold_seconds: rules.hold_seconds,
        opens_at: rules.opens_at,
        closes_at: rules.closes_at,
        amendable: rules.amendable,
        priority_opens_at: rules.priority_opens_at,
        line: rules.line.as_ref().map(|line| LineView::of(line, proof.waiting, proof.is_drawn)),
        state: rules.state(now, levels.available),
        paused: rules.paused,
        total: levels.total,
        available: levels.available,
        held: levels.held,
        sold: levels.sold,
        server_time: now,
        variants: variants.zip(stocks().chain(std::iter::repeat(0))).map(variant).collect(),
        lost_segments: Vec::new(),
    }
}

/// The product without its missing and unreadable segments.
pub async fn view_of_readable_segments(product: &Product) -> Result<ProductView, SaleError> {
    let (mut rest, mut lost_segments) = (Vec::new(), Vec::new());
    for (segment, read) in product.segments.stored().zip(product.segments.read(Scope::All, Ack::Barrier).await) {
        match read {
            Err(error) if error.is_loss() => lost_segments.push(segment.index),
            read => rest.push(read?),
        }
    }
    if rest.is_empty() {
        let now = Timestamp(product.resources().store.clock()?);
        rest.push(Snapshot { now, rules: product.rules.get(Clone::clone), ..Snapshot::default() });
    }
    let mut proof = Proof::from_passes(&rest, &rest, Instant::now());
    // A lost segment may yet come back, and still be taking entries into the draw.
    proof.is_drawn &= lost_segments.is_empty();
    Ok(ProductView { lost_segments, ..product_view(product, &proof) })
}

pub async fn segment_views(product: &Product) -> Result<Vec<SegmentView>, SaleError> {
    let snapshots = product.segments.read_durably(Scope::All).await?;
    let topology = product.resources().store.topology();
    let view = |(segment, Snapshot { counters, .. }): (&Segment, Snapshot)| {
        let (slot, counters) = (Slot::of(&segment.stored.keys.stock), Counters::sum(counters.values()));
        SegmentView {
            index: segment.stored.index,
            stock_key: segment.stored.keys.stock.clone(),
            lock_key: segment.worker.lock.name().into(),
            slot: slot.0,
            node: topology.owner(slot).map(|node| node.address().into()).unwrap_or_default(),
            available: counters.available,
            held: counters.held,
            sold: counters.sold,
        }
    };
    Ok(product.segments.iter().zip(snapshots).map(view).collect())
}
