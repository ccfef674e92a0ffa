//! All the segments of one product.

use std::ops::Deref;
use std::sync::Arc;

use redis::{FromRedisValue, Value};

use super::SaleError;
use super::known_rules::KnownRules;
use super::record::Record;
use super::resources::Resources;
use super::segment::{Depth, Segment};
use crate::ledger::{Reads, Scope, SegmentIndex, Snapshot, Summary, Survey};
use crate::store::{Ack, Call, StoreError};
use crate::telemetry::{LazyMetrics, ProductMetrics};

#[derive(Clone)]
pub struct Segments {
    all: Arc<[Arc<Segment>]>,
    pub resources: Arc<Resources>,
    pub metrics: Arc<LazyMetrics>,
}

impl Segments {
    pub fn new(record: &Record, resources: &Arc<Resources>, known_rules: &Arc<KnownRules>) -> Self {
        let metrics = Arc::new(ProductMetrics::lazy(&record.id));
        let segment = |index| Arc::new(Segment::new(record, index as SegmentIndex, resources, known_rules, &metrics));
        Self { all: (0..record.tags.len()).map(segment).collect(), resources: Arc::clone(resources), metrics }
    }

    /// One call on each segment, in one round trip to each primary.
    pub async fn run<T: FromRedisValue>(
        &self,
        call: impl Fn(&Segment) -> Call,
        ack: Ack,
    ) -> Vec<Result<T, StoreError>> {
        let calls: Vec<Call> = self.iter().map(|segment| call(segment)).collect();
        self.resources.store.run_all(&calls, ack).await
    }

    /// Each segment's rules and last event, and the counters of these variants.
    pub async fn read(&self, variants: Scope, ack: Ack) -> Vec<Result<Snapshot, SaleError>> {
        Self::read_all(&[self], variants, ack).await.remove(0)
    }

    /// [`Self::read`] for several products, in one round trip to each primary.
    pub async fn read_all(products: &[&Self], variants: Scope, ack: Ack) -> Vec<Vec<Result<Snapshot, SaleError>>> {
        let Some(Self { resources, .. }) = products.first() else { return Vec::new() };
        let reads = Reads { variants, ..Reads::default() };
        let calls = products.iter().flat_map(|all| all.iter()).map(|segment| segment.read_call(&reads));
        let calls: Vec<Call> = calls.collect();
        let mut replies = resources.store.run_all::<Value>(&calls, ack).await.into_iter();
        let snapshots = |all: &&Self| {
            all.iter().zip(&mut replies).map(|(segment, reply)| segment.snapshot_of(&reads, reply?)).collect()
        };
        products.iter().map(snapshots).collect()
    }

    /// Like [`Self::read`], through the barrier, and all or none.
    pub async fn read_durably(&self, variants: Scope) -> Result<Vec<Snapshot>, SaleError> {
        self.read(variants, Ack::Barrier).await.into_iter().collect()
    }

    /// The heads of every segment's lanes, or none.
    pub async fn survey(&self, depth: &Depth, ack: Ack) -> Result<Survey, SaleError> {
        let replies = self.run::<Value>(|segment| segment.lanes_call(depth), ack).await;
        self.iter().zip(replies).map(|(segment, reply)| segment.lanes_of(reply?)).collect::<Result<_, _>>().map(Survey)
    }

    /// Through the barrier.
    pub async fn summaries(&self) -> Vec<Result<Summary, SaleError>> {
        let ack = if planted!("escrow-settled-without-barrier") { Ack::Primary } else { Ack::Barrier };
        let replies = self.run::<Value>(Segment::summary_call, ack).await;
        self.iter().zip(replies).map(|(segment, reply)| segment.summary_of(reply?)).collect()
    }
}

impl Deref for Segments {
    type Target = [Arc<Segment>];

    fn deref(&self) -> &[Arc<Segment>] {
        &self.all
    }
}
