//! The most that this HTTP stack can answer: it reads a purchase, and does nothing with it.

mod server;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;

/// As long as a real one.
const ORDER: &str = concat!(
    r#"{"order_id":"00000000000000000000000000000000","product_id":"sale-00000000","user_id":"buyer-100000","#,
    r#""quantity":1,"status":"confirmed","segment":0,"version":1,"created_at":"2027-11-10T16:00:00.012Z","#,
    r#""updated_at":"2027-11-10T16:00:00.012Z","expires_at":null,"reference":null}"#,
);

#[tokio::main]
async fn main() -> std::io::Result<()> {
    server::serve(Router::new().route("/purchase", post(purchase))).await
}

async fn purchase(_body: Bytes) -> impl IntoResponse {
    (StatusCode::CREATED, [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], ORDER)
}
