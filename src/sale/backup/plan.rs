//! What a restore starts from, and what it is to make.

use std::sync::Arc;

use rand::RngExt;

use super::rows::{BACKUP_FORMAT, Head};
use crate::ledger::{Edition, Invalid, Loss, ProductId, Rules, SegmentCount};
use crate::random;
use crate::sale::catalog::{Catalog, Record, stored};
use crate::sale::error::SaleError;
use crate::sale::segment::Stored;
use crate::sale::terms::{Blueprint, KnownRules};
use crate::store::{Ack, Call};

/// Keeps apart the keys of restores that begin together.
const ERA_JITTER: u64 = 1_000;

pub struct Plan {
    /// The one that is restored.
    pub edition: Edition,
    /// Where its segments are, unless this Redis has nothing of it.
    pub remains: Option<Arc<Blueprint>>,
    /// What it is known to lack.
    pub losses: Vec<Loss>,
    /// Of its successor.
    pub blueprint: Arc<Blueprint>,
    pub rules: Rules,
}

impl Plan {
    pub async fn of(
        catalog: &Catalog,
        id: &ProductId,
        halted: Option<&Record>,
        head: Option<&Head>,
    ) -> Result<Self, SaleError> {
        let store = &catalog.resources.store;
        head.map(|head| check_head(head, id, halted)).transpose()?;
        let (old, rules) = match (halted, head) {
            (Some(record), _) => (Arc::clone(&record.blueprint), &record.rules),
            (None, Some(Head { creation, created_at, era, secret, tags, settings, rules, .. })) => {
                let (id, secret, tags, settings) = (id.clone(), secret.clone(), tags.clone(), settings.clone());
                (
                    Blueprint {
                        id,
                        creation: *creation,
                        created_at: *created_at,
                        era: *era,
                        earlier_era: None,
                        secret,
                        tags,
                        settings,
                    }
                    .into(),
                    rules,
                )
            }
            (None, None) => return Err(SaleError::ProductNotFound(id.clone())),
        };
        let (edition, losses) = (old.edition(), rules.halt.iter().flat_map(|halt| halt.losses.clone()).collect());
        let is_newer = |head: &&Head| (head.era, head.rules.changes()) > (edition.era, rules.changes());
        let rules = head.filter(is_newer).map_or(rules, |head| &head.rules).restored();

        // By the clock too, since Redis may have forgotten an era that some instance still remembers.
        let deleted_in = stored::deleted_in(store, edition.creation).await?;
        let known_eras = [Some(edition.era), head.map(|head| head.era), deleted_in].into_iter().flatten();
        let era = known_eras.fold(store.clock()?.cast_unsigned(), u64::max)
            + random::draw(|it| it.random_range(1..=ERA_JITTER));

        // If only the catalog's primary was lost, the others still have their segments.
        let has_remains = halted.is_some() || deleted_in < Some(edition.era) && has_orders(catalog, &old).await?;
        let tags = if has_remains { old.tags.clone() } else { Blueprint::draw_tags(old.tags.len(), &store.topology()) };
        let blueprint = Blueprint { era, earlier_era: has_remains.then_some(old.era), tags, ..(*old).clone() }.into();
        Ok(Self { edition, remains: has_remains.then_some(old), losses, blueprint, rules })
    }
}

pub fn segments_of(catalog: &Catalog, blueprint: &Arc<Blueprint>) -> Vec<Stored> {
    Stored::all(blueprint, &KnownRules::new(&Rules::default()), &catalog.resources)
}

async fn has_orders(catalog: &Catalog, blueprint: &Arc<Blueprint>) -> Result<bool, SaleError> {
    let calls: Vec<Call> =
        segments_of(catalog, blueprint).iter().map(|it| Call::plain("EXISTS", &it.keys.orders)).collect();
    let found: Result<Vec<bool>, _> = catalog.resources.store.run_all(&calls, Ack::Primary).await.into_iter().collect();
    Ok(found?.contains(&true))
}

fn check_head(head: &Head, id: &ProductId, halted: Option<&Record>) -> Result<(), Invalid> {
    let has_its_variants = head.settings.stocks().all(|(own, _)| head.rules.stock_indexes().any(|it| it == own));
    let fault = if head.format != BACKUP_FORMAT {
        format!("has format {}, and this seckill reads format {BACKUP_FORMAT}", head.format)
    } else if head.id != *id {
        format!("is of product `{}`", head.id)
    } else if halted.is_some_and(|record| record.creation() != head.creation) {
        "is of another product that had the same id; delete the halted one to restore that one".into()
    } else if !has_its_variants || SegmentCount::new(head.tags.len() as u64).is_none() {
        "has a damaged first line".into()
    } else {
        return Ok(());
    };
    Err(Invalid(format!("the backup {fault}")))
}
