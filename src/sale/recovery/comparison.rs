//! Comparing many products with what this instance has seen of them.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use redis::Value;
use tokio::time::sleep;

use super::Healer;
use crate::sale::catalog::Listing;
use crate::sale::catalog::keys::PRODUCTS;
use crate::sale::error::SaleError;
use crate::sale::segment::{Condition, Stored};
use crate::store::{Ack, Call, Node};

const WITNESSING_INTERVAL: Duration = Duration::from_millis(500);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_millis(50);
const PRODUCTS_IN_A_ROUND_TRIP: usize = 200;

/// An instance that takes no request for a product is then its witness too, and outlives those that do.
pub async fn keep_witnessing(healer: Healer) {
    tokio::join!(biased; healer.see_every_product(), async {
        // A sink reads each product that has news anyway.
        if !healer.catalog.resources.options.does_upkeep {
            return;
        }
        loop {
            sleep(WITNESSING_INTERVAL).await;
            healer.see(healer.catalog.active_listings()).await;
            healer.discard_overtaken_creations().await;
        }
    });
}

impl Healer {
    /// Once, since a product is announced before anybody writes to it again.
    async fn see_every_product(&self) {
        // A Redis that is up is found within moments, and until this is done a restart of it would halt its products.
        let mut pause = Duration::from_millis(1);
        while self.catalog.refresh().await.is_err() {
            sleep(pause).await;
            pause = LONGEST_RETRY_PAUSE.min(2 * pause);
        }
        for some in self.catalog.listings().chunks(PRODUCTS_IN_A_ROUND_TRIP) {
            while !self.see(some.into()).await {
                sleep(WITNESSING_INTERVAL).await;
            }
        }
        self.has_seen_every_product.store(true, Ordering::Relaxed);
    }

    async fn see(&self, mut listings: Vec<Arc<Listing>>) -> bool {
        listings.retain(|listing| !listing.rules.is_halted());
        self.compare(&listings, None).await
    }

    /// Objects to all that this primary has lost, and puts back its part of the catalog. False unless all was compared.
    pub(super) async fn compare_all_on(&self, node: &Arc<Node>) -> bool {
        let mut listings = self.catalog.listings();
        // The other instances wait for only so long, and it is the products in use that they would sell.
        listings.sort_by_cached_key(|listing| Reverse(listing.activity.until()));
        let catalog = async { !self.is_on(node, PRODUCTS) || self.put_back_the_catalog().await.is_ok() };
        let (has_segments, has_catalog) = tokio::join!(biased; self.compare(&listings, Some(node)), catalog);
        self.erase_the_deleted().await;
        has_segments && has_catalog
    }

    /// With `new_primary`, compares only its segments and also hands them the rules that they have lost.
    async fn compare(&self, listings: &[Arc<Listing>], new_primary: Option<&Arc<Node>>) -> bool {
        // An objection is in force without the barrier, for which a new primary may not have its replicas yet.
        let (ack, mut has_all) = (if new_primary.is_some() { Ack::Primary } else { Ack::Barrier }, true);
        let resources = &self.catalog.resources;
        for some in listings.chunks(PRODUCTS_IN_A_ROUND_TRIP) {
            let mut segments: Vec<_> =
                some.iter().flat_map(|it| Stored::all(&it.blueprint, &it.rules, resources)).collect();
            segments.retain(|segment| new_primary.is_none_or(|node| self.is_on(node, &segment.keys.stock)));
            let calls: Vec<Call> = segments.iter().map(|segment| segment.compare_call("")).collect();
            let mut new_rules = Vec::new();
            for (segment, reply) in segments.iter().zip(self.store.run_all::<Value>(&calls, ack).await) {
                match reply.map_err(SaleError::from).and_then(|reply| segment.finding_of(reply, ack)) {
                    Ok(finding) => {
                        new_rules.extend(new_primary.and_then(|_| segment.call_to_mend_rules(&finding)));
                        if finding.condition != Condition::Whole {
                            resources.witness.suspect(segment.blueprint.creation);
                        }
                    }
                    Err(error) => has_all &= error.is_damage(),
                }
            }
            has_all &= self.store.run_all::<()>(&new_rules, Ack::Primary).await.iter().all(Result::is_ok);
        }
        has_all
    }
}
