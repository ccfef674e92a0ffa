//! The HTTP API.

mod auth;
mod health;
mod input;
mod orders;
mod problem;
mod products;
mod purchase;
mod server;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde::Serialize;

pub use auth::Access;
pub use problem::{Code, Problem};
pub use server::{listen, serve};

use crate::sale::Sales;

/// What every handler shares.
struct App {
    sales: Arc<Sales>,
    access: Access,
    stopping: AtomicBool,
}

type Shared = State<Arc<App>>;

fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/purchase", post(purchase::purchase))
        .route("/orders/{order_id}", get(orders::show))
        .route("/products", get(products::list))
        .route("/products/{id}", get(products::show).put(products::create).delete(products::delete))
        .route("/products/{id}/segments", get(products::segments))
        .route("/products/{id}/orders", get(orders::export))
        .route("/products/{id}/audit", get(products::audit))
        .route("/healthz", get(health::healthz))
        .route("/readyz", get(health::readyz))
        .route("/metrics", get(health::metrics))
        .fallback(|uri: Uri| async move { Problem::new(Code::NotFound, format!("there is no route {}", uri.path())) })
        .method_not_allowed_fallback(|method: Method, uri: Uri| async move {
            Problem::new(Code::MethodNotAllowed, format!("{} does not take {method}", uri.path()))
        })
        .with_state(app)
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
