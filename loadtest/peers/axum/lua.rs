//! A flash sale with no lock: one Lua script for each request, on one stock key.
//!
//! Usage: `lua-peer PRIMARY_URL REPLICAS`, with the primary that owns the tag `{lua}` and the
//! number of replicas to wait for. `loadtest/bench/peers.py` makes its products.

mod pipelines;
mod server;
mod shapes;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::post;
use siphasher::sip128::SipHasher13;

use pipelines::Pipelines;
use shapes::{Payment, Purchase, invalid, unknown};

struct Shop {
    redis: Pipelines,
    purchase_script: String,
    confirm_script: String,
    hasher: SipHasher13,
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, primary, replicas] = arguments.as_slice() else { bail!("usage: lua-peer PRIMARY_URL REPLICAS") };
    let replicas = replicas.parse().context("REPLICAS must be a number")?;
    let scripts = [include_str!("purchase.lua"), include_str!("confirm.lua")];
    let (redis, [purchase_script, confirm_script]) = Pipelines::open(primary, replicas, scripts).await?;
    // All instances need the same key, since a retry may reach any. A shop would keep that key secret.
    let shop = Shop { redis, purchase_script, confirm_script, hasher: SipHasher13::new_with_key(b"the peers' key 1") };
    let routes = Router::new().route("/purchase", post(purchase)).route("/orders/{id}/confirm", post(confirm));
    Ok(server::serve(routes.with_state(Arc::new(shop))).await?)
}

async fn purchase(State(shop): State<Arc<Shop>>, body: Bytes) -> Response {
    let Ok(purchase) = serde_json::from_slice(&body) else { return invalid() };
    shop.sell(&purchase).await.unwrap_or_else(unknown)
}

async fn confirm(State(shop): State<Arc<Shop>>, Path(order_id): Path<String>, body: Bytes) -> Response {
    let Ok(payment) = serde_json::from_slice(&body) else { return invalid() };
    shop.confirm(&order_id, &payment).await.unwrap_or_else(unknown)
}

fn call(script: &str, product: &str) -> redis::Cmd {
    let mut command = redis::Cmd::with_capacity(12, 416);
    command.arg("EVALSHA").arg(script).arg(5);
    for name in ["stock", "users", "orders", "events", "holds"] {
        command.arg(["peer:{lua}:", product, ":", name].concat());
    }
    command
}

impl Shop {
    async fn sell(&self, purchase: &Purchase) -> Result<Response> {
        let (id, order) = (purchase.order_id(self.hasher), purchase.as_stored());
        let mut command = call(&self.purchase_script, &purchase.product_id);
        command.arg(&id).arg(&purchase.user_id).arg(purchase.quantity()).arg(&order);
        purchase.answer(&id, &order, &self.redis.run(command).await?).context("a stored order is malformed")
    }

    async fn confirm(&self, order_id: &str, payment: &Payment<'_>) -> Result<Response> {
        let (product, id) = order_id.rsplit_once('.').unwrap_or_default();
        let reply = self.redis.run(call(&self.confirm_script, product).arg(id).arg(payment.as_stored()).take()).await?;
        Payment::answer(order_id, product, &reply).context("a stored order is malformed")
    }
}
