//! Searches, reports and blocks.

use reqwest::Method;
use serde::de::DeserializeOwned;

use super::{Client, ClientError, send};
use crate::http::{BlockBody, BlockList, Blocked, ProductList};
use crate::ledger::{ProductId, UserId};
use crate::sale::{OrderPage, SaleReport};

impl Client {
    /// `filters` are the route's query parameters.
    pub async fn find_orders(&self, filters: &[(String, String)], after: &str) -> Result<OrderPage, ClientError> {
        let filters = filters.iter().map(|(name, value)| (&**name, &**value));
        self.get(&["orders"], &filters.chain([("after", after), ("limit", "1000")]).collect::<Vec<_>>()).await
    }

    pub async fn report(&self, id: &ProductId) -> Result<SaleReport, ClientError> {
        self.get(&["products", id, "report"], &[]).await
    }

    pub async fn closed_products(&self) -> Result<ProductList, ClientError> {
        self.get(&["products"], &[("state", "closed")]).await
    }

    pub async fn block(&self, user: &UserId, body: &BlockBody) -> Result<Blocked, ClientError> {
        Ok(send(self.request(Method::PUT, &["blocked", user]).json(body)).await?.json().await?)
    }

    pub async fn unblock(&self, user: &UserId) -> Result<(), ClientError> {
        send(self.request(Method::DELETE, &["blocked", user])).await.map(drop)
    }

    pub async fn blocked(&self, after: &str) -> Result<BlockList, ClientError> {
        self.get(&["blocked"], &[("after", after), ("limit", "1000")]).await
    }

    async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<T, ClientError> {
        let mut url = self.url(path);
        url.query_pairs_mut().extend_pairs(query);
        Ok(send(self.authorized(Method::GET, url)).await?.json().await?)
    }
}
