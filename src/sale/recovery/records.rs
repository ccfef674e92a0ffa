//! What a witness does to the catalog: it puts back records and deletions, and halts products.

use std::cmp::max_by_key;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::Healer;
use crate::ledger::{HaltCause, Loss, Mark, Reads, Rules, State, Timestamp};
use crate::sale::catalog::keys::PRODUCTS;
use crate::sale::catalog::{Listing, Phase, Record, stored};
use crate::sale::error::SaleError;
use crate::sale::lifecycle;
use crate::sale::segment::Stored;
use crate::sale::sinks::Sinks;
use crate::sale::terms::KnownRules;
use crate::store::{Ack, Node};

const RECORDS_AT_ONCE: usize = 32;

/// What the catalog says of a listing's product.
pub enum Standing {
    OnSale(Record),
    /// It has been deleted, or replaced by a restore.
    Gone,
    /// This other product has its id, and nothing says that it was deleted.
    Displaced(Record),
}

impl Healer {
    /// The deletions go first, since one may free the id of a product that is to be put back.
    pub(super) async fn put_back_the_catalog(&self) -> Result<(), SaleError> {
        // Before any product, which could otherwise be deleted at once.
        Sinks::new(&self.catalog).put_back(&self.store).await?;
        let (deleted, mut listings) = (self.catalog.deletions(), self.catalog.listings());
        let unfinished = self.catalog.unfinished.to_put_back();
        if deleted.is_empty() && listings.is_empty() && unfinished.is_empty() {
            return Ok(());
        }
        let notes: Vec<_> = deleted.iter().map(|blueprint| stored::deletion_call(blueprint.edition())).collect();
        self.store.run_all::<()>(&notes, Ack::Primary).await.into_iter().collect::<Result<(), _>>()?;

        let (asked_at, texts) = (Instant::now(), stored::read_all(&self.store).await?);
        let record_of = |id: &str| Some(Record::decode(Some(id.as_bytes()), texts.get(id.as_bytes())?.clone()));
        for blueprint in deleted {
            let is_back = |it: &Record| it.creation() == blueprint.creation && it.blueprint.era <= blueprint.era;
            let mut found = record_of(&blueprint.id).and_then(Result::ok);
            while let Some(record) = found.filter(|record| is_back(record) && record.phase != Phase::Erasing) {
                found = stored::swap(&self.store, &record, None, None).await?;
            }
        }
        listings.retain(|it| {
            record_of(&it.blueprint.id).transpose().is_ok_and(|found| it.is_ahead_of(found.as_ref(), asked_at))
        });
        let put_back = |listing: Arc<Listing>| async move {
            // Its segments may be on other primaries, and only a healing settles a displacement.
            self.catalog.resources.witness.suspect(listing.blueprint.creation);
            self.put_back_record(&listing).await.map(drop)
        };
        stream::iter(listings).map(Ok).try_for_each_concurrent(RECORDS_AT_ONCE, put_back).await?;
        // Upkeep finishes these. None is stored if its id is taken, or if it has been deleted.
        for record in unfinished.iter().filter(|record| record_of(record.id()).is_none()) {
            stored::swap(&self.store, record, Some(record), None).await?;
        }
        Ok(())
    }

    /// A record is put back whole, so one that nobody has does not hold up the others.
    pub(super) async fn put_back_record(&self, listing: &Listing) -> Result<Standing, SaleError> {
        let (edition, asked_at) = (listing.blueprint.edition(), Instant::now());
        let mut found = stored::find_one(&self.store, &listing.blueprint.id).await?;
        while listing.is_ahead_of(found.as_ref(), asked_at) && !planted!("catalog-is-not-put-back") {
            if stored::was_deleted(&self.store, edition).await? {
                self.catalog.note_deletion(&listing.blueprint);
                return Ok(Standing::Gone);
            }
            if let Some(other) = found.take_if(|found| found.creation() != edition.creation && found.is_on_sale()) {
                return Ok(Standing::Displaced(other));
            }
            let ours = listing.as_record();
            found = stored::swap(&self.store, found.as_ref().unwrap_or(&ours), Some(&ours), None).await?;
            tracing::warn!(product = ?&**ours.id(), "Redis had lost its record in the catalog, which is put back");
            self.healings.increment(1);
        }
        Ok(found
            .filter(|record| record.edition() == edition && record.is_on_sale())
            .map_or(Standing::Gone, Standing::OnSale))
    }

    /// Redis may have brought their segments back. A failure leaves only keys that no record leads to.
    pub(super) async fn erase_the_deleted(&self) {
        let deleted = self.catalog.deletions();
        let calls: Vec<_> =
            deleted.iter().flat_map(|blueprint| lifecycle::erase_calls(&self.catalog, blueprint)).collect();
        self.store.run_all::<()>(&calls, Ack::Primary).await;
    }

