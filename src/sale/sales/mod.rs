//! The sale's front door.

mod for_staff;

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, Stream};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::backup::{self, Restorer};
use super::blocks::Blocks;
use super::catalog::{Catalog, Listing, Name};
use super::deadline::{by_deadline, write_by_deadline};
use super::error::{AND_HALTED, SaleError};
use super::lifecycle::{self, Deletion};
use super::orders::{self, PurchaseRequest, Purchased, StockName, Target};
use super::product::Product;
use super::recovery::Recovery;
use super::reports::{self, Auditor, Cursor, Export, ExportRoom, ProductFilter, Scraper};
use super::resources::{Options, Resources};
use super::sinks::{SinkId, SinkView, Sinks};
use super::stock::PROOF_LIFETIME;
use super::upkeep::Upkeep;
use super::views::{self, AuditReport, EventPage, OrderView, OwnView, ProductView, RestoreReport, SegmentView, Viewer};
use super::witness::Witness;
use crate::ledger::{
    Cart, Edition, IdempotencyKey, Invalid, Mark, Order, OrderId, ProductId, RuleChange, Scope, Settings, Units,
    UserId, VariantIndex, Wish,
};
use crate::lock;
use crate::store::Store;

/// How old a product's counts may be.
#[derive(Clone, Copy, Debug)]
pub enum Freshness {
    Now,
    /// For buyers, who also see nothing that is for staff.
    Recent,
}

/// Every product on one Redis, as one instance sells them. It is all that the routes and the sinks see of the sale.
///
/// Each method finds the product in the catalog's copy, bounds the work by the request timeout, and hands it to the
/// module that does it. The background work starts with [`Self::open`], and ends when this is dropped.
pub struct Sales {
    resources: Arc<Resources>,
    catalog: Arc<Catalog>,
    upkeep: Arc<Upkeep>,
    scraper: Arc<Scraper>,
    exports: ExportRoom,
    auditor: Auditor,
    restorer: Restorer,
    blocks: Blocks,
    _recovery: Recovery,
}

