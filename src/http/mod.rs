//! The HTTP API.

mod auth;
mod export;
mod health;
mod input;
mod jwt;
mod openapi;
mod operations;
mod orders;
mod origins;
mod page;
mod problem;
mod products;
mod purchase;
mod server;
mod user_rate;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use serde::Serialize;

pub use auth::Access;
pub use jwt::JwtVerifier;
pub use origins::Origins;
pub use problem::{Code, Problem};
pub use products::{ProductList, RestockBody, SegmentList};
pub use purchase::PurchaseBody;
pub use server::{Patience, listen, serve};
pub use user_rate::UserRate;

use crate::sale::Sales;

/// What every handler shares.
struct App {
    sales: Arc<Sales>,
    access: Access,
    stopping: AtomicBool,
}

type Shared = State<Arc<App>>;

fn router(app: Arc<App>) -> Router {
    let mut for_buyers = Router::new()
        .route("/purchase", post(purchase::purchase))
        .route("/orders/{order_id}", get(orders::show))
        .route("/orders/{order_id}/cancel", post(orders::cancel))
        .route(
            "/products/{id}",
            put(products::create).get(products::show).patch(products::change).delete(products::delete),
        )
        .route("/products/{id}/users/{user_id}/orders", get(orders::of_user))
        .method_not_allowed_fallback(wrong_method);
    if let Some(cors) = app.access.origins.cors_layer() {
        for_buyers = for_buyers.layer(cors);
    }
    Router::new()
        .route("/orders/{order_id}/confirm", post(orders::confirm))
        .route("/products", get(products::list))
        .route("/products/{id}/restock", post(products::restock))
        .route("/products/{id}/segments", get(products::segments))
        .route("/products/{id}/orders", get(export::orders))
        .route("/products/{id}/events", get(export::events))
        .route("/products/{id}/audit", get(products::audit))
        .route("/healthz", get(health::healthz))
        .route("/readyz", get(health::readyz))
        .route("/metrics", get(health::metrics))
        .route("/openapi.json", get(openapi::serve))
        .merge(page::routes())
        .method_not_allowed_fallback(wrong_method)
        .merge(for_buyers)
        .fallback(|uri: Uri| async move { Problem::new(Code::NotFound, format!("there is no route {}", uri.path())) })
        .with_state(app)
}

async fn wrong_method(method: Method, uri: Uri) -> Problem {
    Problem::new(Code::MethodNotAllowed, format!("{} does not take {method}", uri.path()))
}

fn json(status: StatusCode, body: &impl Serialize) -> Response {
    typed_json(status, "application/json", body)
}

fn typed_json(status: StatusCode, content_type: &'static str, body: &impl Serialize) -> Response {
    let mut line = Vec::with_capacity(384);
    write_json_line(&mut line, body);
    (status, [(header::CONTENT_TYPE, HeaderValue::from_static(content_type))], line).into_response()
}

fn write_json_line(output: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *output, value).expect("the API's types are plain data");
    output.push(b'\n');
}
