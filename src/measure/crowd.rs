//! A crowd slow enough to watch. It buys a product out, and then makes it anew.

use std::f64::consts::PI;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::client::{Client, ClientError};
use crate::http::{Code, PurchaseBody};
use crate::ledger::{ProductId, SegmentCount, Settings, Stock};

pub const PRODUCT: &str = "crowd";
const STOCK: u64 = 3_000;
const SEGMENTS: u64 = 12;

/// Buyers a second, between the waves and on their crests. The stock lasts about half a minute.
const LULL: f64 = 30.0;
const CREST: f64 = 180.0;
const WAVE: Duration = Duration::from_secs(11);
const TICK: Duration = Duration::from_millis(50);
/// Buyers stay away while this many await an answer.
const MAX_WAITING: usize = 512;
/// How long "sold out" stays on show.
const INTERVAL: Duration = Duration::from_secs(6);

pub fn settings() -> Settings {
    Settings { segments: SegmentCount::new(SEGMENTS), ..Settings::with_stock(Stock::clamped(STOCK)) }
}

/// Runs until it is dropped. It outlasts failures, since breaking Redis is part of the show.
pub async fn keep_coming(admin: Client, product: ProductId) {
    loop {
        buy_out(&admin, &product).await;
        sleep(INTERVAL).await;
        if let Err(error) = start_over(&admin, &product, &settings()).await {
            tracing::warn!("the crowd's product could not be made anew: {error}");
        }
    }
}

async fn buy_out(admin: &Client, product: &ProductId) {
    let (opened, mut waiting, mut buyers) = (Instant::now(), JoinSet::new(), 0u64);
    loop {
        sleep(TICK).await;
        let swell = (PI * opened.elapsed().div_duration_f64(WAVE)).sin().powi(2);
        let expected = (LULL + (CREST - LULL) * swell) * TICK.as_secs_f64();
        let arrivals = (expected + rand::random::<f64>()) as usize;
        for _ in 0..arrivals.min(MAX_WAITING - waiting.len()) {
            buyers += 1;
            let (admin, purchase) = (admin.clone(), one_unit(product, buyers));
            waiting.spawn(async move { admin.purchase(&purchase).await });
        }
        while let Some(answer) = waiting.try_join_next() {
            if let Ok(Err(ClientError::Refused(problem))) = answer
                && matches!(problem.code, Code::SoldOut | Code::ProductNotFound)
            {
                return;
            }
        }
    }
}

pub fn one_unit(product: &ProductId, buyer: u64) -> PurchaseBody {
    let user_id = Some(format!("buyer-{buyer}").parse().expect("short text makes a user id"));
    PurchaseBody::new(product.clone(), user_id)
}

pub async fn start_over(admin: &Client, product: &ProductId, settings: &Settings) -> Result<(), ClientError> {
    match admin.delete(product, crate::sale::Deletion::FORCED).await {
        Err(ClientError::Refused(problem)) if problem.code == Code::ProductNotFound => {}
        deleted => deleted?,
    }
    admin.create(product, settings).await.map(drop)
}
