//! What an instance does without being asked. Every background task of the sale is started and woken here, but for
//! those of `recovery`.
//!
//! | task | runs | does |
//! |---|---|---|
//! | [`following`] | each second | Refreshes the catalog's copy, finishes abandoned changes, and migrates old products |
//! | [`announcements`] | twice a second | Learns which products are in use, and wakes their watchers |
//! | [`expiry`] | for each segment that has holds | Ends the holds that are due |
//! | [`line`](mod@line) | for each open line | Draws, serves and closes it |
//! | `tidy` | each second | Unloads idle products, and folds the metrics' samples |

mod announcements;
mod expiry;
mod following;
mod line;
mod watch;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::catalog::{Catalog, Listing};
use super::reports::Scraper;
use crate::ledger::CreationId;
use watch::Watch;

const TIDYING_INTERVAL: Duration = Duration::from_secs(1);

/// The owner of the background work. Its tasks hold it weakly, and so end when it is dropped.
///
/// No task keeps a plan that Redis lacks. Every instance runs the same tasks, so any can take over from one
/// that dies, and the ledger makes sure that each thing happens once.
pub struct Upkeep {
    catalog: Arc<Catalog>,
    /// Only of the products that have been in use, or have holds or a line.
    watches: Mutex<HashMap<CreationId, Arc<Watch>>>,
}

impl Upkeep {
    /// `additions` gets each listing that is added to the catalog's copy.
    pub fn start(
        catalog: &Arc<Catalog>,
        scraper: &Arc<Scraper>,
        additions: mpsc::UnboundedReceiver<Weak<Listing>>,
    ) -> Arc<Self> {
        let upkeep = Arc::new(Self { catalog: Arc::clone(catalog), watches: Mutex::default() });
        let (resources, own) = (&catalog.resources, || Arc::downgrade(&upkeep));
        resources.spawn(following::follow_the_catalog(own()));
        resources.spawn(announcements::follow_announcements(own()));
        resources.spawn(tidy(own(), Arc::clone(scraper)));
        if resources.options.does_upkeep {
            resources.spawn(watch_new_lines(own(), additions));
        }
        upkeep
    }

    fn watch_of(&self, listing: &Arc<Listing>) -> Arc<Watch> {
        let mut watches = self.watches.lock();
        let known = watches.get(&listing.blueprint.creation).filter(|watch| watch.is_of(listing)).cloned();
        known.unwrap_or_else(|| {
            let watch = Arc::new(Watch::new(listing));
            watches.insert(listing.blueprint.creation, Arc::clone(&watch));
            watch
        })
    }
}

async fn watch_new_lines(upkeep: Weak<Upkeep>, mut additions: mpsc::UnboundedReceiver<Weak<Listing>>) {
    while let Some(listing) = additions.recv().await {
        if let Some((own, listing)) = upkeep.upgrade().zip(listing.upgrade())
            && listing.rules.get(|rules| rules.line.is_some())
        {
            own.catalog.resources.spawn(line::watch(upkeep.clone(), own.watch_of(&listing)));
        }
    }
}

async fn tidy(upkeep: Weak<Upkeep>, scraper: Arc<Scraper>) {
    while let Some(upkeep) = upkeep.upgrade() {
        let [in_focus, idle] = upkeep.catalog.split_by_focus();
        idle.iter().for_each(|listing| listing.unload_unless_in_use());
        upkeep.watches.lock().retain(|_, watch| watch.listing.strong_count() > 0);
        let listed: HashSet<_> = in_focus.iter().chain(&idle).map(|listing| listing.blueprint.edition()).collect();
        upkeep.catalog.resources.witness.forget_unless(|edition| listed.contains(&edition));
        scraper.fold_samples();
        drop(upkeep);
        sleep(TIDYING_INTERVAL).await;
    }
}
