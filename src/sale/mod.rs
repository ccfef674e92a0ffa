//! The sale on Redis. [`Sales`] is all that the layers above see of it.

mod activity;
mod attempt;
mod audit;
mod catalog;
mod change;
mod error;
mod expiry;
mod export;
mod feed;
mod gauges;
mod known_rules;
mod lifecycle;
mod line;
mod listing;
mod product;
mod proofs;
mod purchase;
mod queue;
mod record;
mod resources;
mod restock;
mod scrape;
mod segment;
mod segments;
mod shared_reads;
pub mod sinks;
mod transfer;
mod upkeep;
mod views;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

pub use change::FoundOrder;
pub use error::SaleError;
pub use export::Export;
pub use feed::Cursor;
pub use lifecycle::Deletion;
pub use proofs::PROOF_LIFETIME;
pub use purchase::{PurchaseRequest, Purchased};
pub use resources::{Options, start_redis_threads};
pub use views::{AuditReport, EventPage, EventView, LineView, OrderView, ProductView, SegmentView};

use crate::ledger::{
    Cart, IdempotencyKey, OrderId, ProductId, RuleChange, Scope, Settings, Status, Units, UserId, VariantId, Wish,
};
use crate::lock;
use crate::store::Store;
use crate::telemetry::PurchaseMetrics;
use catalog::{Catalog, Name};
use export::ExportRoom;
use listing::Listing;
use product::Product;
use resources::Resources;
use sinks::{SinkId, SinkView, Sinks};

/// How many products are read at once for the list.
const LIST_WIDTH: usize = 32;
/// An audit keeps about 60 bytes for each order. Further ones wait, for the request timeout at most.
const AUDITS_AT_ONCE: usize = 2;
/// Redis ignores a write that arrives this long after its caller could be told `outcome_unknown`.
/// So a retry after that answer's `Retry-After`, a second, finds the outcome settled.
const WRITE_LIFETIME: Duration = Duration::from_millis(900);

/// How old a product's counts may be.
#[derive(Clone, Copy, Debug)]
pub enum Freshness {
    Now,
    Recent,
}

pub struct Sales {
    resources: Arc<Resources>,
    catalog: Arc<Catalog>,
    /// For purchases that name no known product, so that made-up ids cannot add Prometheus series.
    stray_purchases: PurchaseMetrics,
    last_scrape: scrape::LastScrape,
    exports: ExportRoom,
    audits: Semaphore,
}

impl Sales {
    pub fn open(store: Store, options: Options) -> Arc<Self> {
        let resources = Arc::new(Resources { locks: lock::Client::on(store.clone()), store, options });
        let sales = Arc::new(Self {
            catalog: Catalog::new(&resources),
            resources,
            stray_purchases: PurchaseMetrics::new(""),
            last_scrape: scrape::LastScrape::default(),
            exports: ExportRoom::new(),
            audits: Semaphore::new(AUDITS_AT_ONCE),
        });
        upkeep::start(&sales);
        sales
    }

    /// Takes no more locks, and completes once every lock is released.
    pub async fn close(&self) {
        self.resources.locks.close().await;
    }

    pub fn store(&self) -> &Store {
        &self.resources.store
    }

    pub fn request_timeout(&self) -> Duration {
        self.resources.options.request_timeout
    }

    pub async fn purchase(&self, request: &PurchaseRequest) -> Result<Purchased, SaleError> {
        let deadline = request.arrived + self.request_timeout();
        let buy = |listing: Arc<Listing>| async move {
            if let Some(announced) = listing.announce(request.arrived) {
                Box::pin(by_deadline(deadline, announced.map(Ok))).await?;
            }
            listing.product().purchase(request, deadline).await
        };
        self.with_product(Name::Id(request.product.clone()), deadline, buy).await
    }

