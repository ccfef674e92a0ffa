//! A sink that posts the scarce sale's events, and is killed at random moments.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::routing::post;
use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::StdRng;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::Damage;
use super::stage::Stage;
use crate::ledger::{OrderId, ProductId};
use crate::sale::OrderView;
use crate::sandbox::{Process, until};

const SECRET: &str = "whsec_YSBkcmlsbCdzIHNlY3JldCBndWFyZHMgbm90aGluZw==";
const KILLS: u32 = 4;
const SHARE_REFUSED: f64 = 0.05;

#[derive(Default)]
struct Received {
    /// The highest version of each order.
    versions: HashMap<OrderId, u32>,
    /// Events that came before an earlier one of their order had been taken.
    too_early: usize,
}

impl Stage {
    pub async fn kill_webhook_sinks(&mut self, product: &ProductId, rng: &mut StdRng) -> Result<Damage> {
        let (received, listener) = (Arc::<Mutex<Received>>::default(), TcpListener::bind("127.0.0.1:0").await?);
        let (url, shared) = (format!("http://{}/", listener.local_addr()?), Arc::clone(&received));
        let routes = Router::new().route("/", post(async move |body: Bytes| shared.lock().take(&body)));
        let mut endpoint = JoinSet::new();
        endpoint.spawn(axum::serve(listener, routes).into_future());

        let log = tempfile::NamedTempFile::new()?;
        let start_sink = async || {
            let mut command = Process::command(std::env::current_exe()?);
            command.env_clear().env("SECKILL_REDIS", self.redis_urls());
            command.args(["sink", "--webhook", &url, "--webhook-secret", SECRET, "--webhook-from", "start"]);
            let mut sink = Process::spawn(&mut command, log.path())?;
            let posts = || std::future::ready(sink.check_running().map(|()| sink.log().contains("posting events")));
            until("the sink to take over", posts).await.map(|()| sink)
        };
        for _ in 0..KILLS {
            let mut sink = start_sink().await?;
            sleep(Duration::from_millis(rng.random_range(0..1_500))).await;
            sink.kill();
            log.as_file().set_len(0)?;
        }
        let (orders, _sink) = (self.shop.orders(product, false).await?, start_sink().await?);
        let has_come = |order: &OrderView| received.lock().versions.get(&order.order_id) >= Some(&order.version);
        let have_all_come = until("every event", || async { Ok(orders.iter().all(has_come)) }).await.is_ok();
        Ok(Damage { own_check_ok: Some(have_all_come && received.lock().too_early == 0), ..Damage::default() })
    }
}

impl Received {
    fn take(&mut self, body: &[u8]) -> StatusCode {
        #[derive(Deserialize)]
        struct Webhook {
            data: OrderView,
        }
        let Ok(Webhook { data: order }) = serde_json::from_slice(body) else { return StatusCode::BAD_REQUEST };
        if rand::random_bool(SHARE_REFUSED) {
            return StatusCode::INTERNAL_SERVER_ERROR;
        }
        let highest = self.versions.entry(order.order_id).or_default();
        self.too_early += usize::from(order.version > *highest + 1);
        *highest = order.version.max(*highest);
        StatusCode::NO_CONTENT
    }
}
