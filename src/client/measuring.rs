//! The calls that only the drills and the comparison make.

use reqwest::Method;

use super::{Client, ClientError, send};
use crate::http::{PurchaseBody, SegmentList};
use crate::ledger::ProductId;
use crate::sale::OrderView;

impl Client {
    pub async fn purchase(&self, purchase: &PurchaseBody) -> Result<OrderView, ClientError> {
        Ok(send(self.request(Method::POST, &["purchase"]).json(purchase)).await?.json().await?)
    }

    pub async fn segments(&self, id: &ProductId) -> Result<SegmentList, ClientError> {
        Ok(send(self.request(Method::GET, &["products", id, "segments"])).await?.json().await?)
    }

    pub async fn metrics(&self) -> Result<String, ClientError> {
        Ok(send(self.request(Method::GET, &["metrics"])).await?.text().await?)
    }
}