    pub async fn order(&self, id: OrderId) -> Result<OrderView, SaleError> {
        let view = |product: Arc<Product>| async move {
            let order = product.find(id).await?.order;
            let ahead = if order.status == Status::Waiting { Some(product.ahead_of(&order).await) } else { None };
            Ok(OrderView { ahead, ..product.order_view(id.segment, order) })
        };
        self.read(Name::Creation(id.creation), view).await
    }

    /// Only for [`Self::change_order`]: what it returns may not be durable yet.
    pub async fn find_order(&self, id: OrderId) -> Result<FoundOrder, SaleError> {
        self.read(Name::Creation(id.creation), |product| async move { product.find_to_change(id).await }).await
    }

    /// A cart by the indexes of the variants of this order's product.
    pub async fn units_for(&self, id: OrderId, cart: &Cart, arrived: Instant) -> Result<Units, SaleError> {
        let deadline = arrived + self.request_timeout();
        let units = |listing: Arc<Listing>| async move { listing.product().units_of(cart, deadline).await };
        self.with_product(Name::Creation(id.creation), deadline, units).await
    }

    /// Confirms, cancels or amends an order, for a request that came at `arrived`.
    pub async fn change_order(
        &self,
        found: &FoundOrder,
        wish: &Wish,
        arrived: Instant,
    ) -> Result<OrderView, SaleError> {
        let deadline = arrived + self.request_timeout();
        let change = |listing: Arc<Listing>| async move {
            by_deadline(deadline, listing.announced().map(Ok)).await?;
            listing.product().change(&self.catalog, found, wish, deadline).await
        };
        self.with_product(Name::Creation(found.id.creation), deadline, change).await
    }

    /// The user's newest orders, newest first.
    pub async fn orders_of(&self, id: &ProductId, user: &UserId) -> Result<Vec<OrderView>, SaleError> {
        let found = self.read(Name::Id(id.clone()), |product| async move {
            let home = product.home_of(user);
            Ok(home
                .orders_of(user.clone())
                .await?
                .into_iter()
                .map(|order| product.order_view(home.index, order))
                .collect())
        });
        found.await
    }

    /// Also tells whether this call created the product.
    pub async fn create(&self, id: &ProductId, settings: &Settings) -> Result<(ProductView, bool), SaleError> {
        let creation = async {
            let is_new = lifecycle::create(&self.catalog, id, settings).await?;
            Ok((self.product(id, Freshness::Now).await.map_err(SaleError::after_a_write)?, is_new))
        };
        self.write(creation).await
    }

    pub async fn change_rules(&self, id: &ProductId, change: &RuleChange) -> Result<ProductView, SaleError> {
        let change = async {
            lifecycle::change_rules(&self.catalog, id, change).await?;
            self.product_even_if_damaged(id).await.map_err(SaleError::after_a_write)
        };
        self.write(change).await
    }

    /// A negative number of units withdraws them.
    pub async fn restock(
        &self,
        id: &ProductId,
        key: &IdempotencyKey,
        variant: Option<&VariantId>,
        units: i64,
    ) -> Result<ProductView, SaleError> {
        let deadline = self.deadline();
        let restock = |listing: Arc<Listing>| async move {
            by_deadline(deadline, listing.announced().map(Ok)).await?;
            listing.product().restock(key, variant, units, deadline).await
        };
        self.with_product(Name::Id(id.clone()), deadline, restock).await?;
        by_deadline(deadline, self.product(id, Freshness::Now)).await.map_err(SaleError::after_a_write)
    }

    pub async fn delete(&self, id: &ProductId, deletion: Deletion) -> Result<(), SaleError> {
        self.write(lifecycle::delete(&self.catalog, id, deletion, self.deadline())).await
    }

    /// For a sink's own use.
    pub fn sinks(&self) -> Sinks {
        Sinks::new(&self.catalog)
    }

    pub async fn known_sinks(&self) -> Result<Vec<SinkView>, SaleError> {
        by_deadline(self.deadline(), self.sinks().known()).await
    }

    pub async fn forget_sink(&self, id: &SinkId) -> Result<(), SaleError> {
        self.write(self.sinks().forget(id)).await
    }

