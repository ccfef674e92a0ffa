//! The one table from what went wrong to what the caller is told (RFC 9457).

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{IdempotencyKey, Invalid, PoolId, Refusal, VariantId};
use crate::sale::SaleError;

macro_rules! codes {
    ($($code:ident $name:literal $status:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub enum Code {
            $(#[serde(rename = $name)] $code,)*
        }

        impl Code {
            pub fn name(self) -> &'static str {
                match self { $(Self::$code => $name,)* }
            }

            pub fn status(self) -> StatusCode {
                StatusCode::from_u16(match self { $(Self::$code => $status,)* }).expect("a valid status")
            }
        }
    };
}

codes! {
    InvalidRequest "invalid_request" 400,
    Unauthorized "unauthorized" 401,
    Forbidden "forbidden" 403,
    UserBlocked "user_blocked" 403,
    PresaleCodeInvalid "code_invalid" 403,
    ProductNotFound "product_not_found" 404,
    OrderNotFound "order_not_found" 404,
    VariantNotFound "variant_not_found" 404,
    PoolNotFound "pool_not_found" 404,
    SinkNotFound "sink_not_found" 404,
    NotFound "not_found" 404,
    MethodNotAllowed "method_not_allowed" 405,
    SoldOut "sold_out" 409,
    NotEnoughStock "not_enough_stock" 409,
    LimitReached "limit_reached" 409,
    NotOpen "not_open" 409,
    Paused "paused" 409,
    Closed "closed" 409,
    ProductExists "product_exists" 409,
    ProductHasOrders "product_has_orders" 409,
    SinkBehind "sink_behind" 409,
    NotHalted "not_halted" 409,
    SourcesFallShort "sources_fall_short" 409,
    OrderExpired "order_expired" 409,
    OrderCancelled "order_cancelled" 409,
    OrderConfirmed "order_confirmed" 409,
    VersionConflict "version_conflict" 409,
    LineFull "line_full" 409,
    LineDrawn "line_drawn" 409,
    LineClosed "line_closed" 409,
    MustWait "must_wait" 409,
    OrderWaiting "order_waiting" 409,
    OrderMissed "order_missed" 409,
    CursorInvalid "cursor_invalid" 409,
    BodyTooLarge "body_too_large" 413,
    IdempotencyConflict "idempotency_conflict" 422,
    RateLimited "rate_limited" 429,
    Busy "busy" 503,
    Unavailable "unavailable" 503,
    OutcomeUnknown "outcome_unknown" 503,
}

/// In seconds. Longer than the sale's `WRITE_LIFETIME`, so by then a write in doubt has landed or never will.
const RETRY_AFTER: HeaderValue = HeaderValue::from_static("1");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{}: {detail}", code.name())]
pub struct Problem {
    pub title: String,
    pub status: u16,
    pub code: Code,
    /// Names the cause.
    pub detail: String,
    /// Where the code covers several causes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// With `outcome_unknown` for a purchase: the key to retry with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<IdempotencyKey>,
    /// The variant that fell short, is at its limit, is not on sale or is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<VariantId>,
    /// The pool that fell short or is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<PoolId>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    AlreadyEntered,
    EntriesNotOpen,
    EntriesEnded,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        let status = code.status();
        let title = status.canonical_reason().unwrap_or_default().into();
        Self {
            title,
            status: status.as_u16(),
            code,
            detail: detail.into(),
            reason: None,
            idempotency_key: None,
            variant: None,
            pool: None,
        }
    }

    pub fn is_retryable(status: StatusCode) -> bool {
        matches!(status, StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS)
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(Code::InvalidRequest, detail)
    }
}

