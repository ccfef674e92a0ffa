//! Makes a halted or an absent product whole, from the newest version of each order that any source has.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::{Stream, StreamExt};
use rand::RngExt;
use tokio::sync::Semaphore;

use super::rows::{BACKUP_FORMAT, Head, Row, TableHead};
use super::salvage::salvage;
use super::staging::Staging;
use crate::ledger::{Edition, Invalid, Loss, ProductId, Rules, SegmentIndex};
use crate::random;
use crate::sale::catalog::{Catalog, Phase, Record, stored};
use crate::sale::error::SaleError;
use crate::sale::lifecycle;
use crate::sale::reports::Cursor;
use crate::sale::terms::Blueprint;
use crate::sale::views::{Added, Raise};
use crate::store::Ack;

/// Each takes a few MiB.
const RESTORES_AT_ONCE: usize = 4;
/// Keeps apart the keys of restores that begin together.
const ERA_JITTER: u64 = 1_000;

pub struct Restorer(Semaphore);

pub struct Restored {
    pub added: Added,
    pub raised: Vec<Raise>,
    pub doubted_segments: Vec<SegmentIndex>,
}

/// The body's rows, and the number of the line that was read last.
struct Rows<S>(S, u64);

impl Restorer {
    pub fn new() -> Self {
        Self(Semaphore::new(RESTORES_AT_ONCE))
    }

    /// `lines` are a backup, or the sink's table, or the one and then the other, or nothing.
    pub async fn restore(
        &self,
        catalog: &Arc<Catalog>,
        id: &ProductId,
        accepts_loss: bool,
        lines: impl Stream<Item = Result<String, Invalid>> + Unpin,
    ) -> Result<Restored, SaleError> {
        let _place = self.0.try_acquire().map_err(|_| SaleError::Busy("other restores are under way"))?;
        // Once its phase is finished, every segment has the halt and so stands still.
        let halted = lifecycle::finish(catalog, catalog.durable_record(id).await?).await?;
        if halted.as_ref().is_some_and(|record| record.rules.halt.is_none()) {
            return Err(SaleError::NotHalted(id.clone()));
        }
        let mut rows = Rows(lines, 0);
        let first = rows.next().await?;
        let head = if let Some(Row::Product(head)) = &first { Some(&**head) } else { None };
        let (edition, mut losses, blueprint, rules) = plan(catalog, id, halted.as_ref(), head).await?;
        catalog.check_takes_writes(&Record::unstored(Arc::clone(&blueprint), rules.clone(), Phase::Live))?;

        let mut staging = Staging::begin(blueprint, rules, &catalog.resources).await?;
        let merging = async {
            if let Some(product) = halted.as_ref().map(|record| catalog.product_of(record)) {
                for segment in product.segments.iter() {
                    salvage(&catalog.resources.store, &segment.stored, &mut staging, &mut losses).await?;
                }
                staging.merge_the_page().await?;
                staging.added = Added::default();
            }
            rows.merge_sources(first, edition, &mut staging).await?;
            doubts(&staging, &losses, accepts_loss)
        };
        let doubted_segments = match merging.await {
            Ok(doubted) => doubted,
            Err(error) => return Err(abandon(catalog, &staging, error).await),
        };
        // In a task of its own: the keys no longer expire, so a caller who hung up would leave them behind.
        let (added, ending) = (staging.added, put_in_place(Arc::clone(catalog), halted, staging));
        Ok(Restored { added, raised: catalog.resources.store.threads().run(ending).await??, doubted_segments })
    }
}

/// Which edition is restored and what it is known to lack, and the blueprint and rules of its successor.
async fn plan(
    catalog: &Catalog,
    id: &ProductId,
    halted: Option<&Record>,
    head: Option<&Head>,
) -> Result<(Edition, Vec<Loss>, Arc<Blueprint>, Rules), SaleError> {
    let store = &catalog.resources.store;
    head.map(|head| check_head(head, id, halted)).transpose()?;
    let (blueprint, rules) = match (halted, head) {
        (Some(record), _) => ((*record.blueprint).clone(), &record.rules),
        (None, Some(Head { creation, era, secret, segments, settings, rules, .. })) => {
            let tags = Blueprint::draw_tags(segments.get() as usize, &store.topology());
            let (id, secret, settings) = (id.clone(), secret.clone(), settings.clone());
            (Blueprint { id, creation: *creation, era: *era, secret, tags, settings }, rules)
        }
        (None, None) => return Err(SaleError::ProductNotFound(id.clone())),
    };
    let (edition, losses) = (blueprint.edition(), rules.halt.iter().flat_map(|halt| halt.losses.clone()).collect());
    let is_newer = |head: &&Head| (head.era, head.rules.changes()) > (edition.era, rules.changes());
    let rules = head.filter(is_newer).map_or(rules, |head| &head.rules).restored();

    // By the clock too, since Redis may have forgotten an era that some instance still remembers.
    let known_eras = [Some(edition.era), head.map(|head| head.era), stored::deleted_in(store, edition.creation).await?];
    let era = known_eras.into_iter().flatten().fold(store.clock()?.cast_unsigned(), u64::max);
    let era = era + random::draw(|it| it.random_range(1..=ERA_JITTER));
    Ok((edition, losses, Blueprint { era, ..blueprint }.into(), rules))
}

fn check_head(head: &Head, id: &ProductId, halted: Option<&Record>) -> Result<(), Invalid> {
    let fault = if head.format != BACKUP_FORMAT {
        format!("has format {}, and this seckill reads format {BACKUP_FORMAT}", head.format)
    } else if head.id != *id {
        format!("is of product `{}`", head.id)
    } else if halted.is_some_and(|record| record.creation() != head.creation) {
        "is of another product that had the same id; delete the halted one to restore that one".into()
    } else if head.settings.stocks().count() > head.rules.variants.indexes().len() {
        "has settings with more variants than its rules".into()
    } else {
        return Ok(());
    };
    Err(Invalid(format!("the backup {fault}")))
}