    pub async fn product(&self, id: &ProductId, freshness: Freshness) -> Result<ProductView, SaleError> {
        let not_before = match freshness {
            Freshness::Now => Instant::now(),
            Freshness::Recent => Instant::now() - PROOF_LIFETIME,
        };
        let view = |listing: Arc<Listing>| async move {
            let product = listing.product();
            let proof = product.proofs.since(not_before, Scope::All).await?;
            if proof.sum().held > 0 {
                // So that whoever looks does not wait for a sweep, should these holds not have been announced.
                drop(listing.announce(Instant::now()));
            }
            Ok(product.view(&proof))
        };
        let deadline = self.deadline();
        by_deadline(deadline, self.with_product(Name::Id(id.clone()), deadline, view)).await
    }

    /// The product, less any segments that it has lost. An operator must be able to list and pause a damaged sale.
    async fn product_even_if_damaged(&self, id: &ProductId) -> Result<ProductView, SaleError> {
        match self.product(id, Freshness::Now).await {
            Err(SaleError::SegmentMissing { .. } | SaleError::Unreadable(_)) => {
                self.catalog.fetch_or_recall(id).await?.view_of_readable_segments().await
            }
            view => view,
        }
    }

    /// Up to `limit` products, in the order of their ids. If there are more, also the `after` that gives those.
    pub async fn products(
        &self,
        after: &str,
        limit: usize,
    ) -> Result<(Vec<ProductView>, Option<ProductId>), SaleError> {
        by_deadline(self.deadline(), self.catalog.refresh()).await?;
        let mut listings = self.catalog.listings();
        listings.retain(|listing| &*listing.record.id > after);
        let next = (listings.len() > limit).then(|| listings[limit - 1].record.id.clone());
        listings.truncate(limit);

        let mut views = Vec::with_capacity(listings.len());
        for some in listings.chunks(LIST_WIDTH) {
            let products: Vec<_> = some.iter().map(|listing| listing.product_in_passing()).collect();
            let segments: Vec<_> = products.iter().map(|product| &product.segments).collect();
            for (product, proof) in products.iter().zip(proofs::prove_all(&segments, &Scope::All).await) {
                let view = match proof {
                    Ok(proof) => Ok(product.view(&proof)),
                    Err(_) => self.product_even_if_damaged(&product.record.id).await,
                };
                if !matches!(view, Err(SaleError::ProductNotFound(_))) {
                    views.push(view?);
                }
            }
        }
        Ok((views, next))
    }

    /// Reads only the catalog, so a product whose segments fail is listed too.
    pub async fn product_ids(&self) -> Result<Vec<ProductId>, SaleError> {
        by_deadline(self.deadline(), self.catalog.refresh()).await?;
        Ok(self.catalog.listings().iter().map(|listing| listing.record.id.clone()).collect())
    }

    /// The cursor after which only later events come.
    pub async fn end_of_feed(&self, id: &ProductId) -> Result<Cursor, SaleError> {
        by_deadline(self.deadline(), async { self.catalog.fetch_or_recall(id).await?.end_of_feed().await }).await
    }

    pub async fn segments(&self, id: &ProductId) -> Result<Vec<SegmentView>, SaleError> {
        self.read(Name::Id(id.clone()), |product| async move { product.segment_views().await }).await
    }

    /// How many orders the product has, whatever became of them.
    pub async fn orders_made(&self, id: &ProductId) -> Result<u64, SaleError> {
        let count = |product: Arc<Product>| async move {
            product.segments.summaries().await.into_iter().map(|summary| Ok(summary?.orders)).sum()
        };
        self.read(Name::Id(id.clone()), count).await
    }

    /// Every order made before the call, a page at a time.
    pub async fn export(&self, id: &ProductId, partial: bool) -> Result<Export, SaleError> {
        // A partial export of a deleted product would otherwise skip every segment.
        let begin = async { self.exports.begin(self.catalog.fetch_or_recall(id).await?, partial).await };
        by_deadline(self.deadline(), begin).await
    }

