//! What becomes of an order after its purchase.

use reqwest::Method;
use serde::Serialize;

use super::{Client, ClientError, send};
use crate::http::{AmendBody, CancelBody, ConfirmBody};
use crate::ledger::OrderId;
use crate::sale::OrderView;

impl Client {
    pub async fn order(&self, id: OrderId) -> Result<OrderView, ClientError> {
        Ok(send(self.request(Method::GET, &["orders", &id.to_string()])).await?.json().await?)
    }

    pub async fn confirm(&self, id: OrderId, body: &ConfirmBody) -> Result<OrderView, ClientError> {
        self.change(Method::POST, &["orders", &id.to_string(), "confirm"], body).await
    }

    pub async fn cancel(&self, id: OrderId, body: &CancelBody) -> Result<OrderView, ClientError> {
        self.change(Method::POST, &["orders", &id.to_string(), "cancel"], body).await
    }

    pub async fn amend(&self, id: OrderId, body: &AmendBody) -> Result<OrderView, ClientError> {
        self.change(Method::PATCH, &["orders", &id.to_string()], body).await
    }

    async fn change(&self, method: Method, path: &[&str], body: &impl Serialize) -> Result<OrderView, ClientError> {
        Ok(send(self.request(method, path).json(body)).await?.json().await?)
    }
}
