//! The shop's pages. `<seckill-buy>` takes the order in the browser, so the shop only signs buyers in and is paid.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use data_encoding::HEXLOWER;
use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use reqwest::Url;
use serde::Deserialize;
use serde_json::json;

use crate::Shop;
use crate::seckill::Failure;

/// A token can be short-lived, since the button asks for another when it has expired.
const TOKEN_SECONDS: u64 = 5 * 60;

struct Storefront {
    shop: Arc<Shop>,
    product_page: String,
    token_key: EncodingKey,
}

/// What the button adds to its `pay-url`.
#[derive(Deserialize)]
struct Bill {
    order_id: String,
    version: u32,
}

/// `server` is seckill's address as a browser reaches it, and `jwt_secret` is its `--jwt-secret`.
pub fn routes(shop: Arc<Shop>, server: &str, jwt_secret: &str) -> Result<Router> {
    let product_page = include_str!("product.html")
        .replace("{server}", &as_attribute(server.trim_end_matches('/')))
        .replace("{product}", &as_attribute(&shop.product));
    let token_key = EncodingKey::from_secret(jwt_secret.as_bytes()).context("cannot use SHOP_JWT_SECRET")?;
    Ok(Router::new()
        .route("/", get(show_product))
        .route("/sign-in", get(|| async { Html(include_str!("sign-in.html")) }).post(sign_in))
        .route("/token", get(token))
        .route("/pay", get(|| async { Html(include_str!("pay.html")) }).post(pay))
        .with_state(Arc::new(Storefront { shop, product_page, token_key })))
}

async fn show_product(State(storefront): State<Arc<Storefront>>) -> Html<String> {
    Html(storefront.product_page.clone())
}

/// This and `signed_in_user` stand in for your login. They believe any name, so never deploy them.
async fn sign_in(form: String) -> Response {
    let Some(name) = form_field(&form, "name") else { return StatusCode::BAD_REQUEST.into_response() };
    let cookie = format!("shop_user={}; HttpOnly; SameSite=Lax", HEXLOWER.encode(name.as_bytes()));
    ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}

fn signed_in_user(headers: &HeaderMap) -> Option<String> {
    let cookies = headers.get(header::COOKIE)?.to_str().ok()?;
    let hex = cookies.split("; ").find_map(|cookie| cookie.strip_prefix("shop_user="))?;
    String::from_utf8(HEXLOWER.decode(hex.as_bytes()).ok()?).ok()
}

/// The button's `token-url`: the buyer's JWT as text, or 401 if nobody is signed in.
async fn token(State(storefront): State<Arc<Storefront>>, headers: HeaderMap) -> Response {
    let Some(user) = signed_in_user(&headers) else { return StatusCode::UNAUTHORIZED.into_response() };
    let claims = json!({"sub": user, "exp": get_current_timestamp() + TOKEN_SECONDS});
    match jsonwebtoken::encode(&Header::default(), &claims, &storefront.token_key) {
        Ok(token) => ([(header::CACHE_CONTROL, "no-store")], token).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// Stands in for your payment provider, which would take the money here and then call `/payment`.
async fn pay(State(storefront): State<Arc<Storefront>>, Query(bill): Query<Bill>, headers: HeaderMap) -> Response {
    let Some(user) = signed_in_user(&headers) else { return Redirect::to("/sign-in").into_response() };
    let seckill = &storefront.shop.seckill;
    let confirmed = match seckill.order(&bill.order_id).await {
        // The order's id comes from the browser, so the shop must check whose it is.
        Ok(order) if order.user_id != user => return StatusCode::FORBIDDEN.into_response(),
        Ok(order) => seckill.confirm(&order.order_id, bill.version, &format!("pay-{}", order.order_id)).await,
        Err(failure) => Err(failure),
    };
    match confirmed {
        Ok(_) => Redirect::to("/").into_response(),
        Err(Failure::Refused { status, .. }) => (status, "This order can no longer be paid for.").into_response(),
        Err(Failure::Unsettled(_)) => (StatusCode::SERVICE_UNAVAILABLE, "Please try again.").into_response(),
    }
}

/// A form's body is written like a URL's query.
fn form_field(form: &str, name: &str) -> Option<String> {
    let url = Url::parse(&format!("form:?{form}")).ok()?;
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn as_attribute(text: &str) -> String {
    text.replace('&', "&amp;").replace('"', "&quot;")
}
