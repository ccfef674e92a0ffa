//! A deletion's wait for the sinks to take a product's events.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::entry::{self, Entry};
use crate::sale::catalog::keys::AWAITED;
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::reports::{Cursor, end_of_whole_feed};
use crate::store::{Ack, Call, Script};

static AWAIT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("await.lua")));

const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// Waits, while the sale goes on, until every known sink has the events made so far. Returns those sinks' ids.
pub async fn wait_until_abreast(product: &Product, give_up_at: Instant) -> Result<Vec<String>, SaleError> {
    wait(product, give_up_at, |taken, end| end.events_after(taken) == 0).await
}

/// The same for a product that makes no more events. A cursor beyond its end is of events that Redis has lost.
pub async fn wait_until_all_is_taken(product: &Product, give_up_at: Instant) -> Result<Vec<String>, SaleError> {
    wait(product, give_up_at, |taken, end| {
        taken == Some(end) || end.events_after(None) == 0 || planted!("deletion-does-not-wait-for-sinks")
    })
    .await
}

async fn wait(
    product: &Product,
    give_up_at: Instant,
    is_enough: impl Fn(Option<&Cursor>, &Cursor) -> bool,
) -> Result<Vec<String>, SaleError> {
    let (store, blueprint) = (&product.resources().store, &product.blueprint);
    let known = async || Ok::<_, SaleError>(entry::read_all(store).await?.into_iter().filter(|sink| sink.is_known));
    let mut sinks: Vec<Entry> = known().await?.collect();
    if sinks.is_empty() {
        return Ok(Vec::new());
    }
    let end = end_of_whole_feed(product).await.map_err(|error| match error {
        _ if error.is_damage() => behind(&sinks, &format!(", since {error}")),
        other => other,
    })?;
    loop {
        let read = |sink: &Entry| Call::plain("HGET", &sink.id.cursors_key()).arg(&*blueprint.id);
        let cursors = store.run_all::<Option<String>>(&sinks.iter().map(read).collect::<Vec<_>>(), Ack::Barrier).await;
        let (mut abreast, mut lagging) = (Vec::new(), Vec::new());
        for (sink, cursor) in sinks.into_iter().zip(cursors) {
            let taken: Option<Cursor> = cursor?.and_then(|cursor| cursor.parse().ok());
            if is_enough(taken.as_ref(), &end) { abreast.push(sink.id.to_string()) } else { lagging.push(sink) }
        }
        if lagging.is_empty() {
            return Ok(abreast);
        } else if Instant::now() >= give_up_at {
            return Err(behind(&lagging, ""));
        }
        store.run::<()>(Call::script(&AWAIT, &[AWAITED]).arg(blueprint.creation.to_string()), Ack::Primary).await?;
        sleep(POLL_INTERVAL).await;
        sinks = known().await?.collect();
    }
}

fn behind(sinks: &[Entry], cause: &str) -> SaleError {
    let name = |sink: &Entry| format!("sink {} ({}, last seen {})", sink.id, sink.target, sink.checked_at);
    SaleError::SinkBehind(sinks.iter().map(name).collect::<Vec<_>>().join(" and ") + cause)
}
