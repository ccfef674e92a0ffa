//! What Redis knows of the sinks: which there are, and how far each has taken every product's events.
//! A deletion asks here before it erases anything.

mod bookmark;
mod entry;
mod format_1;
mod lookout;
mod place;
mod succession;
mod waiting;

use std::sync::{Arc, LazyLock};

use tokio::time::Instant;

pub use bookmark::{Beginning, Bookmark, Claim, Opened};
pub use entry::{SinkId, SinkView};
pub use lookout::{Lookout, Round, Sighting};
pub use place::{CursorChanges, Message, Place};
pub use waiting::{wait_until_abreast, wait_until_all_is_taken};

use super::catalog::keys::SINKS;
use super::catalog::{Catalog, stored};
use super::deadline::WRITE_LIFETIME;
use super::error::SaleError;
use super::resources::Resources;
use crate::ledger::CreationId;
use crate::store::{Ack, Call, Script, Store};

static REPORT: LazyLock<Script> = LazyLock::new(|| script(include_str!("report.lua")));
static FORGET: LazyLock<Script> = LazyLock::new(|| script(include_str!("forget.lua")));

#[derive(Clone)]
pub struct Sinks {
    catalog: Arc<Catalog>,
}

impl Sinks {
    pub(super) fn new(catalog: &Arc<Catalog>) -> Self {
        Self { catalog: Arc::clone(catalog) }
    }

    /// Those that a deletion waits for.
    pub async fn known(&self) -> Result<Vec<SinkView>, SaleError> {
        let entries = entry::read_all(&self.catalog.resources.store).await?;
        // Whoever has been told of a sink counts on deletions to wait for it.
        self.witness().await?;
        Ok(entries.iter().filter(|entry| entry.is_known).map(entry::Entry::view).collect())
    }

    /// Erases a sink's place too. A sink that still runs is back within a second, where it stood.
    pub async fn forget(&self, id: &SinkId) -> Result<(), SaleError> {
        let store = &self.catalog.resources.store;
        if !entry::read_all(store).await?.iter().any(|entry| entry.id == *id) {
            return Err(SaleError::SinkNotFound);
        }
        let call = id.call(&FORGET, &[]).with_deadline(Instant::now() + WRITE_LIFETIME);
        store.run::<()>(call, Ack::Barrier).await.map_err(SaleError::of_write)?;
        self.catalog.resources.witness.sinks.forget(id.as_str());
        Ok(())
    }

    /// Notes which sinks there are, so that [`Self::put_back`] has them.
    pub(super) async fn witness(&self) -> Result<(), SaleError> {
        let Resources { store, witness, .. } = &*self.catalog.resources;
        let (now, index) = store.run(entry::list_call(), Ack::Primary).await?;
        witness.sinks.note(index, now);
        Ok(())
    }

    /// Only their ids, so each counts as having taken nothing until it has put back its own place.
    pub(super) async fn put_back(&self, store: &Store) -> Result<(), SaleError> {
        let mut seen = self.catalog.resources.witness.sinks.index();
        seen.retain(|_, _| !planted!("lost-sink-is-not-awaited"));
        let calls: Vec<_> = seen.iter().map(|(id, known_until)| stored::sink_call(id, *known_until)).collect();
        let added = store.run_all::<()>(&calls, Ack::Primary).await;
        Ok(added.into_iter().collect::<Result<(), _>>()?)
    }

    /// For a sink that keeps its place in PostgreSQL: says that it runs, and which cursors it has committed.
    pub async fn report(
        &self,
        id: &SinkId,
        target: &str,
        lag: Option<u64>,
        cursors: &CursorChanges,
    ) -> Result<(), SaleError> {
        let call = id.call(&REPORT, &[]).arg(target).arg(text_or_empty(lag));
        let call = place::push_cursors(call, cursors).with_deadline(Instant::now() + WRITE_LIFETIME);
        self.catalog.resources.store.run(call, Ack::Barrier).await.map_err(SaleError::of_write)
    }

    /// That a product is absent does not show this: Redis may have lost it, or be the wrong one.
    pub async fn was_deleted(&self, creation: CreationId) -> Result<bool, SaleError> {
        Ok(stored::deleted_in(&self.catalog.resources.store, creation).await?.is_some())
    }
}

impl SinkId {
    /// Begins a call of a script that opens with `prelude.lua`.
    fn call(&self, script: &'static Script, more_keys: &[&str]) -> Call {
        Call::script(script, &[&[SINKS, &self.entry_key(), &self.cursors_key()], more_keys].concat()).arg(self.as_str())
    }
}

fn script(body: &str) -> Script {
    Script::new([include_str!("prelude.lua"), body].concat())
}

/// An absent argument would shift the ones after it.
fn text_or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