impl Sales {
    pub fn open(store: Store, options: Options) -> Arc<Self> {
        let (locks, witness) = (lock::Client::on(store.clone()), Witness::new(options.journal_size).into());
        let (recent_orders, blocked) = Default::default();
        let resources = Arc::new(Resources { store, locks, witness, recent_orders, blocked, options });
        let (added, additions) = mpsc::unbounded_channel();
        let catalog = Arc::new(Catalog::new(&resources, added));
        let scraper = Arc::new(Scraper::new(&catalog));
        let upkeep = Upkeep::start(&catalog, &scraper, additions);
        let (exports, auditor, restorer) = (ExportRoom::new(), Auditor::new(), Restorer::new());
        let (blocks, _recovery) = (Blocks::start(&resources), Recovery::start(&catalog, &upkeep));
        Arc::new(Self { resources, catalog, upkeep, scraper, exports, auditor, restorer, blocks, _recovery })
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
            if let Some(announced) = self.upkeep.announce(&listing, request.arrived) {
                Box::pin(by_deadline(deadline, announced.map(Ok))).await?;
            }
            orders::purchase(&listing.product(), request, deadline).await
        };
        self.with_product(Name::Id(request.product.clone()), deadline, buy).await
    }

    /// For an entry that waits, also the seconds until it is worth asking again.
    pub async fn order(&self, id: OrderId) -> Result<(OrderView, Option<u64>), SaleError> {
        let view = |product: Arc<Product>| async move {
            let view = views::view_with_its_place(&product, id.segment, orders::find(&product, id).await?).await;
            let retry_after = views::seconds_until_news(&product, &view);
            Ok((view, retry_after))
        };
        self.read(Name::Creation(id.creation), view).await
    }

    /// Only for [`Self::change_order`]: what it returns may not be durable yet.
    pub async fn find_order(&self, id: OrderId) -> Result<Order, SaleError> {
        self.read(Name::Creation(id.creation), |product| async move { orders::find_to_change(&product, id).await })
            .await
    }

    /// A cart by the indexes of the variants of this order's product.
    pub async fn units_for(
        &self,
        id: OrderId,
        cart: &Cart,
        may_name_hidden: impl Fn(VariantIndex) -> bool + Copy,
        arrived: Instant,
    ) -> Result<Units, SaleError> {
        let deadline = arrived + self.request_timeout();
        let units =
            |listing: Arc<Listing>| async move { listing.product().units_of(cart, may_name_hidden, deadline).await };
        self.with_product(Name::Creation(id.creation), deadline, units).await
    }

    /// Confirms, cancels or amends an order, for a request that came at `arrived`.
    pub async fn change_order(&self, target: &Target, wish: &Wish, arrived: Instant) -> Result<OrderView, SaleError> {
        let deadline = arrived + self.request_timeout();
        let change = |listing: Arc<Listing>| async move {
            if let Some(announced) = self.upkeep.announce(&listing, arrived) {
                Box::pin(by_deadline(deadline, announced.map(Ok))).await?;
            }
            orders::change(&listing.product(), target, wish, deadline).await
        };
        self.with_product(Name::Creation(target.id.creation), deadline, change).await
    }

    /// The user's newest orders, newest first.
    pub async fn orders_of(&self, id: &ProductId, user: &UserId) -> Result<Vec<OrderView>, SaleError> {
        let found = self.read(Name::Id(id.clone()), |product| async move {
            let home = product.segments.home_of(user);
            let orders = home.look_ups.orders_of(user.clone()).await?;
            Ok(orders.into_iter().map(|order| views::order_view(&product, home.stored.index, order)).collect())
        });
        found.await
    }

    /// The product as a buyer sees it, with that buyer's orders.
    pub async fn own_view(&self, id: &ProductId, user: &UserId) -> Result<OwnView, SaleError> {
        let shown = &self.product(id, Freshness::Recent).await?;
        self.read(Name::Id(id.clone()), |product| async move { views::own_view(&product, shown.clone(), user).await })
            .await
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
        stock: &StockName,
        units: i64,
    ) -> Result<ProductView, SaleError> {
        let deadline = self.deadline();
        let restock = |listing: Arc<Listing>| async move {
            by_deadline(deadline, self.upkeep.announced(&listing).map(Ok)).await?;
            orders::restock(&listing.product(), key, stock, units, deadline).await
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
        let (not_before, viewer) = match freshness {
            Freshness::Now => (Instant::now(), Viewer::Admin),
            Freshness::Recent => (Instant::now() - PROOF_LIFETIME, Viewer::Public),
        };
        let view = |listing: Arc<Listing>| async move {
            let product = listing.product();
            let proof = match product.proofs.since(not_before, Scope::All).await {
                Err(error) if error.is_damage() && self.is_still_halted(&listing).await => {
                    return Box::pin(views::view_of_readable_segments(&product, viewer, false)).await;
                }
                proof => proof?,
            };
            if proof.sum().held > 0 {
                // These holds may never have been announced. Whoever looks at them should not wait for a sweep.
                drop(self.upkeep.announce(&listing, Instant::now()));
            }
            Ok(views::product_view(&product, &proof, viewer))
        };
        let deadline = self.deadline();
        by_deadline(deadline, self.with_product(Name::Id(id.clone()), deadline, view)).await
    }

    /// The segments of a product that has been restored look like lost ones.
    async fn is_still_halted(&self, listing: &Arc<Listing>) -> bool {
        let id = || Name::Id(listing.blueprint.id.clone());
        listing.rules.is_halted() && self.catalog.fetch(id()).await.is_ok_and(|found| Arc::ptr_eq(&found, listing))
    }

    async fn product_even_if_damaged(&self, id: &ProductId) -> Result<ProductView, SaleError> {
        reports::view_even_if_damaged(&self.catalog, id, self.product(id, Freshness::Now).await).await
    }

    /// In the order of their ids. If there are more, also the `after` that gives the rest.
    pub async fn products(&self, filter: &ProductFilter) -> Result<(Vec<ProductView>, Option<ProductId>), SaleError> {
        by_deadline(self.deadline(), self.catalog.refresh())
            .await
            .or_else(|error| if filter.partial { Ok(Vec::new()) } else { Err(error) })?;
        reports::list_products(&self.catalog, filter, |id| async move { self.product_even_if_damaged(&id).await }).await
    }

    /// Without the segments that cannot be read just now.
    pub async fn partial_product(&self, id: &ProductId) -> Result<ProductView, SaleError> {
        match self.product(id, Freshness::Now).await {
            Err(error) if !matches!(error, SaleError::ProductNotFound(_)) => {
                let listing = self.catalog.cached(&Name::Id(id.clone())).ok_or(error)?;
                views::view_of_readable_segments(&listing.product(), Viewer::Admin, true).await
            }
            whole => whole,
        }
    }

    /// Reads only the catalog, so a product whose segments fail is listed too.
    pub async fn product_ids(&self) -> Result<Vec<ProductId>, SaleError> {
        by_deadline(self.deadline(), self.catalog.refresh()).await?;
        Ok(self.catalog.listings().iter().map(|listing| listing.blueprint.id.clone()).collect())
    }

    /// The cursor after which only later events come.
    pub async fn end_of_feed(&self, id: &ProductId) -> Result<Cursor, SaleError> {
        by_deadline(self.deadline(), async { reports::end_of_feed(&*self.catalog.fetch_or_recall(id).await?).await })
            .await
    }

    pub async fn segments(&self, id: &ProductId, partial: bool) -> Result<Vec<SegmentView>, SaleError> {
        if partial {
            // A deleted product would look like one whose segments are all missing.
            return views::segment_views(&*self.catalog.fetch_or_recall(id).await?, true).await;
        }
        self.read(Name::Id(id.clone()), |product| async move { views::segment_views(&product, false).await }).await
    }

    /// Every order made before the call, a page at a time.
    pub async fn export(&self, id: &ProductId, partial: bool) -> Result<Export, SaleError> {
        // A partial export of a deleted product would otherwise skip every segment.
        let begin = async { self.exports.begin(self.catalog.fetch_or_recall(id).await?, partial).await };
        by_deadline(self.deadline(), begin).await
    }

    /// Up to `limit` events after the cursor, and at most a thousand of each segment.
    pub async fn events(&self, id: &ProductId, after: Option<&Cursor>, limit: usize) -> Result<EventPage, SaleError> {
        by_deadline(self.deadline(), reports::events(&self.catalog, id, after, limit)).await
    }

    pub async fn audit(&self, id: &ProductId) -> Result<AuditReport, SaleError> {
        self.auditor.audit(&self.catalog, id).await
    }

    /// Its lines, a page at a time.
    pub async fn back_up(&self, id: &ProductId) -> Result<BoxStream<'static, Result<Vec<u8>, SaleError>>, SaleError> {
        by_deadline(self.deadline(), async {
            backup::back_up(&self.exports, self.catalog.fetch_or_recall(id).await?).await
        })
        .await
    }

    /// It has no deadline, since its time grows with its sources.
    pub async fn restore(
        &self,
        id: &ProductId,
        accepts_loss: bool,
        lines: impl Stream<Item = Result<String, Invalid>> + Unpin,
    ) -> Result<RestoreReport, SaleError> {
        let restored = self.restorer.restore(&self.catalog, id, accepts_loss, lines).await?;
        let product = self.product(id, Freshness::Now).await.map_err(SaleError::after_a_write)?;
        // The other instances then become its witnesses.
        self.catalog
            .cached(&Name::Id(id.clone()))
            .inspect(|listing| drop(self.upkeep.announce(listing, Instant::now())));
        Ok(RestoreReport {
            product,
            added: restored.added,
            raised: restored.raised,
            doubted_segments: restored.doubted_segments,
        })
    }

    /// For a witness that outlives the instances. If Redis has less than these marks, the product is healed or halted.
    pub fn recall(&self, edition: Edition, marks: &[Mark]) {
        let listing = self.catalog.cached(&Name::Creation(edition.creation));
        // An earlier era includes none of these marks, since Redis has then lost a whole restore.
        let Some(listing) = listing.filter(|listing| listing.blueprint.era <= edition.era) else { return };
        let seen = self.resources.witness.seen_of(listing.blueprint.edition(), listing.blueprint.segment_count());
        // Reads of a halted product raise no alarm, and its halt must record these marks too.
        if seen.iter().zip(marks).filter(|(seen, mark)| seen.recall(mark)).count() > 0 && listing.rules.is_halted() {
            self.resources.witness.suspect(edition.creation);
        }
    }

    pub fn record_purchase(&self, product: Option<&ProductId>, outcome: &'static str, took: Duration) {
        self.scraper.record_purchase(product, outcome, took);
    }

    pub async fn render_metrics(&self) -> Arc<[u8]> {
        self.scraper.render().await
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.request_timeout()
    }

    async fn write<T>(&self, change: impl Future<Output = Result<T, SaleError>>) -> Result<T, SaleError> {
        write_by_deadline(self.deadline(), change).await
    }

    async fn read<T, F>(&self, name: Name, read: impl Fn(Arc<Product>) -> F) -> Result<T, SaleError>
    where
        F: Future<Output = Result<T, SaleError>>,
    {
        let deadline = self.deadline();
        by_deadline(deadline, self.with_product(name, deadline, |listing| read(listing.product()))).await
    }

    /// Acts on the cached product. A missing segment may mean that the product was deleted, and
    /// perhaps made again, and a halted product may have been restored. So then the catalog is asked.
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
            let (tried, is_halted) = (listing.blueprint.edition(), listing.rules.is_halted());
            let missing = match act(listing).await {
                Err(SaleError::Unreadable(cause)) if is_halted => {
                    return Err(SaleError::Unreadable(format!("{cause}{AND_HALTED}")));
                }
                Err(missing @ (SaleError::SegmentMissing { .. } | SaleError::Halted(_))) => missing,
                result => return result,
            };
            listing = fetch().await?;
            if listing.blueprint.edition() == tried {
                return Err(missing);
            }
        }
    }
}
