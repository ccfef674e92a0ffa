//! Those who use a sale while the faults strike.

use std::time::Duration;

use serde_json::Value;

use super::ADDED_LATER;
use super::call::{Amendment, Request, Rules, Units, integer, text, time};
use super::cast::Deed;
use super::shop::Shop;
use crate::dice;
use crate::trace::{self, MILLISECOND};
use crate::world::EPOCH;

/// They come back often. Others buy once, as most do in a flash sale.
const USERS: [&str; 5] = ["ann", "bob", "cat", "dan", "eve"];

impl Shop {
    /// Buys, retries, amends, pays and cancels. A key is often one that someone else is using too.
    pub async fn shopper(&self, name: usize) {
        tokio::time::sleep(Duration::from_millis(self.cast.crowd_delay)).await;
        for number in 0.. {
            dice::sleep(0..=self.cast.most_pause).await;
            if self.stage.is_calm() {
                return;
            }
            let request = self.next_request(format!("k{name}-{number}"));
            if dice::chance(self.cast.persistence) {
                self.settle(request).await;
            } else {
                self.call_with_twin(request, self.cast.twins).await;
            }
        }
    }

    fn next_request(&self, key: String) -> Request {
        let order = self.recent_order();
        let id = |order: &Value| text(order, "order_id").to_owned();
        let version = order.as_ref().filter(|_| dice::chance(0.3)).map(|order| integer(order, "version"));
        match (dice::pick(&self.cast.deeds), order) {
            (Deed::Amend, Some(order)) => self.amendment(&order, key, version),
            (Deed::Cancel, Some(order)) => {
                let refund = dice::chance(0.9);
                Request::Cancel {
                    order: id(&order),
                    refund,
                    restock: !(refund && self.extras.writes_off && dice::chance(0.3)),
                }
            }
            (Deed::Confirm, Some(order)) => {
                let (revive, force, payment) = (dice::chance(0.5), dice::chance(0.3), dice::chance(0.7).then_some(key));
                Request::Confirm { order: id(&order), revive, force, version, payment }
            }
            (Deed::LookUp, Some(order)) => Request::LookUp { order: id(&order) },
            (Deed::ListOrders, _) => Request::OrdersOf { user: dice::pick(&USERS).into() },
            (Deed::Retry, _) if let Some(earlier) = self.recent_write() => earlier,
            _ => {
                let user =
                    if dice::chance(self.cast.newcomers) { format!("new-{key}") } else { dice::pick(&USERS).into() };
                Request::Buy { user, key, units: self.product.any_cart(), priority: dice::chance(self.cast.priority) }
            }
        }
    }

    fn amendment(&self, order: &Value, note: String, version: Option<i64>) -> Request {
        let by_buyer = dice::chance(0.3);
        let end = time(order, "expires_at").filter(|_| !by_buyer && dice::chance(0.3));
        Request::Amend(Amendment {
            order: text(order, "order_id").into(),
            units: (by_buyer || dice::chance(0.6)).then(|| self.product.any_cart()),
            expires_at: end.map(|end| EPOCH.max(end + dice::range(-1_500..1_000))),
            note: (!by_buyer).then_some(note),
            version,
            refund: !by_buyer && dice::chance(0.7),
            force: !by_buyer && dice::chance(0.3),
            by_buyer,
        })
    }

    /// As its purchase was answered. A recent order is likelier to have its units still.
    fn recent_order(&self) -> Option<Value> {
        let calls = self.calls.borrow();
        let bought = calls.iter().rev().filter(|call| call.succeeded() && matches!(call.request, Request::Buy { .. }));
        let newest = trace::moment().saturating_sub(u64::from(dice::chance(self.cast.dawdling)) * 1_100 * MILLISECOND);
        let bought = bought.filter(|call| call.ended <= newest);
        let recent: Vec<&Value> = bought.map(|call| &call.body).take(dice::pick(&[1, 3, 8])).collect();
        (!recent.is_empty()).then(|| dice::pick(&recent).clone())
    }

    fn recent_write(&self) -> Option<Request> {
        self.writes_begun.borrow().iter().rev().nth(dice::pick(&[0, 0, 1, 2, 5])).cloned()
    }

