//! The work of each phase of a record.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use tokio::time::{Instant, sleep};

use crate::ledger::{Rules, Scope};
use crate::lock::RedisLock;
use crate::sale::catalog::{Catalog, Phase, Record};
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::segment::{Segment, Stored};
use crate::sale::sinks;
use crate::sale::stock::PROOF_LIFETIME;
use crate::sale::terms::{Blueprint, KnownRules};
use crate::store::{Ack, Call};

/// How long a deletion keeps a sale stopped while it waits for the sinks. A healthy sink needs about 150 ms.
pub const LONGEST_STOP: Duration = Duration::from_secs(1);

/// Carries a durable record through its phases, until the product is live or gone.
pub async fn finish(catalog: &Catalog, mut stored: Option<Record>) -> Result<Option<Record>, SaleError> {
    while let Some(record) = stored.as_ref().filter(|record| record.phase != Phase::Live) {
        stored = do_phase(catalog, record).await.map_err(SaleError::after_a_write)?;
    }
    Ok(stored)
}

/// Does the phase's work on the segments, moves the record on, and returns it as it then stands.
async fn do_phase(catalog: &Catalog, record: &Record) -> Result<Option<Record>, SaleError> {
    let (product, live) = (&*catalog.product_of(record), Some(record.in_phase(Phase::Live)));
    let next = match record.phase {
        Phase::Live => live,
        Phase::Creating => {
            // This may be the repeat of a creation that had succeeded, which must not come with all of its stock anew.
            catalog.check_not_just_flushed(Instant::now()).await?;
            if !planted!("unfinished-creation-is-forgotten") {
                catalog.note_unfinished(record);
            }
            on_every_segment(product, |segment| segment.create_call(&record.rules)).await?;
            // Makes this instance a witness of the new segments.
            product.segments.read_durably(Scope::default()).await?;
            live
        }
        Phase::Changing => {
            spread_rules(product, record).await?;
            // A round that began under the earlier rules goes on, so the new ones are in force only after it.
            if record.rules.line.is_some() && record.rules.halt.is_none() && !planted!("line-pause-cuts-a-round-short")
            {
                Box::pin(product.line.see_the_round_out()).await?;
            }
            live
        }
        Phase::Stopping => match spread_rules(product, record).and_then(|()| has_orders(product)).await {
            Ok(false) => Some(record.in_phase(Phase::Erasing)),
            // The sale also goes on after a failure, since no order can be paid for while it is stopped.
            Ok(true) | Err(_) => Some(selling_again(record)),
        },
        Phase::Draining => return Ok(drain(catalog, record, Instant::now() + LONGEST_STOP).await?.0),
        Phase::Erasing => {
            erase(catalog, &record.blueprint).await?;
            None
        }
        Phase::Replacing => {
            if let Some(earlier) = record.blueprint.in_the_earlier_era() {
                erase(catalog, &earlier).await?;
            }
            Some(record.in_phase(Phase::Changing))
        }
    };
    catalog.swap(record, next.as_ref()).await
}

async fn erase(catalog: &Catalog, blueprint: &Arc<Blueprint>) -> Result<(), SaleError> {
    let erased = catalog.resources.store.run_all::<()>(&erase_calls(catalog, blueprint), Ack::Barrier).await;
    erased.into_iter().collect::<Result<(), _>>()?;
    sleep(PROOF_LIFETIME).await;
    Ok(())
}

/// One for each segment, which erases it with the locks in its slot.
pub fn erase_calls(catalog: &Catalog, blueprint: &Arc<Blueprint>) -> Vec<Call> {
    let product = Product::new(Arc::clone(blueprint), KnownRules::new(&Rules::default()), &catalog.resources);
    let lock_keys = [product.locks().map(RedisLock::stored_keys).concat(), vec![&*product.refusals.key]].concat();
    let erase = |Segment { stored, worker, .. }: &Segment| {
        stored.erase_call(&[&worker.lock.stored_keys()[..], if stored.index == 0 { &lock_keys } else { &[] }].concat())
    };
    product.segments.iter().map(erase).collect()
}

/// Does the work of [`Phase::Draining`]. Returns the record that follows, and the cause if the sale is to go on.
pub async fn drain(
    catalog: &Catalog,
    record: &Record,
    give_up_at: Instant,
) -> Result<(Option<Record>, Option<SaleError>), SaleError> {
    let product = catalog.product_of(record);
    let taken = async {
        hand_out_rules(&product, record).await?;
        sinks::wait_until_all_is_taken(&product, give_up_at).await
    };
    Ok(match taken.await {
        Ok(sinks) => (catalog.begin_erasing(record, &sinks).await?, None),
        // The sale goes on whatever the cause, since no order can be paid for while it is stopped.
        Err(cause) => (catalog.swap(record, Some(&selling_again(record))).await?, Some(cause)),
    })
}

fn selling_again(record: &Record) -> Record {
    record.with_rules(Phase::Changing, |rules| rules.deleting = false)
}

async fn spread_rules(product: &Product, record: &Record) -> Result<(), SaleError> {
    hand_out_rules(product, record).await?;
    // Waits until no instance can still answer from a proof that carries the old rules.
    if !planted!("rule-change-does-not-wait") {
        sleep(PROOF_LIFETIME).await;
    }
    Ok(())
}

async fn hand_out_rules(product: &Product, record: &Record) -> Result<(), SaleError> {
    on_every_segment(product, |segment| segment.set_rules_call(&record.rules)).await
}

pub async fn has_orders(product: &Product) -> Result<bool, SaleError> {
    Ok(product.segments.read_durably(Scope::default()).await?.iter().any(|segment| segment.last_event > 0))
}

async fn on_every_segment(product: &Product, call: impl Fn(&Stored) -> Call) -> Result<(), SaleError> {
    // A call that finds its work done by another writes nothing, so only the barrier shows that the work is durable.
    Ok(product.segments.run::<()>(call, Ack::Barrier).await.into_iter().collect::<Result<(), _>>()?)
}
