//! All the segments of one product, and the reads that take in every one.

use std::sync::Arc;

use redis::{FromRedisValue, Value};

use super::error::SaleError;
use super::resources::Resources;
use super::segment::{Segment, Stored};
use super::terms::{Blueprint, KnownRules};
use crate::ledger::{Mark, Reads, Scope, SegmentIndex, Snapshot, Summary, UserId};
use crate::store::{Ack, Call, StoreError};
use crate::telemetry::{LazyMetrics, ProductMetrics};

/// A script reads this many totals of transfers in the time of one entry of a line.
const TOTALS_FOR_AN_ENTRY: usize = 4;

pub struct Segments {
    pub blueprint: Arc<Blueprint>,
    pub rules: Arc<KnownRules>,
    pub resources: Arc<Resources>,
    pub metrics: Arc<LazyMetrics>,
    all: Vec<Segment>,
}

/// Each segment's version of the rules, and its mark. Between two that are equal, nothing has changed.
#[derive(PartialEq, Eq)]
pub struct Progress(Vec<(u64, Mark)>);

impl Progress {
    pub fn has_everywhere(&self, rules_version: u64) -> bool {
        self.0.iter().all(|(own, _)| *own >= rules_version)
    }
}

impl Segments {
    pub fn new(blueprint: Arc<Blueprint>, rules: Arc<KnownRules>, resources: &Arc<Resources>) -> Self {
        let metrics = Arc::new(ProductMetrics::lazy(&blueprint.id));
        let segment = |index| Segment::new(Stored::new(&blueprint, index, &rules, resources), resources, &metrics);
        let all = blueprint.segment_indexes().map(segment).collect();
        Self { blueprint, rules, resources: Arc::clone(resources), metrics, all }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Segment> {
        self.all.iter()
    }

    pub fn stored(&self) -> impl Iterator<Item = &Stored> {
        self.all.iter().map(|segment| &*segment.stored)
    }

    /// For an index that a caller gave, and that the product may not have.
    pub fn get(&self, index: SegmentIndex) -> Option<&Segment> {
        self.all.get(usize::from(index))
    }

    pub fn at(&self, index: SegmentIndex) -> &Segment {
        &self.all[usize::from(index)]
    }

    pub fn home_of(&self, user: &UserId) -> &Segment {
        self.at(self.blueprint.home_of(user))
    }

    /// One call on each segment, in one round trip to each primary.
    pub async fn run<T: FromRedisValue>(&self, call: impl Fn(&Stored) -> Call, ack: Ack) -> Vec<Result<T, StoreError>> {
        self.resources.store.run_all(&self.stored().map(call).collect::<Vec<_>>(), ack).await
    }

    /// Each segment's rules and last event, and the counters of these variants.
    pub async fn read(&self, variants: Scope, ack: Ack) -> Vec<Result<Snapshot, SaleError>> {
        Self::read_all(&[self], variants, ack).await.remove(0)
    }

    /// [`Self::read`] for several products, in one round trip to each primary.
    pub async fn read_all(products: &[&Self], variants: Scope, ack: Ack) -> Vec<Vec<Result<Snapshot, SaleError>>> {
        let Some(Self { resources, .. }) = products.first() else { return Vec::new() };
        let reads = Reads { variants, ..Reads::default() };
        let calls = products.iter().flat_map(|all| all.stored()).map(|segment| segment.read_call(&reads));
        let calls: Vec<Call> = calls.collect();
        let mut replies = resources.store.run_all::<Value>(&calls, ack).await.into_iter();
        let snapshots = |all: &&Self| {
            all.stored().zip(&mut replies).map(|(segment, reply)| segment.snapshot_of(&reads, reply?, ack)).collect()
        };
        products.iter().map(snapshots).collect()
    }

    /// Like [`Self::read`], through the barrier, and all or none.
    pub async fn read_durably(&self, variants: Scope) -> Result<Vec<Snapshot>, SaleError> {
        self.read(variants, Ack::Barrier).await.into_iter().collect()
    }

    pub async fn progress(&self, ack: Ack) -> Result<Progress, SaleError> {
        let reads = self.read(Scope::default(), ack).await.into_iter();
        reads.map(|read| read.map(|it| (it.rules.version, it.mark))).collect::<Result<_, _>>().map(Progress)
    }

    pub async fn summaries(&self, ack: Ack) -> Vec<Result<Summary, SaleError>> {
        let page = TOTALS_FOR_AN_ENTRY * self.resources.options.script_page;
        let replies = self.run::<Value>(|segment| segment.summary_call(page), ack).await;
        let mut summaries = Vec::new();
        for (segment, reply) in self.stored().zip(replies) {
            summaries.push(async { segment.summary_of(reply?, ack).await }.await);
        }
        summaries
    }
}
