//! Giving a product a new version of its rules.

use super::phases::finish;
use crate::ledger::{Line, ProductId, RuleChange, Rules, Timestamp};
use crate::sale::catalog::{Catalog, Phase, Record};
use crate::sale::error::SaleError;

pub async fn change_rules(catalog: &Catalog, id: &ProductId, change: &RuleChange) -> Result<(), SaleError> {
    let changed = |record: &Record| {
        if record.rules.line.is_some() {
            record.rules.check_not_too_late(change, Timestamp(catalog.resources.store.clock()?))?;
        }
        Ok(Some(record.rules.changed(change, record.blueprint.segment_count())?))
    };
    replace_rules(catalog, id, changed).await
}

/// Makes a line's draw or takes the next step of its close, if that is due by the record as it now stands.
pub async fn advance_line(catalog: &Catalog, id: &ProductId, now: Timestamp) -> Result<(), SaleError> {
    // Only a live record shows that the last step has reached every segment, and that its round is over.
    let is_ready = |record: &Record| record.phase == Phase::Live || planted!("line-closes-before-its-round-ends");
    replace_rules(catalog, id, |record| Ok(record.rules.advanced(now).filter(|_| is_ready(record)))).await
}

/// Notes that a line of format 2 has been cleared of its spare entries.
pub async fn note_no_spares(catalog: &Catalog, id: &ProductId) -> Result<(), SaleError> {
    let noted = |Record { rules, .. }: &Record| {
        let line = rules.line.clone().filter(|line| !line.has_no_spares);
        Ok(line.map(|line| Rules { line: Some(Line { has_no_spares: true, ..line }), ..rules.clone() }))
    };
    replace_rules(catalog, id, noted).await
}

/// Brings a product to the newest format, with a new version of the same rules. That also voids every commit
/// that an earlier build still has under way.
pub async fn migrate(catalog: &Catalog, id: &ProductId) -> Result<(), SaleError> {
    replace_rules(catalog, id, |record| Ok((!record.has_the_newest_format()).then(|| record.rules.clone()))).await
}

/// `new_rules` gives `None` if the record's rules need no change.
async fn replace_rules(
    catalog: &Catalog,
    id: &ProductId,
    new_rules: impl Fn(&Record) -> Result<Option<Rules>, SaleError>,
) -> Result<(), SaleError> {
    let mut stored = catalog.durable_record(id).await?;
    while let Some(record) = stored {
        if !matches!(record.phase, Phase::Live | Phase::Changing) {
            stored = finish(catalog, Some(record)).await?;
            continue;
        }
        let Some(new) = new_rules(&record)? else { return finish(catalog, Some(record)).await.map(drop) };
        // A sale must be stoppable whatever state Redis is in.
        if new != (Rules { paused: true, ..record.rules.clone() }) {
            catalog.check_takes_writes(&record)?;
        }
        // The record holds the whole rule set, so spreading these rules also finishes a change that was under way.
        let next = record.with_rules(Phase::Changing, |rules| *rules = new);
        stored = catalog.swap(&record, Some(&next)).await?;
        if stored.as_ref().is_some_and(|stored| stored.creation() == next.creation() && stored.rules == next.rules) {
            return finish(catalog, stored).await.map(drop);
        }
    }
    Err(SaleError::ProductNotFound(id.clone()))
}
