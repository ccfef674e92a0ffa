//! One product that is loaded on this instance.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::time::Instant;

use super::deadline::by_deadline;
use super::error::SaleError;
use super::line::LineServer;
use super::refusals::RefusalCounter;
use super::resources::Resources;
use super::segment::{self, Segment};
use super::segments::Segments;
use super::stock::{Attempt, Proofs, Transfers};
use super::terms::{Blueprint, KnownRules};
use crate::ledger::{Cart, Command, Scope, Units, UserId, VariantIndex};
use crate::lock::RedisLock;

/// All the machinery that sells one creation of a product: a queue for each segment, its proofs, its transfers
/// and its line.
///
/// It holds nothing that Redis lacks, so an instance drops the products that are idle and builds them again when
/// they are wanted. Its tasks run only while requests wait.
pub struct Product {
    pub blueprint: Arc<Blueprint>,
    pub rules: Arc<KnownRules>,
    pub segments: Arc<Segments>,
    pub proofs: Arc<Proofs>,
    pub line: LineServer,
    pub refusals: Arc<RefusalCounter>,
    pub restock_lock: RedisLock<()>,
    transfers: Arc<Transfers>,
}

impl Product {
    pub fn new(blueprint: Arc<Blueprint>, rules: Arc<KnownRules>, resources: &Arc<Resources>) -> Self {
        let segments = Arc::new(Segments::new(Arc::clone(&blueprint), Arc::clone(&rules), resources));
        let proofs = Arc::new(Proofs::new(&segments));
        let transfers = Arc::new(Transfers::new(&segments, &proofs));
        let line = LineServer::new(&segments, &proofs, &transfers);
        let restock_lock = segment::product_lock(&resources.locks, &blueprint, "restock_turn");
        let refusals = RefusalCounter::new(&segments).into();
        Self { blueprint, rules, segments, proofs, line, refusals, restock_lock, transfers }
    }

    pub fn resources(&self) -> &Resources {
        &self.segments.resources
    }

    pub fn attempt<'a>(&'a self, segment: &'a Segment, command: Command, deadline: Instant) -> Attempt<'a> {
        Attempt::new(segment, &self.transfers, command, deadline)
    }

    /// The locks for work on the whole product.
    pub fn locks(&self) -> [&RedisLock<()>; 3] {
        [&self.transfers.lock, &self.restock_lock, &self.line.lock]
    }

    /// Stops listening for the releases of its locks, once the product has been deleted.
    pub fn unsubscribe(&self) {
        self.segments.iter().for_each(|segment| segment.worker.lock.unsubscribe());
        self.locks().into_iter().for_each(RedisLock::unsubscribe);
    }

    pub async fn is_blocked(&self, user: &UserId, deadline: Instant) -> Result<bool, SaleError> {
        let blocked = &self.resources().blocked;
        if !blocked.has_been_read.initialized() && !planted!("new-instance-sells-before-the-blocks") {
            Box::pin(by_deadline(deadline, blocked.has_been_read.wait().map(Ok))).await?;
        }
        Ok(blocked.contains(user))
    }

    /// Turns the variants' names in a cart into their indexes.
    pub async fn units_of(
        &self,
        cart: &Cart,
        may_name_hidden: impl Fn(VariantIndex) -> bool,
        deadline: Instant,
    ) -> Result<Units, SaleError> {
        let by_known_names = || self.rules.get(|rules| cart.units(&rules.variants, &may_name_hidden));
        if let Ok(Ok(units)) = by_known_names() {
            return Ok(units);
        }
        // A variant may have just been added, or the product made anew. Neither is answered before older proofs
        // have expired, so a recent proof brings the new rules or finds the segments missing.
        Box::pin(by_deadline(deadline, self.proofs.recent(Scope::default()))).await?;
        by_known_names()?.map_err(|unknown| SaleError::VariantNotFound(unknown.clone()))
    }
}