    /// Each order that the regular gives up moves the regular's next entry into the lane of the friend behind it.
    pub async fn regular(&self) {
        let (units, mut held) = (Units::from([(self.product.any_variant(), 1)]), None);
        let enter = |user: &str, key| Request::Buy { user: user.into(), key, units: units.clone(), priority: false };
        for number in (0..).take_while(|_| !self.stage.is_calm()) {
            let entry = self.settle(enter("regular", format!("again-{number}"))).await;
            let Some(entry) = entry.body["order_id"].as_str() else { return };
            dice::sleep(2..5).await;
            self.settle(enter(&format!("friend-{number}"), format!("behind-{number}"))).await;
            if let Some(order) = held.replace(entry.to_owned()) {
                dice::sleep(400..1_400).await;
                self.settle(Request::Cancel { order, refund: true, restock: true }).await;
            }
            let look_up = Request::LookUp { order: entry.into() };
            while !self.stage.is_calm() && self.settle(look_up.clone()).await.body["status"] == "waiting" {
                dice::sleep(20..50).await;
            }
        }
    }

    /// Deletes the product and creates it again, or is refused.
    pub async fn start_over(&self) {
        // A creation that is still in doubt could rightly land after the deletion.
        let creations = self
            .calls
            .borrow()
            .iter()
            .filter(|call| call.request == Request::Create)
            .filter_map(|call| call.acts_until)
            .max();
        let in_doubt_for = creations.unwrap_or(0).saturating_sub(trace::moment()) / MILLISECOND;
        tokio::time::sleep(Duration::from_millis(in_doubt_for + 1) + dice::ms(0..dice::pick(&[50, 1_000]))).await;
        if self.settle(Request::Delete { force: dice::chance(0.5) }).await.status != 409 {
            dice::sleep(0..dice::pick(&[5, 1_500])).await;
            self.settle(Request::Create).await;
        }
    }

    pub async fn rule_maker(&self) {
        let (mut rules, is_nervous) = (self.product.rules.clone(), dice::chance(0.5));
        loop {
            if is_nervous && !rules.paused {
                self.until_a_write_stalls().await;
            } else {
                dice::sleep(0..dice::pick(&[30, 1_200])).await;
            }
            if self.stage.is_calm() {
                return;
            }
            match dice::range(0..9) {
                _ if rules.paused => rules.paused = false,
                _ if self.extras.pauses_a_variant && self.product.has_variants() && dice::chance(0.5) => {
                    rules.paused_variant = rules.paused_variant.take().xor(Some("m".into()));
                }
                choice if is_nervous || choice < 2 => rules.paused = true,
                2 | 3 => rules.limit = dice::pick(&[rules.line.map(|_| 3), Some(1), Some(2), Some(3)]),
                4 => rules.hold_seconds = dice::pick(&[None, Some(1), Some(2)]),
                5 => rules.amendable = !rules.amendable,
                6 | 7 if !rules.variants.is_empty() => {
                    let variant = if dice::chance(0.5) { ADDED_LATER.into() } else { self.product.any_variant() };
                    rules.variants.insert(variant, dice::pick(&[None, Some(1), Some(2)]));
                }
                _ if rules.line.is_some() => {}
                _ => rules = Rules { opens_at: None, closes_at: None, ..rules },
            }
            self.settle(Request::SetRules(rules.clone())).await;
        }
    }

    /// An admin who acts just then races it, which chance alone seldom brings about.
    async fn until_a_write_stalls(&self) {
        while !self.stage.is_calm() && !self.stage.world.borrow().holds_back_a_large_request() {
            dice::sleep(5..20).await;
        }
    }

    pub async fn stock_keeper(&self) {
        for number in 0.. {
            dice::sleep(0..=3 * self.cast.most_pause).await;
            if self.stage.is_calm() {
                return;
            }
            let (key, units) = (format!("r{number}"), dice::pick(&[-2, -1, 1, 2]));
            self.call_with_twin(Request::Restock { key, variant: self.product.any_stock(), units }, 0.3).await;
        }
    }

    /// With this chance, sends it twice at once, as a caller with a short timeout does.
    pub async fn call_with_twin(&self, request: Request, chance: f64) {
        let twin = async { _ = dice::chance(chance) && self.call(request.clone()).await.succeeded() };
        tokio::join!(biased; self.call(request.clone()), twin);
    }

    /// Follows the feed until the calm, and returns its cursor.
    pub async fn feed_reader(&self) -> String {
        let mut cursor = String::new();
        while !self.stage.is_calm() {
            let page =
                self.call_with(Request::Feed, &format!("?limit={}&after={cursor}", dice::pick(&[1, 3, 100]))).await;
            if page.succeeded() {
                cursor = text(&page.body, "next").to_owned();
            }
            dice::sleep(0..400).await;
        }
        cursor
    }

    pub async fn inspector(&self) {
        while !self.stage.is_calm() {
            dice::sleep(0..=self.cast.most_pause).await;
            use Request::{Audit, Backup, Export, Show};
            self.call(dice::pick(&[Audit, Audit, Show, Show, Export, Backup, Backup])).await;
        }
    }
}
