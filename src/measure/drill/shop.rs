//! The two instances, behind a client that retries as a shop's backend should.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::RwLock;
use tokio::time::{sleep, timeout};

use super::verdict::{Basket, Visit, by_stock, stock_of};
use crate::client::{Client, ClientError};
use crate::http::{Code, Problem, PurchaseBody};
use crate::ledger::{Item, ProductId, Quantity, Settings};
use crate::sale::{OrderView, SegmentView};

/// A request that is unanswered for this long fails the drill.
const PATIENCE: Duration = Duration::from_secs(45);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// Only after this does a refusal settle an unknown outcome.
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Shop {
    clients: Arc<RwLock<[Client; 2]>>,
    requests: Arc<AtomicUsize>,
    pause_after_unknown: Duration,
}

impl Shop {
    pub fn new(clients: [Client; 2]) -> Self {
        Self { clients: Arc::new(clients.into()), requests: Arc::default(), pause_after_unknown: RETRY_AFTER }
    }

    /// For buyers who are never refused, and so need not wait before a retry.
    pub fn with_quick_retries(&self) -> Self {
        Self { pause_after_unknown: RETRY_PAUSE, ..self.clone() }
    }

    pub fn replace(&self, index: usize, client: Client) {
        self.clients.write()[index] = client;
    }

    /// Repeats a request on one instance and then the other, until it gets an answer that is final.
    pub async fn retry<T, F>(&self, request: impl Fn(Client) -> F) -> Result<Result<T, Problem>>
    where
        F: Future<Output = Result<T, ClientError>>,
    {
        let mut last_failure = String::from("no answer");
        let attempts = async {
            let mut index = self.requests.fetch_add(1, Ordering::Relaxed);
            loop {
                index += 1;
                let client = self.clients.read()[index % 2].clone();
                let (pause, failure) = match request(client).await {
                    Ok(answer) => return Ok(answer),
                    Err(ClientError::Refused(problem)) => match problem.code {
                        Code::OutcomeUnknown => (self.pause_after_unknown, problem.to_string()),
                        // A restore leaves its product paused.
                        Code::Busy | Code::Unavailable | Code::Paused => (RETRY_PAUSE, problem.to_string()),
                        _ => return Err(problem),
                    },
                    Err(no_answer) => (RETRY_PAUSE, no_answer.to_string()),
                };
                last_failure = failure;
                sleep(pause).await;
            }
        };
        let answer = timeout(PATIENCE, attempts).await;
        answer.with_context(|| format!("the sale did not recover in {PATIENCE:?}: {last_failure}"))
    }

    /// Creates the product, and makes sure that both instances know it.
    pub async fn create(&self, id: &ProductId, settings: &Settings) -> Result<Vec<SegmentView>> {
        self.retry(|client| async move { client.create(id, settings).await }).await??;
        Ok(self.retry(|client| async move { client.segments(id).await }).await??.segments)
    }

    /// The purchase's name is its key and its reference, which shows up an order made twice.
    /// An empty basket buys one unit of a product without variants.
    pub async fn buy(&self, product: &ProductId, user: &str, basket: &Basket, name: &str) -> Result<Visit> {
        let body = &PurchaseBody {
            items: items_of(basket)?,
            idempotency_key: Some(name.parse()?),
            reference: Some(name.parse()?),
            ..PurchaseBody::new(product.clone(), Some(user.parse()?))
        };
        let mut visit = Visit::named(name);
        self.ask(&mut visit, basket, |client| async move { client.purchase(body).await }).await??;
        Ok(visit)
    }

    /// Notes the answer to a request that leaves the buyer with `basket`. The inner error is a refusal
    /// that is not for stock.
    pub async fn ask<F: Future<Output = Result<OrderView, ClientError>>>(
        &self,
        visit: &mut Visit,
        basket: &Basket,
        request: impl Fn(Client) -> F,
    ) -> Result<Result<(), Problem>> {
        let sent = Instant::now();
        match self.retry(request).await? {
            Ok(order) => visit.was_told(sent..Instant::now(), order),
            Err(Problem { code: code @ (Code::SoldOut | Code::NotEnoughStock), variant, .. }) => {
                let variant = variant.as_deref().unwrap_or("");
                let demand = by_stock(basket.iter().map(|(variant, units)| (variant, *units)));
                let wanted = demand.get(stock_of(variant)).copied().filter(|_| code == Code::NotEnoughStock);
                visit.was_refused(sent..Instant::now(), variant, wanted.unwrap_or(1));
            }
            Err(problem) => return Ok(Err(problem)),
        }
        Ok(Ok(()))
    }

    /// With `partial`, the orders that a damaged product still has.
    pub async fn orders(&self, id: &ProductId, partial: bool) -> Result<Vec<OrderView>> {
        let export =
            |client: Client| async move { Ok(client.export(id, "jsonl", false, partial).await?.text().await?) };
        Ok(self.retry(export).await??.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
    }

    pub async fn audit(&self, id: &ProductId) -> Result<bool> {
        let audit = self.retry(|client| async move { client.audit(id).await }).await??;
        audit
            .violations
            .iter()
            .for_each(|violation| tracing::warn!("segment {}: {}", violation.segment, violation.detail));
        Ok(audit.ok)
    }
}

pub fn items_of(basket: &Basket) -> Result<Option<Vec<Item>>> {
    let item =
        |(variant, units): (&String, &u64)| Ok(Item { variant: variant.parse()?, quantity: Quantity::new(*units) });
    (!basket.is_empty()).then(|| basket.iter().map(item).collect()).transpose()
}
