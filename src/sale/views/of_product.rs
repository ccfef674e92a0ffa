//! A product and its segments, as the API shows them.

use std::collections::BTreeSet;

use tokio::time::Instant;

use super::shapes::{LineView, PoolView, ProductView, SegmentView, VariantView};
use crate::ledger::{
    Levels, PoolId, Refusal, Scope, SegmentCount, Snapshot, State, Stock, StockIndex, Summary, Timestamp, Units,
    Variant, VariantIndex,
};
use crate::lock::Lock;
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::segment::Segment;
use crate::sale::stock::Proof;
use crate::store::{Ack, Slot};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Viewer {
    Admin,
    /// Sees no code and no variant for staff, and no count of a pool that only those use.
    Public,
}

/// The proof must be of every variant and pool.
pub fn product_view(product: &Product, proof: &Proof, viewer: Viewer) -> ProductView {
    let (rules, now, is_admin) = (&proof.rules, proof.now(), viewer == Viewer::Admin);
    let at_creation: Units = product.blueprint.settings.stocks().collect();
    let levels_of = |stock: StockIndex| proof.levels.get(&stock).copied().unwrap_or_default();
    let available_of = |variant| rules.variants.most_from(variant, |stock| levels_of(stock).available);

    let for_the_public = || rules.variants.indexes().filter(|variant| !rules.variants.is_staff_only(*variant));
    let public: BTreeSet<StockIndex> = for_the_public().chain(rules.variants.pools_of(for_the_public())).collect();
    let is_shown = |index: &StockIndex| is_admin || public.contains(index);
    let summed = || rules.stock_indexes().filter(is_shown).filter(|index| rules.is_in_the_sums(*index));
    let levels = summed().fold(Levels::default(), |sum, stock| sum.plus(&levels_of(stock)));
    let has_closed = |index| rules.variants.at(index).is_some_and(|variant| variant.closure(index, now).is_some());
    let most_to_be_had = for_the_public().filter(|variant| !has_closed(*variant)).map(available_of).max().unwrap_or(0);

    let variant = |(index, variant): (VariantIndex, &Variant)| {
        let (Levels { held, sold, .. }, available) = (levels_of(index), available_of(index));
        VariantView {
            id: variant.id.clone(),
            stock: (!variant.has_no_stock).then(|| Stock::clamped(at_creation.get(index))),
            uses: rules.pools.uses_of(&variant.uses),
            limit_per_user: variant.limit_per_user,
            paused: variant.paused,
            opens_at: variant.opens_at,
            closes_at: variant.closes_at,
            staff_only: variant.staff_only,
            state: match variant.refusal(index, now) {
                Some(Refusal::VariantClosed(..)) => State::Closed,
                Some(Refusal::VariantNotOpen(..)) => State::Scheduled,
                Some(_) => State::Paused,
                None if available == 0 => State::SoldOut,
                None => State::Open,
            },
            total: available + held + sold,
            available,
            held,
            sold,
        }
    };
    let pool = |(index, id): (StockIndex, &PoolId)| {
        let Levels { total, available, held, sold } = levels_of(index);
        PoolView { id: id.clone(), stock: Stock::clamped(at_creation.get(index)), total, available, held, sold }
    };
    ProductView {
        id: product.blueprint.id.clone(),
        stock: Stock::clamped(summed().map(|stock| at_creation.get(stock)).sum()),
        segments: SegmentCount::clamped(product.segments.count() as u64),
        batch: product.blueprint.settings.batch(),
        limit_per_user: rules.limit_per_user,
        hold_seconds: rules.hold_seconds,
        opens_at: rules.opens_at,
        closes_at: rules.closes_at,
        amendable: rules.amendable,
        priority_opens_at: rules.priority_opens_at,
        takes_codes: !rules.priority_codes.is_empty(),
        priority_codes: if is_admin { rules.priority_codes.clone() } else { Default::default() },
        priority_claim: rules.priority_claim.clone().filter(|_| is_admin),
        line: rules.line.as_ref().map(|line| LineView::of(line, proof.waiting, proof.is_drawn)),
        state: rules.state(now, most_to_be_had),
        paused: rules.paused,
        total: levels.total,
        available: levels.available,
        held: levels.held,
        sold: levels.sold,
        server_time: now,
        variants: (0..).zip(&*rules.variants).filter(|(index, _)| is_shown(index)).map(variant).collect(),
        pools: rules.pools.iter().filter(|(index, _)| is_shown(index)).map(pool).collect(),
        lost_segments: Vec::new(),
    }
}

/// The product without its missing and unreadable segments. If `partial`, without those out of reach too.
pub async fn view_of_readable_segments(
    product: &Product,
    viewer: Viewer,
    partial: bool,
) -> Result<ProductView, SaleError> {
    let (mut rest, mut lost_segments) = (Vec::new(), Vec::new());
    for (segment, read) in product.segments.stored().zip(product.segments.read(Scope::All, Ack::Barrier).await) {
        match read {
            Err(error) if partial || error.is_loss() => lost_segments.push(segment.index),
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
    Ok(ProductView { lost_segments, ..product_view(product, &proof, viewer) })
}

/// Unless `partial`, a segment that cannot be read is an error.
pub async fn segment_views(product: &Product, partial: bool) -> Result<Vec<SegmentView>, SaleError> {
    let summaries = product.segments.summaries(Ack::Barrier).await;
    let (topology, rules) = (product.resources().store.topology(), product.rules.get(Clone::clone));
    let view = |(segment, read): (&Segment, Result<Summary, SaleError>)| {
        let error = read.as_ref().err().map(ToString::to_string);
        let Summary { counters, orders, .. } = if partial { read.unwrap_or_default() } else { read? };
        let (slot, counters) = (Slot::of(&segment.stored.keys.stock), rules.summed(&counters));
        Ok(SegmentView {
            index: segment.stored.index,
            stock_key: segment.stored.keys.stock.clone(),
            lock_key: segment.worker.lock.name().into(),
            slot: slot.0,
            node: topology.owner(slot).map(|node| node.address().into()).unwrap_or_default(),
            error,
            orders,
            available: counters.available,
            held: counters.held,
            sold: counters.sold,
        })
    };
    product.segments.iter().zip(summaries).map(view).collect()
}
