//! The requests and answers of the peers that sell, which are those of the service.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::num::NonZeroU32;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use siphasher::sip128::{Hasher128, SipHasher13};

#[derive(Deserialize)]
pub struct Purchase {
    pub product_id: String,
    pub user_id: String,
    quantity: Option<NonZeroU32>,
    idempotency_key: Option<String>,
}

/// An order's items never change here and its hold never ends, so `version` and `revive` make no difference.
#[derive(Deserialize)]
pub struct Payment<'a> {
    #[serde(borrow, default)]
    metadata: BTreeMap<&'a str, &'a str>,
}

#[derive(Serialize)]
pub struct Order<'a> {
    order_id: &'a str,
    product_id: &'a str,
    user_id: &'a str,
    quantity: u32,
    status: &'static str,
    segment: u32,
    version: u32,
    created_at: Timestamp,
    updated_at: Timestamp,
    expires_at: (),
    reference: (),
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Refusal<'a> {
    code: &'a str,
}

impl Purchase {
    pub fn quantity(&self) -> u32 {
        self.quantity.map_or(1, NonZeroU32::get)
    }

    /// `hasher` is keyed, so that an order's id cannot be guessed.
    pub fn order_id(&self, mut hasher: SipHasher13) -> String {
        let Some(key) = &self.idempotency_key else { return format!("{:032x}", rand::random::<u128>()) };
        (&self.user_id, key).hash(&mut hasher);
        format!("{:032x}", hasher.finish128().as_u128())
    }

    /// As [`Order::parse`] reads it.
    pub fn as_stored(&self) -> String {
        format!("{} {} {}", self.quantity(), Timestamp::now().as_millisecond(), self.user_id)
    }

    /// `reply` is `created`, `held`, `replayed` and the stored order, or a refusal.
    pub fn answer(&self, id: &str, as_stored: &str, reply: &str) -> Option<Response> {
        let (status, stored) = match (reply, reply.strip_prefix("replayed ")) {
            (_, Some(earlier)) => (StatusCode::OK, earlier),
            ("created" | "held", _) => (StatusCode::CREATED, as_stored),
            ("product_not_found", _) => return Some(refuse(StatusCode::NOT_FOUND, reply)),
            _ => return Some(refuse(StatusCode::CONFLICT, reply)),
        };
        // A held order's id begins with its product's.
        let held_id = (reply == "held").then(|| format!("{}.{id}", self.product_id));
        let order = Order::parse(held_id.as_deref().unwrap_or(id), &self.product_id, stored)?;
        if order.quantity != self.quantity() {
            return Some(refuse(StatusCode::UNPROCESSABLE_ENTITY, "idempotency_conflict"));
        }
        let state = if held_id.is_some() { "held" } else { "confirmed" };
        Some((status, Json(Order { status: state, metadata: None, ..order })).into_response())
    }
}

impl Payment<'_> {
    pub fn as_stored(&self) -> String {
        serde_json::to_string(&self.metadata).expect("text is plain data")
    }

    /// `reply` is `confirmed` and the stored order, or a refusal.
    pub fn answer(order_id: &str, product_id: &str, reply: &str) -> Option<Response> {
        Some(match reply.strip_prefix("confirmed ") {
            Some(stored) => Json(Order::parse(order_id, product_id, stored)?).into_response(),
            None if reply == "order_confirmed" => refuse(StatusCode::CONFLICT, reply),
            None => refuse(StatusCode::NOT_FOUND, reply),
        })
    }
}

impl<'a> Order<'a> {
    /// From `QUANTITY MILLISECONDS USER`, which a tab and the payment may follow.
    fn parse(order_id: &'a str, product_id: &'a str, stored: &'a str) -> Option<Self> {
        let (stored, payment) = stored.split_once('\t').map_or((stored, None), |(order, rest)| (order, Some(rest)));
        let mut fields = stored.splitn(3, ' ');
        let quantity = fields.next()?.parse().ok()?;
        let created_at = Timestamp::from_millisecond(fields.next()?.parse().ok()?).ok()?;
        Some(Self {
            order_id,
            product_id,
            user_id: fields.next()?,
            quantity,
            status: "confirmed",
            segment: 0,
            version: 1,
            created_at,
            updated_at: created_at,
            expires_at: (),
            reference: (),
            metadata: payment.map(serde_json::from_str).transpose().ok()?,
        })
    }
}

pub fn unknown(error: anyhow::Error) -> Response {
    eprintln!("outcome_unknown: {error:#}");
    refuse(StatusCode::SERVICE_UNAVAILABLE, "outcome_unknown")
}

pub fn invalid() -> Response {
    refuse(StatusCode::BAD_REQUEST, "invalid_request")
}

fn refuse(status: StatusCode, code: &str) -> Response {
    (status, Json(Refusal { code })).into_response()
}
