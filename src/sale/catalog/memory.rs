//! The catalog's copy as a witness. It lets go of a product only on Redis's word that the product was deleted or
//! replaced, and it remembers the latest deletions.

use std::sync::Arc;

use tokio::time::Instant;

use super::keys::PRODUCTS;
use super::record::Record;
use super::stored::{self, Name};
use super::{Catalog, Listing};
use crate::ledger::ProductId;
use crate::sale::error::SaleError;
use crate::sale::resources::Resources;
use crate::sale::terms::Blueprint;

const DELETIONS_REMEMBERED: usize = 100;

impl Catalog {
    /// Fails if Redis has forgotten some of what the copy knew under this name. `found` was read through the barrier.
    pub(super) async fn check_remembered(
        &self,
        name: &Name,
        found: Option<&Record>,
        asked_at: Instant,
    ) -> Result<(), SaleError> {
        let name = found.map_or_else(|| name.clone(), |record| Name::Id(record.id().clone()));
        let Some(listing) = self.cached(&name).filter(|listing| listing.is_ahead_of(found, asked_at)) else {
            return Ok(());
        };
        if stored::was_deleted(&self.resources.store, listing.blueprint.edition()).await?
            || planted!("absent-means-deleted")
        {
            self.note_deletion(&listing.blueprint);
            return Ok(());
        }
        self.resources.witness.suspect(listing.blueprint.creation);
        Err(SaleError::Forgotten(listing.blueprint.id.clone()))
    }

    /// Like [`Self::check_remembered`], and also fails if only another instance might remember.
    pub(super) async fn check_believable(
        &self,
        id: &ProductId,
        found: Option<&Record>,
        asked_at: Instant,
    ) -> Result<(), SaleError> {
        self.check_remembered(&Name::Id(id.clone()), found, asked_at).await?;
        if found.is_none() { self.check_not_just_flushed(asked_at).await } else { Ok(()) }
    }

    /// After a flush, a product or a sink that the catalog lacks may be one that only other instances have heard of.
    pub async fn check_not_just_flushed(&self, asked_at: Instant) -> Result<(), SaleError> {
        let Resources { store, witness, .. } = &*self.resources;
        if witness.rolls.was_just_flushed(store, PRODUCTS, asked_at).await? && !planted!("flush-is-believed") {
            return Err(SaleError::Unavailable("Redis has just lost the catalog, which the instances put back".into()));
        }
        Ok(())
    }

    pub fn note_deletion(&self, blueprint: &Arc<Blueprint>) {
        let is_it = |listing: &Arc<Listing>| listing.blueprint.edition() == blueprint.edition();
        self.cached(&Name::Creation(blueprint.creation)).filter(is_it).inspect(|listing| self.drop_listing(listing));
        self.unfinished.note_id_taken_by(blueprint);
        let mut deletions = self.deletions.lock();
        if !deletions.iter().any(|known| known.edition() == blueprint.edition())
            && !planted!("deletion-is-not-witnessed")
        {
            deletions.push_front(Arc::clone(blueprint));
            deletions.truncate(DELETIONS_REMEMBERED);
        }
    }

    /// For a creation whose segments are about to be made.
    pub fn note_unfinished(&self, record: &Record) {
        let seen = self.resources.witness.seen_of(record.edition(), record.blueprint.segment_count());
        self.unfinished.note_begun(record, seen);
        // Another instance may have finished this creation, or a rival, since the record was read.
        self.cached(&Name::Id(record.id().clone()))
            .inspect(|listing| self.unfinished.note_id_taken_by(&listing.blueprint));
    }

    pub fn deletions(&self) -> Vec<Arc<Blueprint>> {
        self.deletions.lock().iter().cloned().collect()
    }
}