impl From<SaleError> for Problem {
    fn from(error: SaleError) -> Self {
        let code = match &error {
            SaleError::Refused(refusal) | SaleError::RefusedForVariant(_, refusal) => code_of(*refusal),
            SaleError::RefusedForPool { refusal, .. } => code_of(*refusal),
            SaleError::PoolNotFound(_) => Code::PoolNotFound,
            SaleError::VariantNotFound(_) => Code::VariantNotFound,
            SaleError::Invalid(_) => Code::InvalidRequest,
            SaleError::ProductNotFound(_) => Code::ProductNotFound,
            SaleError::ProductExists(_) => Code::ProductExists,
            SaleError::ProductHasOrders(_) => Code::ProductHasOrders,
            SaleError::SinkBehind(_) => Code::SinkBehind,
            SaleError::NotHalted(_) => Code::NotHalted,
            SaleError::SourcesFallShort(_) => Code::SourcesFallShort,
            SaleError::SinkNotFound => Code::SinkNotFound,
            SaleError::CursorInvalid(_) => Code::CursorInvalid,
            SaleError::Busy(_) => Code::Busy,
            SaleError::Unavailable(_)
            | SaleError::SegmentMissing { .. }
            | SaleError::Forgotten(_)
            | SaleError::Halted(_)
            | SaleError::Unreadable(_)
            | SaleError::Unbalanced { .. } => Code::Unavailable,
            SaleError::OutcomeUnknown(_) => Code::OutcomeUnknown,
        };
        let problem = Self::new(code, error.to_string());
        match error {
            SaleError::RefusedForVariant(variant, _) | SaleError::VariantNotFound(variant) => {
                Self { variant: Some(variant), ..problem }
            }
            SaleError::RefusedForPool { pool, variant, .. } => Self { variant, pool: Some(pool), ..problem },
            SaleError::PoolNotFound(pool) => Self { pool: Some(pool), ..problem },
            SaleError::Refused(refusal) => Self { reason: reason_of(refusal), ..problem },
            _ => problem,
        }
    }
}

impl From<Invalid> for Problem {
    fn from(Invalid(cause): Invalid) -> Self {
        Self::invalid(cause)
    }
}

fn reason_of(refusal: Refusal) -> Option<Reason> {
    match refusal {
        Refusal::TooManyEntries { counting: "waiting", .. } => Some(Reason::AlreadyEntered),
        Refusal::LineNotOpen(_) => Some(Reason::EntriesNotOpen),
        Refusal::LineEnded(_) => Some(Reason::EntriesEnded),
        _ => None,
    }
}

fn code_of(refusal: Refusal) -> Code {
    match refusal {
        Refusal::SoldOut { .. } => Code::SoldOut,
        Refusal::NotEnoughStock { .. } => Code::NotEnoughStock,
        Refusal::LimitReached { .. } | Refusal::TooManyEntries { .. } => Code::LimitReached,
        Refusal::IdempotencyConflict { .. } => Code::IdempotencyConflict,
        Refusal::NotOpen(_) | Refusal::LineNotOpen(_) | Refusal::VariantNotOpen(..) => Code::NotOpen,
        Refusal::Closed(_) | Refusal::LineEnded(_) | Refusal::VariantClosed(..) => Code::Closed,
        Refusal::LineFull => Code::LineFull,
        Refusal::LineDrawn => Code::LineDrawn,
        Refusal::LineClosed => Code::LineClosed,
        Refusal::MustWait { .. } => Code::MustWait,
        Refusal::OrderWaiting => Code::OrderWaiting,
        Refusal::OrderMissed => Code::OrderMissed,
        Refusal::Paused | Refusal::VariantPaused(_) => Code::Paused,
        Refusal::UserBlocked => Code::UserBlocked,
        Refusal::CodeInvalid => Code::PresaleCodeInvalid,
        Refusal::Deleting | Refusal::RedisFull => Code::Unavailable,
        Refusal::OrderNotFound => Code::OrderNotFound,
        Refusal::OrderExpired | Refusal::NotRevivable(_) => Code::OrderExpired,
        Refusal::OrderCancelled | Refusal::NothingToWriteOff => Code::OrderCancelled,
        Refusal::OrderConfirmed(_) => Code::OrderConfirmed,
        Refusal::VersionConflict { .. } => Code::VersionConflict,
        Refusal::VariantNotFound { .. } | Refusal::VariantHidden(_) => Code::VariantNotFound,
        Refusal::AdminOnly(_) => Code::Forbidden,
        Refusal::TooMuchStock
        | Refusal::MetadataTooLarge { .. }
        | Refusal::HoldTooLong
        | Refusal::EntryOfSeveralItems
        | Refusal::EntryTooLarge(_) => Code::InvalidRequest,
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.code.status();
        let mut response = super::typed_json(status, "application/problem+json", &self);
        if Self::is_retryable(status) {
            response.headers_mut().insert(header::RETRY_AFTER, RETRY_AFTER);
        } else if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
