//! What support and merchandisers ask of the sale: searches, reports and blocks.

use super::Sales;
use crate::ledger::{OrderId, ProductId, UserId};
use crate::sale::blocks::{self, BlockView};
use crate::sale::catalog::Name;
use crate::sale::deadline::by_deadline;
use crate::sale::error::SaleError;
use crate::sale::reports::{self, History, OrderFilter, OrderPage, SaleReport, SearchCursor};

impl Sales {
    pub async fn find_orders(
        &self,
        filter: &OrderFilter,
        after: Option<SearchCursor>,
        limit: usize,
    ) -> Result<OrderPage, SaleError> {
        by_deadline(self.deadline(), reports::find_orders(&self.catalog, filter, after, limit)).await
    }

    pub async fn history(&self, id: OrderId, after: u64) -> Result<History, SaleError> {
        self.read(Name::Creation(id.creation), |product| async move { reports::history(&product, id, after).await })
            .await
    }

    /// It has no deadline, since its time grows with the orders.
    pub async fn report(&self, id: &ProductId) -> Result<SaleReport, SaleError> {
        let product = by_deadline(self.deadline(), self.catalog.fetch_or_recall(id)).await?;
        let _place = self.auditor.take_a_place(self.deadline()).await?;
        reports::report(&product).await
    }

    /// Also returns the orders that it cancelled. Cancelling outlasts the request timeout, since it first waits that long.
    pub async fn block(
        &self,
        user: &UserId,
        reason: Option<String>,
        cancels: bool,
    ) -> Result<(BlockView, Vec<OrderId>), SaleError> {
        let block = self.write(self.blocks.block(user, reason)).await?;
        if !cancels {
            return Ok((block, Vec::new()));
        }
        // In a task of its own, so that an admin who hangs up does not leave it half done.
        let (catalog, upkeep, user) = (self.catalog.clone(), self.upkeep.clone(), user.clone());
        let cancelling =
            self.store().threads().run(async move { blocks::cancel_orders_of(&catalog, &upkeep, &user).await });
        Ok((block, cancelling.await?.map_err(SaleError::after_a_write)?))
    }

    pub async fn unblock(&self, user: &UserId) -> Result<(), SaleError> {
        self.write(self.blocks.unblock(user)).await
    }

    /// Up to `limit`, in the order of their ids, and whether there are more.
    pub async fn blocked(&self, after: &str, limit: usize) -> Result<(Vec<BlockView>, bool), SaleError> {
        by_deadline(self.deadline(), self.blocks.list(after, limit)).await
    }
}