    /// Removes the segments of each creation whose record Redis has lost, and whose id has gone to another product.
    pub(super) async fn discard_overtaken_creations(&self) {
        for record in self.catalog.unfinished.overtaken() {
            let found = stored::find_one(&self.store, record.id()).await;
            let is_lost = found.is_ok_and(|found| found.is_none_or(|it| it.creation() != record.creation()));
            if is_lost && !planted!("overtaken-creation-stays") {
                let calls: Vec<_> = self.segments_of(&record).iter().map(Stored::discard_call).collect();
                self.store.run_all::<()>(&calls, Ack::Primary).await;
            }
        }
    }

    /// Stores the halt in the record, and hands it to the segments at once. Returns those that could not be reached, which
    /// get it from upkeep.
    pub(super) async fn halt(
        &self,
        mut record: Record,
        cause: HaltCause,
        losses: &[Loss],
    ) -> Result<Vec<Stored>, SaleError> {
        let edition = record.edition();
        let newest = self.newest_rules_of(&record).await;
        let still_to_store = |record: &Record| {
            let latest = max_by_key(&newest, &record.rules, |rules| rules.version);
            // A segment may have this very halt already, while the catalog has gone back to before it.
            let is_lost = latest.version > record.rules.version && !planted!("lost-halt-is-not-stored-again");
            latest.halted(cause, losses).or_else(|| is_lost.then(|| latest.clone()))
        };
        while let Some(rules) = still_to_store(&record) {
            if record.rules.halt.is_none() {
                tracing::error!(product = ?&**record.id(), "{}", SaleError::Halted(cause));
            }
            let phase = if record.phase == Phase::Replacing { record.phase } else { Phase::Changing };
            let halted = Record::unstored(Arc::clone(&record.blueprint), Rules { deleting: false, ..rules }, phase);
            match stored::swap(&self.store, &record, Some(&halted), None).await? {
                Some(stored) if stored.edition() == edition && stored.is_on_sale() => record = stored,
                _ => return Ok(Vec::new()),
            }
        }
        self.catalog.listing_of(&record).inspect(|listing| listing.rules.learn(&record.rules));
        let segments = self.segments_of(&record);
        let calls: Vec<_> = segments.iter().map(|segment| segment.set_rules_call(&record.rules)).collect();
        let results = segments.into_iter().zip(self.store.run_all::<()>(&calls, Ack::Primary).await);
        Ok(results
            .filter(|(_, result)| result.as_ref().is_err_and(|error| !error.is_wrong_type()))
            .map(|it| it.0)
            .collect())
    }

    /// The products that may have sold since this primary's snapshot. A closed one has nothing left to sell twice.
    pub(super) async fn doubted_on(&self, node: &Arc<Node>) -> Result<Vec<Record>, SaleError> {
        let (now, texts) = (Timestamp(self.store.clock()?), stored::read_all(&self.store).await?);
        let records = texts.into_iter().filter_map(|(id, text)| Record::decode(Some(&id), text).ok());
        // A creation may have been finished since, but only if the snapshot is what shows it as unfinished.
        let is_of_the_snapshot = self.is_on(node, PRODUCTS) || planted!("snapshot-halts-a-later-product");
        let may_have_sold = |it: &Record| it.is_on_sale() || it.phase == Phase::Creating && is_of_the_snapshot;
        Ok(records.filter(|it| may_have_sold(it) && it.rules.state(now, 0) != State::Closed).collect())
    }

    /// For a primary that came back from a snapshot with no witness.
    pub(super) async fn halt_all_on(&self, node: &Arc<Node>, records: Vec<Record>) -> Result<(), SaleError> {
        let halt = |record: Record| async move {
            let is_here = |segment: &Stored| self.is_on(node, &segment.keys.stock);
            let doubted = self.segments_of(&record).into_iter().filter(|it| is_here(it) || self.is_on(node, PRODUCTS));
            let losses: Vec<Loss> = doubted.map(|it| Loss { segment: it.index, seen: Mark::default() }).collect();
            if !losses.is_empty() && self.halt(record, HaltCause::Snapshot, &losses).await?.iter().any(is_here) {
                return Err(SaleError::Unavailable("a halt has not reached its segment".into()));
            }
            Ok(())
        };
        stream::iter(records).map(Ok).try_for_each_concurrent(RECORDS_AT_ONCE, halt).await
    }

    /// The halt overwrites the segments' rules, which are the newer if it is the catalog that has gone back.
    async fn newest_rules_of(&self, record: &Record) -> Rules {
        let (segments, reads) = (self.segments_of(record), Reads::default());
        let calls: Vec<_> = segments.iter().map(|segment| segment.unguarded_read_call(&reads)).collect();
        let replies = segments.iter().zip(self.store.run_all(&calls, Ack::Primary).await);
        let found = replies.filter_map(|(segment, reply)| segment.snapshot_of(&reads, reply.ok()?, Ack::Primary).ok());
        found.map(|snapshot| snapshot.rules).max_by_key(|rules| rules.version).unwrap_or_default()
    }

    fn segments_of(&self, record: &Record) -> Vec<Stored> {
        Stored::all(&record.blueprint, &KnownRules::new(&record.rules), &self.catalog.resources)
    }
}