impl<S: Stream<Item = Result<String, Invalid>> + Unpin> Rows<S> {
    async fn next(&mut self) -> Result<Option<Row>, SaleError> {
        while let Some(line) = self.0.next().await {
            self.1 += 1;
            let line = line.map_err(|fault| self.at_this_line(fault.into()))?;
            // Some editors begin a saved file with a byte order mark.
            let text = line.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                let fault = |error: serde_json::Error| match error.is_eof() {
                    true => Invalid::new("it is cut off"),
                    false => {
                        Invalid(format!("it is no line of a backup: {}", error.to_string().replace(" line 1 ", " ")))
                    }
                };
                return serde_json::from_str(text).map(Some).map_err(|error| self.at_this_line(fault(error).into()));
            }
        }
        Ok(None)
    }

    async fn merge_sources(
        &mut self,
        mut head: Option<Row>,
        edition: Edition,
        staging: &mut Staging,
    ) -> Result<(), SaleError> {
        let mut is_first = true;
        while let Some(row) = head {
            // The marks of another edition say nothing of this one's losses.
            let marks = match row {
                Row::Product(head) if is_first => (head.edition() == edition).then_some(head.marks),
                Row::Table(TableHead { cursor, marks }) => {
                    let cursor = cursor.and_then(|it| it.parse::<Cursor>().ok()).filter(|it| it.edition == edition);
                    cursor.map(|it| {
                        it.witnessed(&marks).iter().zip(it.read).map(|(mark, read)| mark.limited_to(read)).collect()
                    })
                }
                _ => {
                    return Err(
                        self.at_this_line(Invalid::new("a backup begins with its `product`, and comes once").into())
                    );
                }
            };
            marks
                .into_iter()
                .flatten()
                .zip(0..=SegmentIndex::MAX)
                .for_each(|(mark, index)| staging.note_source(index, mark));
            self.merge_to_the_end(staging).await?;
            (head, is_first) = (self.next().await?, false);
        }
        staging.merge_the_page().await
    }

    async fn merge_to_the_end(&mut self, staging: &mut Staging) -> Result<(), SaleError> {
        for count in 0.. {
            let merged = match self.next().await? {
                // The table also has the orders of earlier products with the same id.
                Some(Row::Order(order)) if order.order_id.creation != staging.blueprint.creation => Ok(()),
                Some(Row::Order(order)) => staging.add_saved_order(*order).await,
                Some(Row::Restock(restock)) => staging.add_saved_restock(restock).map_err(Into::into),
                Some(Row::End { rows }) if rows == count => break,
                Some(Row::End { rows }) => Err(Invalid(format!("the backup has {count} of its {rows} rows")).into()),
                _ => Err(Invalid::new("the backup is cut off before its end").into()),
            };
            merged.map_err(|error| self.at_this_line(error))?;
        }
        Ok(())
    }

    fn at_this_line(&self, error: SaleError) -> SaleError {
        if let SaleError::Invalid(fault) = error { Invalid(format!("line {}: {fault}", self.1)).into() } else { error }
    }
}

/// The segments whose losses the sources have not made good.
fn doubts(staging: &Staging, losses: &[Loss], accepts_loss: bool) -> Result<Vec<SegmentIndex>, SaleError> {
    let is_open = |loss: &&Loss| !loss.is_made_good_by(staging.sources_of(loss.segment).iter());
    let open: Vec<&Loss> = losses.iter().filter(is_open).filter(|_| !planted!("restore-hides-a-loss")).collect();
    match open.first().filter(|_| !accepts_loss) {
        None => Ok(BTreeSet::from_iter(open.iter().map(|loss| loss.segment)).into_iter().collect()),
        Some(Loss { segment, seen }) if seen.is_empty() => {
            Err(SaleError::SourcesFallShort(format!("no witness saw how far segment {segment} had come")))
        }
        Some(Loss { segment, seen }) => Err(SaleError::SourcesFallShort(format!(
            "a witness saw segment {segment} with {} events and {} restocks, and the sources do not have all of those",
            seen.events, seen.restocks
        ))),
    }
}

async fn put_in_place(
    catalog: Arc<Catalog>,
    halted: Option<Record>,
    mut staging: Staging,
) -> Result<Vec<Raise>, SaleError> {
    let raised = match staging.end().await {
        Ok(raised) => raised,
        Err(error) => return Err(abandon(&catalog, &staging, error).await),
    };
    let phase = halted.as_ref().map_or(Phase::Live, |record| Phase::Replacing(record.blueprint.era));
    let restored = Record::unstored(Arc::clone(&staging.blueprint), staging.rules.clone(), phase);
    let stored = catalog.swap(halted.as_ref().unwrap_or(&restored), Some(&restored)).await?;
    if stored.as_ref().is_none_or(|stored| stored.edition() != restored.edition()) {
        let changed = SaleError::Unavailable("the product has changed meanwhile; run the restore again".into());
        return Err(abandon(&catalog, &staging, changed).await);
    }
    // Upkeep erases the earlier era if this fails.
    let _left_to_upkeep = lifecycle::finish(&catalog, stored).await;
    let raise =
        |(index, units)| Raise { variant: staging.rules.variants.at(index).map(|variant| variant.id.clone()), units };
    Ok(raised.iter().map(raise).collect())
}

async fn abandon(catalog: &Catalog, staging: &Staging, cause: SaleError) -> SaleError {
    catalog.resources.store.run_all::<()>(&lifecycle::erase_calls(catalog, &staging.blueprint), Ack::Primary).await;
    cause
}
