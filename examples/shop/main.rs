//! A shop's backend in front of seckill: it buys a size at checkout, swaps it, confirms when the
//! payment comes, and follows the feed to learn what to ship.
//!
//! ```sh
//! export SECKILL_SERVER=http://127.0.0.1:8080 SECKILL_ADMIN_TOKEN=…
//! seckill product create sneaker --variant 42=10 --variant 43=10 --limit-per-user 1 --hold 15m
//! SHOP_PRODUCT=sneaker SHOP_PAYMENT_SECRET=s3cret cargo run --example shop
//!
//! curl 127.0.0.1:3000/checkout --json '{"user_id": "ann", "cart_id": "cart-1", "size": "42"}'
//! curl 127.0.0.1:3000/swap --json '{"user_id": "ann", "order_id": "…", "size": "43"}'
//! curl 127.0.0.1:3000/payment -H 'Payment-Secret: s3cret' \
//!   --json '{"order_id": "…", "status": "paid", "version": 2, "payment_id": "pi_1"}'
//! ```
//!
//! With `SHOP_WEBHOOK_SECRET` it leaves the feed alone, and takes the webhooks of
//! `seckill sink --webhook http://127.0.0.1:3000/webhook`.
//!
//! With `SHOP_JWT_SECRET` it also has a page at <http://127.0.0.1:3000>, where a buyer signs in, buys with
//! `<seckill-buy>` and pays. Give seckill that secret as `--jwt-secret`, and `--cors-origin http://127.0.0.1:3000`.

mod feed;
mod seckill;
mod storefront;
mod webhook;

use std::env;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use seckill::{Failure, Seckill};

struct Shop {
    seckill: Seckill,
    product: String,
    payment_secret: String,
}

#[derive(Deserialize)]
struct Checkout {
    /// Your shop takes this from the buyer's login, never from the request's body.
    user_id: String,
    cart_id: String,
    /// Absent for a product without variants.
    size: Option<String>,
}

#[derive(Deserialize)]
struct Swap {
    /// From the buyer's login, as at checkout.
    user_id: String,
    order_id: String,
    size: String,
}

