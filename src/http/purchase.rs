//! `POST /purchase`

use axum::extract::{Request, State};
use axum::http::StatusCode;
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use uuid::Uuid;

use super::access::Buyer;
use super::trail::Asked;
use super::{App, Code, Problem, Reply, Shared, input, json, to_be_asked_again};
use crate::ledger::{Cart, IdempotencyKey, Item, Pass, PresaleCode, ProductId, Quantity, Reference, UserId, VariantId};
use crate::random;
use crate::sale::{PurchaseRequest, Purchased};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PurchaseBody {
    pub product_id: ProductId,
    /// Required, unless a JWT names the user.
    pub user_id: Option<UserId>,
    /// If the product has variants, this or `items` is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<VariantId>,
    /// 1 if absent.
    pub quantity: Option<Quantity>,
    /// A cart, in place of `variant` and `quantity`. It is sold whole or not at all.
    #[schemars(length(min = 1, max = 50))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Vec<Item>>,
    /// May come as the header `Idempotency-Key` instead.
    pub idempotency_key: Option<IdempotencyKey>,
    /// Comes back with the order.
    pub reference: Option<Reference>,
    /// Puts an entry before all others, or lets a buyer in from `priority_opens_at`. It needs the admin token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<bool>,
    /// One of the product's `priority_codes`, which gives priority too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<PresaleCode>,
    /// Allows variants that are `staff_only`. It needs the admin token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub staff: Option<bool>,
}

#[cfg(feature = "tools")]
impl PurchaseBody {
    /// One unit of a product without variants.
    pub fn new(product_id: ProductId, user_id: Option<UserId>) -> Self {
        let (variant, quantity, items, idempotency_key, reference, priority, code, staff) = Default::default();
        Self { product_id, user_id, variant, quantity, items, idempotency_key, reference, priority, code, staff }
    }
}

pub async fn purchase(State(app): Shared, request: Request) -> Reply {
    let arrived = Instant::now();
    let request = read(&app, request, arrived).await;
    let result = match &request {
        Ok((buyer, request)) => buy(&app, request).await.map(|it| Purchased { order: buyer.view(it.order), ..it }),
        Err(problem) => Err(problem.clone()),
    };
    let outcome = match &result {
        Ok(Purchased { is_replay: false, .. }) => "created",
        Ok(Purchased { is_replay: true, .. }) => "replayed",
        Err(problem) => problem.code.name(),
    };
    app.sales.record_purchase(request.as_ref().ok().map(|(_, request)| &request.product), outcome, arrived.elapsed());
    let Purchased { order, is_replay, retry_after } = result?;
    let status = match (is_replay, order.drawn) {
        (true, _) => StatusCode::OK,
        (false, Some(_)) => StatusCode::ACCEPTED,
        (false, None) => StatusCode::CREATED,
    };
    Ok(to_be_asked_again(retry_after, json(status, &order)))
}

async fn read(app: &App, request: Request, arrived: Instant) -> Result<(Buyer, PurchaseRequest), Problem> {
    let (parts, body) = request.into_parts();
    let buyer = app.buyer(&parts).await?;
    let body: PurchaseBody = input::parse_json(&input::read_body(body, input::MAX_BODY, app).await?)?;
    let (priority, staff) = (body.priority == Some(true), body.staff == Some(true));
    buyer.check_may_send(&[("priority", priority), ("staff", staff)])?;
    if priority || staff {
        Asked::of(&parts).note(&body);
    }
    let key = input::idempotency_key(&parts.headers, body.idempotency_key)?;
    let request = PurchaseRequest {
        product: body.product_id,
        user: buyer.user(body.user_id)?,
        cart: Cart::new(body.variant, body.quantity, body.items)?,
        may_be_a_retry: key.is_some(),
        key: key.unwrap_or_else(random_key),
        reference: body.reference,
        pass: Pass::new(priority, buyer.priority_claim(), body.code),
        is_for_staff: staff,
        arrived,
    };
    Ok((buyer, request))
}

async fn buy(app: &App, request: &PurchaseRequest) -> Result<Purchased, Problem> {
    if let Some(rate) = &app.access.user_rate {
        rate.check(&request.user)?;
    }
    app.sales.purchase(request).await.map_err(|error| {
        let problem = Problem::from(error);
        let idempotency_key = (problem.code == Code::OutcomeUnknown).then(|| request.key.clone());
        Problem { idempotency_key, ..problem }
    })
}

fn random_key() -> IdempotencyKey {
    let mut text = Uuid::encode_buffer();
    Uuid::from_u128(random::draw(RngExt::random))
        .simple()
        .encode_lower(&mut text)
        .parse()
        .expect("hex digits make a key")
}
