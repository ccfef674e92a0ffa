//! A webhook whose URL is mistyped and corrected, with a sink on every machine. It must get every event that a
//! caller saw, also those of a product that was deleted.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::call::{Request, integer, text};
use super::shop::Shop;
use crate::dice;
use crate::trace::{demand, note};

/// A refused webhook is tried again within a minute.
const SECONDS_TO_DELIVER: u32 = 90;

#[derive(Default)]
pub struct Webhooks {
    /// The highest version that was taken of each order.
    taken: Arc<Mutex<BTreeMap<String, i64>>>,
    url: u32,
    /// The share of attempts that the URL refuses.
    share_refused: Arc<Mutex<f64>>,
    /// Once a product is deleted, the sink is the only witness of its undelivered events, and a new URL ends the sink.
    keeps_its_url: bool,
    /// By machine.
    sinks: BTreeMap<usize, JoinHandle<()>>,
}

impl Webhooks {
    /// Keeps the sinks running until the calm, and leaves them with a URL that works.
    pub async fn operate(shop: &Shop) -> Self {
        let keeps_its_url = shop.cast.starts_over && shop.stage.faults.iter().any(|fault| fault.forgets());
        let (mut webhooks, restlessness) = (Self { keeps_its_url, ..Self::default() }, dice::pick(&[0.0, 0.05, 0.2]));
        if shop.cast.stops_its_sinks {
            webhooks.change_url(0.0);
            webhooks.start_sinks(shop);
            sleep(Duration::from_millis(shop.cast.crowd_delay)).await;
            std::mem::take(&mut webhooks.sinks).values().for_each(JoinHandle::abort);
            return webhooks;
        }
        while !shop.stage.is_calm() {
            if webhooks.url == 0 || dice::chance(restlessness) {
                webhooks.change_url(dice::pick(&[0.0, 0.3, 1.0, 1.0]));
            }
            webhooks.start_sinks(shop);
            dice::sleep(50..400).await;
        }
        if *webhooks.share_refused.lock() > 0.0 {
            webhooks.change_url(0.0);
        }
        webhooks
    }

    fn change_url(&mut self, share_refused: f64) {
        if self.url == 0 || !self.keeps_its_url {
            std::mem::take(&mut self.sinks).values().for_each(JoinHandle::abort);
            (self.url, self.share_refused) = (self.url + 1, Arc::default());
        }
        *self.share_refused.lock() = share_refused;
        note!("the webhook goes to URL {}, which refuses {share_refused} of all attempts", self.url);
    }

    fn start_sinks(&mut self, shop: &Shop) {
        for (machine, instance) in shop.stage.all_processes() {
            let (taken, url, share_refused) = (Arc::clone(&self.taken), self.url, Arc::clone(&self.share_refused));
            let is_being_restored = Arc::clone(&shop.is_being_restored);
            let receive = move |body: &str| {
                let is_taken = !dice::chance(*share_refused.lock());
                let order = serde_json::from_str::<Value>(body).expect("JSON")["data"].take();
                let (id, version) = (text(&order, "order_id"), integer(&order, "version"));
                note!("URL {url} {} version {version} of {id}", if is_taken { "takes" } else { "refuses" });
                if is_taken {
                    let mut taken = taken.lock();
                    let last = taken.entry(id.into()).or_default();
                    let is_next = version <= *last + 1 || is_being_restored.load(Relaxed);
                    demand!(is_next, "each order's webhooks come in order", "after {last} came {order}");
                    *last = version.max(*last);
                }
                (dice::ms(0..dice::pick(&[5, 300])), is_taken)
            };
            self.sinks
                .entry(machine.id)
                .or_insert_with(|| instance.post_webhooks(&format!("http://shop/{url}"), receive));
        }
    }

    pub async fn check_all_came(mut self, shop: &Shop) {
        self.start_sinks(shop);
        let first_missing = || {
            let (calls, taken) = (shop.calls.borrow(), self.taken.lock());
            let has_come = |order: &Value| taken.get(text(order, "order_id")) >= Some(&integer(order, "version"));
            // A missed entry is seen before its event is written, and a deletion may come between.
            let mut seen = calls.iter().flat_map(|call| call.orders()).filter(|order| order["status"] != "missed");
            seen.find(|order| !has_come(order)).cloned()
        };
        for seconds in 1.. {
            let Some(order) = first_missing() else { break };
            if seconds == SECONDS_TO_DELIVER {
                return demand!(false, "no webhook is lost", "none came for {order}");
            }
            dice::sleep(1_000..1_001).await;
        }
        self.sinks.values().for_each(JoinHandle::abort);
    }
}

/// A deletion waits only for the sinks that have been seen.
pub async fn until_a_sink_is_known(shop: &Shop) {
    while !shop.stage.is_calm() && shop.call(Request::Sinks).await.body["sinks"][0].is_null() {
        dice::sleep(20..100).await;
    }
}
