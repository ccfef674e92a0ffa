//! Reads a request's path, query, headers and body into types that cannot be wrong. Each refusal
//! names the field.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};

use super::{App, Code, Problem};
use crate::ledger::{IdempotencyKey, OrderId, ProductId, UserId};
use crate::sale::SaleError;

static IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

pub const MAX_BODY: usize = 16 * 1024;
/// For a product, which may list 500 variants and 1,000 codes.
pub const MAX_PRODUCT_BODY: usize = 256 * 1024;

/// A JSON body, whatever its `Content-Type`: `curl -d` and oha do not set it.
pub struct Json<T, const LIMIT: usize = MAX_BODY>(pub T);

impl<T: DeserializeOwned, const LIMIT: usize> FromRequest<Arc<App>> for Json<T, LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        parse_json(&read_body(request.into_body(), LIMIT, app).await?).map(Self)
    }
}

/// Like [`Json`], where no body means the defaults.
pub struct OptionalJson<T>(pub T);

impl<T: DeserializeOwned + Default> FromRequest<Arc<App>> for OptionalJson<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        let body = read_body(request.into_body(), MAX_BODY, app).await?;
        if body.trim_ascii().is_empty() { Ok(Self(T::default())) } else { parse_json(&body).map(Self) }
    }
}

/// When a handler began, which its deadline counts from.
pub struct Arrived(pub Instant);

impl<S: Sync> FromRequestParts<S> for Arrived {
    type Rejection = Problem;

    async fn from_request_parts(_: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self(Instant::now()))
    }
}

pub async fn read_body(body: Body, limit: usize, app: &App) -> Result<Bytes, Problem> {
    match timeout(app.sales.request_timeout(), Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            Err(Problem::new(Code::BodyTooLarge, format!("the body is over {limit} bytes")))
        }
        Ok(Err(error)) => Err(Problem::invalid(format!("the body could not be read: {error}"))),
        Err(_) => Err(Problem::invalid("the body did not arrive within the request timeout")),
    }
}

pub fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    // Windows editors begin a saved file with a byte order mark.
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let body = match body.trim_ascii() {
        [b'{', ..] => body,
        // PHP writes an empty object so. Serde takes that for a nested one whose fields all have defaults.
        [b'[', inside @ .., b']'] if inside.trim_ascii().is_empty() => b"{}",
        // Serde would take an array for the fields in their order.
        _ => return Err(Problem::invalid("the body must be a JSON object, in UTF-8")),
    };
    let body =
        str::from_utf8(body).map_err(|error| Problem::invalid(format!("the body is not valid JSON: {error}")))?;
    serde_json::from_str(body).map_err(|error| {
        // Tracking the path is slow, so it is done only to explain a failure.
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(body));
        Problem::invalid(match tracked {
            Err(tracked) if error.is_data() => tracked.to_string(),
            _ => format!("the body is not valid JSON: {error}"),
        })
    })
}

/// The key from the `Idempotency-Key` header or from the body. If both have one, they must agree.
pub fn idempotency_key(
    headers: &HeaderMap,
    mut key: Option<IdempotencyKey>,
) -> Result<Option<IdempotencyKey>, Problem> {
    for value in headers.get_all(&IDEMPOTENCY_KEY) {
        let invalid = |reason: &dyn std::fmt::Display| Problem::invalid(format!("Idempotency-Key: {reason}"));
        let text = str::from_utf8(value.as_bytes()).map_err(|_| invalid(&"must be UTF-8"))?;
        let unquoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text);
        let sent: IdempotencyKey = unquoted.parse().map_err(|reason| invalid(&reason))?;
        if *key.get_or_insert_with(|| sent.clone()) != sent {
            return Err(invalid(&"disagrees with the request's other idempotency_key"));
        }
    }
    Ok(key)
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|rejection| Problem::invalid(rejection.body_text()))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for ProductId {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let text = path_parameter(parts, state, "id").await?;
        text.parse().map_err(|reason| Problem::invalid(format!("the product id {reason}")))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for OrderId {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        path_parameter(parts, state, "order_id").await?.parse().map_err(|_| SaleError::ORDER_NOT_FOUND.into())
    }
}

impl<S: Send + Sync> FromRequestParts<S> for UserId {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let text = path_parameter(parts, state, "user_id").await?;
        text.parse().map_err(|reason| Problem::invalid(format!("user_id {reason}")))
    }
}

async fn path_parameter<S: Send + Sync>(parts: &mut Parts, state: &S, name: &str) -> Result<String, Problem> {
    let all = RawPathParams::from_request_parts(parts, state).await;
    let all = all.map_err(|rejection| Problem::invalid(rejection.body_text()))?;
    Ok(all.iter().find(|(own, _)| *own == name).map_or("", |(_, value)| value).to_owned())
}