    /// Up to `limit` events after the cursor, and at most a thousand of each segment.
    pub async fn events(&self, id: &ProductId, after: Option<&Cursor>, limit: usize) -> Result<EventPage, SaleError> {
        use SaleError::{CursorInvalid, SegmentMissing, Unreadable};
        let page = async {
            let page = self.catalog.fetch_or_recall(id).await?.events(after, limit).await;
            let is_suspect = matches!(page, Err(CursorInvalid(_) | SegmentMissing { .. } | Unreadable(_)));
            if !is_suspect || planted!("cursor-is-judged-from-memory") {
                return page;
            }
            // A recalled product may be older than the cursor's, and one that is being erased looks damaged.
            let record = self.catalog.durable_record(id).await?.filter(|record| record.is_on_sale());
            let record = record.ok_or_else(|| SaleError::ProductNotFound(id.clone()))?;
            self.catalog.product_of(&record).events(after, limit).await
        };
        by_deadline(self.deadline(), page).await
    }

    pub async fn audit(&self, id: &ProductId) -> Result<AuditReport, SaleError> {
        let product = by_deadline(self.deadline(), self.catalog.fetch_or_recall(id)).await?;
        let no_room = |_| SaleError::Busy("other audits are under way");
        let _place = timeout_at(self.deadline(), self.audits.acquire()).await.map_err(no_room)?;
        let report = audit::audit(&product).await?;
        // A deleted product looks like one that has lost its segments.
        if !report.ok {
            let listing = by_deadline(self.deadline(), self.catalog.fetch(Name::Id(id.clone()))).await?;
            if listing.record.creation != product.record.creation {
                return Err(SaleError::Unavailable("the product was deleted and made again; audit it again".into()));
            }
        }
        Ok(report)
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.request_timeout()
    }

    async fn write<T>(&self, change: impl Future<Output = Result<T, SaleError>>) -> Result<T, SaleError> {
        let late = || Err(SaleError::OutcomeUnknown("Redis did not finish within the request timeout".into()));
        timeout_at(self.deadline(), change).await.unwrap_or_else(|_| late())
    }

    async fn read<T, F>(&self, name: Name, read: impl Fn(Arc<Product>) -> F) -> Result<T, SaleError>
    where
        F: Future<Output = Result<T, SaleError>>,
    {
        let deadline = self.deadline();
        by_deadline(deadline, self.with_product(name, deadline, |listing| read(listing.product()))).await
    }

    /// Acts on the cached product. A missing segment may mean that the product was deleted, and
    /// perhaps made again, so then the catalog is asked.
    async fn with_product<T, F>(
        &self,
        name: Name,
        deadline: Instant,
        act: impl Fn(Arc<Listing>) -> F,
    ) -> Result<T, SaleError>
    where
        F: Future<Output = Result<T, SaleError>>,
    {
        // Boxed, as are other rare steps, since each request allocates and copies its whole future.
        let fetch = || Box::pin(by_deadline(deadline, self.catalog.fetch(name.clone())));
        let mut listing = match self.catalog.cached(&name) {
            Some(listing) => listing,
            None => fetch().await?,
        };
        loop {
            let tried = listing.record.creation;
            let missing = match act(listing).await {
                Err(missing @ SaleError::SegmentMissing { .. }) => missing,
                result => return result,
            };
            listing = fetch().await?;
            if listing.record.creation == tried {
                return Err(missing);
            }
        }
    }
}

/// Gives up at the deadline with `unavailable`, so it is only for steps that change nothing.
async fn by_deadline<T>(deadline: Instant, read: impl Future<Output = Result<T, SaleError>>) -> Result<T, SaleError> {
    let late = || Err(SaleError::Unavailable("Redis did not answer within the request timeout".into()));
    timeout_at(deadline, read).await.unwrap_or_else(|_| late())
}
