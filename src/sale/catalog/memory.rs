//! The catalog's copy as a witness. It lets go of a product only on Redis's word that the product was deleted or
//! replaced, and it remembers the latest deletions.

use std::sync::Arc;

use tokio::time::Instant;

use super::record::Record;
use super::stored::{self, Name};
use super::{Catalog, Listing};
use crate::sale::error::SaleError;
use crate::sale::terms::Blueprint;

const DELETIONS_REMEMBERED: usize = 100;
const UNFINISHED_REMEMBERED: usize = 100;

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

    pub fn note_deletion(&self, blueprint: &Arc<Blueprint>) {
        let is_it = |listing: &Arc<Listing>| listing.blueprint.edition() == blueprint.edition();
        self.cached(&Name::Creation(blueprint.creation)).filter(is_it).inspect(|listing| self.drop_listing(listing));
        self.unfinished.lock().retain(|record| *record.id() != blueprint.id);
        let mut deletions = self.deletions.lock();
        if !deletions.iter().any(|known| known.edition() == blueprint.edition())
            && !planted!("deletion-is-not-witnessed")
        {
            deletions.push_front(Arc::clone(blueprint));
            deletions.truncate(DELETIONS_REMEMBERED);
        }
    }

    /// Its segments are about to be made. If Redis then forgot the record, nothing would lead to their keys.
    pub fn note_unfinished(&self, record: &Record) {
        let mut unfinished = self.unfinished.lock();
        unfinished.retain(|known| known.creation() != record.creation() && !self.is_listed(known));
        unfinished.push_front(Record::unstored(Arc::clone(&record.blueprint), record.rules.clone(), record.phase));
        unfinished.truncate(UNFINISHED_REMEMBERED);
    }

    pub fn unfinished_creations(&self) -> Vec<Record> {
        self.unfinished.lock().iter().filter(|record| !self.is_listed(record)).cloned().collect()
    }

    /// The listing is then the better witness, or the id has gone to another product.
    fn is_listed(&self, record: &Record) -> bool {
        self.cached(&Name::Id(record.id().clone())).is_some()
    }

    pub fn deletions(&self) -> Vec<Arc<Blueprint>> {
        self.deletions.lock().iter().cloned().collect()
    }
}
