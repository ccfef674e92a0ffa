//! What becomes of an order after its purchase.

use reqwest::Method;
use serde_json::json;

use super::{Client, ClientError, send};
use crate::ledger::OrderId;
use crate::sale::{OrderView, Resolution};

impl Client {
    pub async fn resolve(&self, id: OrderId, resolution: Resolution) -> Result<OrderView, ClientError> {
        let (verb, body) = match resolution {
            Resolution::Confirm { revive } => ("confirm", json!({"revive": revive})),
            Resolution::Cancel { refund } => ("cancel", json!({"refund": refund})),
        };
        Ok(send(self.request(Method::POST, &["orders", &id.to_string(), verb]).json(&body)).await?.json().await?)
    }
}