/// What the payment provider tells.
#[derive(Deserialize)]
struct Payment {
    order_id: String,
    #[serde(flatten)]
    status: PaymentStatus,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
enum PaymentStatus {
    /// `version` is the order's from when the buyer was sent to pay.
    Paid {
        version: u32,
        payment_id: String,
    },
    Pending {
        until: String,
    },
    Abandoned,
    Refunded {
        payment_id: String,
    },
}

type Answer = (StatusCode, Json<Value>);

#[tokio::main]
async fn main() -> Result<()> {
    let required = |name| env::var(name).ok().filter(|value| !value.is_empty()).context(format!("set {name}"));
    let shop = Arc::new(Shop {
        seckill: Seckill::new(&required("SECKILL_SERVER")?, required("SECKILL_ADMIN_TOKEN")?)?,
        product: required("SHOP_PRODUCT")?,
        payment_secret: required("SHOP_PAYMENT_SECRET")?,
    });
    let cursor_file = env::var_os("SHOP_CURSOR_FILE").map_or(env::temp_dir().join("shop.cursor"), Into::into);
    let listener = TcpListener::bind(env::var("SHOP_LISTEN").unwrap_or("127.0.0.1:3000".into())).await?;
    println!("Listening on http://{}", listener.local_addr()?);

    let mut routes: Router = Router::new()
        .route("/checkout", post(checkout))
        .route("/swap", post(swap))
        .route("/payment", post(payment))
        .with_state(Arc::clone(&shop));
    if let Ok(secret) = required("SHOP_JWT_SECRET") {
        routes = routes.merge(storefront::routes(Arc::clone(&shop), &required("SECKILL_SERVER")?, &secret)?);
    }
    if let Ok(secret) = required("SHOP_WEBHOOK_SECRET") {
        let receiver = webhook::Receiver::new(&secret).context("cannot use SHOP_WEBHOOK_SECRET")?;
        let routes = routes.route("/webhook", post(async move |headers, body| receiver.receive(&headers, &body)));
        return Ok(axum::serve(listener, routes).await?);
    }
    tokio::select! {
        served = axum::serve(listener, routes) => Ok(served?),
        followed = feed::follow(&shop.seckill, &shop.product, &cursor_file) => followed,
    }
}

/// The cart's id is the idempotency key, so a double click or a retry makes one order.
async fn checkout(State(shop): State<Arc<Shop>>, Json(cart): Json<Checkout>) -> Answer {
    match shop.seckill.buy(&shop.product, &cart.user_id, &cart.cart_id, cart.size.as_deref()).await {
        // If its status is `held`, hand its id and version to the payment provider, which brings them back to `payment`.
        // If it is `waiting`, the product has a line, and the feed tells when its turn has come.
        // A retry can also find it confirmed, expired, cancelled or missed.
        Ok(order) => (StatusCode::OK, Json(json!(order))),
        Err(failure) => failed(failure),
    }
}

/// The buyer keeps the old size unless they get the new one.
async fn swap(State(shop): State<Arc<Shop>>, Json(swap): Json<Swap>) -> Answer {
    let swapped = match shop.seckill.order(&swap.order_id).await {
        // The shop calls as an admin, so it must check for itself whose order this is, and that it is unpaid.
        Ok(order) if order.user_id == swap.user_id && order.status == "held" => {
            shop.seckill.swap(&order, &swap.size).await
        }
        Ok(_) => return (StatusCode::FORBIDDEN, Json(json!({"code": "forbidden"}))),
        Err(failure) => Err(failure),
    };
    swapped.map_or_else(failed, |order| (StatusCode::OK, Json(json!(order))))
}

/// The payment provider repeats this call until it gets a 200, and each call below is safe to repeat.
async fn payment(State(shop): State<Arc<Shop>>, headers: HeaderMap, Json(payment): Json<Payment>) -> Answer {
    // Check your provider's signature here.
    let secret = headers.get("payment-secret").map(|secret| secret.as_bytes()).unwrap_or_default();
    if !bool::from(secret.ct_eq(shop.payment_secret.as_bytes())) {
        return (StatusCode::UNAUTHORIZED, Json(json!({"code": "unauthorized"})));
    }
    let (seckill, order_id) = (&shop.seckill, &payment.order_id);
    let called = match &payment.status {
        PaymentStatus::Paid { version, payment_id } => seckill.confirm(order_id, *version, payment_id).await,
        PaymentStatus::Pending { until } => seckill.extend_hold(order_id, until).await,
        PaymentStatus::Abandoned => seckill.cancel(order_id).await,
        PaymentStatus::Refunded { payment_id } => match seckill.order(order_id).await {
            // Giving back a second payment must leave the order to the first.
            Ok(order) if order.metadata.get("payment") == Some(payment_id) => seckill.refund(order_id).await,
            other => other,
        },
    };
    match called {
        Ok(_) => (StatusCode::OK, Json(json!({"payment": "keep"}))),
        // The money came too late, twice, or for other items than the order now has.
        Err(Failure::Refused { status: StatusCode::CONFLICT, .. }) => {
            let is_paid = matches!(payment.status, PaymentStatus::Paid { .. });
            (StatusCode::OK, Json(json!({"payment": if is_paid { "refund" } else { "keep" }})))
        }
        Err(failure) => failed(failure),
    }
}

fn failed(failure: Failure) -> Answer {
    match failure {
        // Such as `sold_out` or `limit_reached`.
        Failure::Refused { status, code, .. } => (status, Json(json!({"code": code}))),
        // Never "sold out": the order may exist, and the same call again will find it.
        Failure::Unsettled(cause) => {
            eprintln!("seckill gave no final answer: {cause}");
            (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"code": "try_again"})))
        }
    }
}
