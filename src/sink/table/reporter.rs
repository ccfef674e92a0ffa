//! Tells Redis how far the table has come, so that a deletion knows whether to wait.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::ledger::ProductId;
use crate::postgres::Target;
use crate::sale::sinks::{CursorChanges, SinkId, Sinks};
use crate::sale::{Cursor, SaleError};
use crate::sink::{Outage, Progress};

const INTERVAL: Duration = Duration::from_secs(1);

pub struct Reporter {
    sinks: Sinks,
    id: SinkId,
    target: String,
    progress: Progress,
    cursors: Mutex<Cursors>,
    hurry: Notify,
}

#[derive(Default)]
struct Cursors {
    committed: HashMap<ProductId, Cursor>,
    unreported: CursorChanges,
}

impl Reporter {
    pub fn new(sinks: Sinks, target: &Target, progress: &Progress) -> Self {
        let (id, (cursors, hurry)) = (SinkId::of(&target.identity()), Default::default());
        Self { sinks, id, target: target.to_string(), progress: progress.clone(), cursors, hurry }
    }

    /// The cursor that this sink last knew to be in the table.
    pub fn committed(&self, product: &ProductId) -> Option<Cursor> {
        self.cursors.lock().committed.get(product).cloned()
    }

    /// `None` is for a product that has been deleted.
    pub fn note_committed(&self, product: &ProductId, cursor: Option<Cursor>) {
        let mut cursors = self.cursors.lock();
        if cursor.is_none() || cursors.committed.get(product) != cursor.as_ref() {
            cursors.committed.remove(product);
            cursors.committed.extend(cursor.clone().map(|cursor| (product.clone(), cursor)));
            cursors.unreported.insert(product.clone(), cursor);
        }
    }

    /// Reports a product's cursor at once, though it may have been reported before: Redis may have another sink's older one.
    pub fn repeat(&self, product: &ProductId) {
        let mut cursors = self.cursors.lock();
        if let Some(cursor) = cursors.committed.get(product).cloned() {
            cursors.unreported.insert(product.clone(), Some(cursor));
            self.hurry.notify_one();
        }
    }

    pub async fn report(&self) -> Result<(), SaleError> {
        let changes = self.cursors.lock().unreported.clone();
        self.sinks.report(&self.id, &self.target, self.progress.lag.get(), &changes).await?;
        self.cursors.lock().unreported.retain(|product, cursor| changes.get(product) != Some(cursor));
        Ok(())
    }

    pub async fn keep_reporting(&self) -> Infallible {
        let mut outage = Outage::default();
        loop {
            let _is_due_either_way = timeout(INTERVAL, self.hurry.notified()).await;
            match self.report().await {
                Ok(()) => outage = Outage::default(),
                Err(error) => outage.warn(format!("Redis cannot be told how far the table has come: {error}")),
            }
        }
    }
}
