//! Makes a halted or an absent product whole, from the newest version of each order that any source has.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::Stream;
use futures_util::future::OptionFuture;
use tokio::sync::Semaphore;

use super::plan::{Plan, segments_of};
use super::rows::Row;
use super::salvage::{salvage, salvage_what_is_left};
use super::sources::Sources;
use super::staging::Staging;
use crate::ledger::{Invalid, Loss, ProductId, Rules, SegmentIndex};
use crate::sale::catalog::{Catalog, Phase, Record};
use crate::sale::error::SaleError;
use crate::sale::lifecycle;
use crate::sale::terms::Blueprint;
use crate::sale::views::{Added, Raise};
use crate::store::Ack;

/// Each takes a few MiB.
const RESTORES_AT_ONCE: usize = 4;

pub struct Restorer(Semaphore);

pub struct Restored {
    pub added: Added,
    pub raised: Vec<Raise>,
    pub doubted_segments: Vec<SegmentIndex>,
}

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
        let mut sources = Sources::new(lines);
        let first = sources.next().await?;
        let head = if let Some(Row::Product(head)) = &first { Some(&**head) } else { None };
        let Plan { edition, remains, mut losses, blueprint, rules } =
            Plan::of(catalog, id, halted.as_ref(), head).await?;
        catalog.check_takes_writes(&Record::unstored(Arc::clone(&blueprint), rules.clone(), Phase::Live))?;

        let mut staging = Staging::begin(blueprint, rules, &catalog.resources).await?;
        let earlier = remains.as_ref().and_then(|remains| remains.in_the_earlier_era());
        let merging = async {
            let segments_of = |blueprint| segments_of(catalog, blueprint);
            for segment in earlier.as_ref().map(segments_of).unwrap_or_default() {
                salvage_what_is_left(&segment, &mut staging).await?;
            }
            for segment in remains.as_ref().map(segments_of).unwrap_or_default() {
                salvage(&catalog.resources.store, &segment, &mut staging, &mut losses).await?;
            }
            staging.merge_the_page().await?;
            staging.added = Added::default();
            sources.merge_all(first, edition, &mut staging, &mut losses).await?;
            doubts(&staging, &losses, accepts_loss)
        };
        let doubted_segments = match merging.await {
            Ok(doubted) => doubted,
            Err(error) => return Err(abandon(catalog, &staging, error).await),
        };
        // In a task of its own: the keys no longer expire, so a caller who hung up would leave them behind.
        let (added, ending) = (staging.added, put_in_place(Arc::clone(catalog), halted, staging));
        let raised = catalog.resources.store.threads().run(ending).await??;
        OptionFuture::from(earlier.as_ref().map(|earlier| erase(catalog, earlier))).await;
        Ok(Restored { added, raised, doubted_segments })
    }
}

/// The segments whose losses the sources have not made good.
fn doubts(staging: &Staging, losses: &[Loss], accepts_loss: bool) -> Result<Vec<SegmentIndex>, SaleError> {
    if let Some(id) =
        staging.first_unknown_variant.as_ref().filter(|_| !staging.rules.pools.is_empty() && !accepts_loss)
    {
        return Err(SaleError::SourcesFallShort(format!(
            "no source says which pools the variant `{id}` used, so the units that its orders took from them would \
             sell again unless you withdraw those before you resume"
        )));
    }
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
    let phase = if staging.blueprint.earlier_era.is_some() { Phase::Replacing } else { Phase::Live };
    let restored = Record::unstored(Arc::clone(&staging.blueprint), staging.rules.clone(), phase);
    let stored = catalog.swap(halted.as_ref().unwrap_or(&restored), Some(&restored)).await?;
    if stored.as_ref().is_none_or(|stored| stored.edition() != restored.edition()) {
        let changed = SaleError::Unavailable("the product has changed meanwhile; run the restore again".into());
        return Err(abandon(&catalog, &staging, changed).await);
    }
    // Upkeep erases the earlier era if this fails.
    let _left_to_upkeep = lifecycle::finish(&catalog, stored).await;
    let Rules { variants, pools, .. } = &staging.rules;
    let raise =
        |(it, units)| Raise { variant: variants.at(it).map(|it| it.id.clone()), pool: pools.at(it).cloned(), units };
    Ok(raised.iter().map(raise).collect())
}

async fn abandon(catalog: &Catalog, staging: &Staging, cause: SaleError) -> SaleError {
    erase(catalog, &staging.blueprint).await;
    cause
}

/// A failure leaves only keys that no record leads to.
async fn erase(catalog: &Catalog, blueprint: &Arc<Blueprint>) {
    catalog.resources.store.run_all::<()>(&lifecycle::erase_calls(catalog, blueprint), Ack::Primary).await;
}
