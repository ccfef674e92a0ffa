//! The whole life of one tiny sale. Two units and three buyers meet in more ways than two thousand do.

mod aftermath;
mod backups;
mod blocks;
mod call;
mod cast;
mod extras;
mod judge;
mod line;
mod people;
mod setting;
mod shop;
mod story;
mod themes;
mod webhooks;

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use seckill::sandbox::simulation::Instance;
use serde_json::{Value, json};

use crate::dice;
use crate::stage::Stage;
use crate::storm::Fault;
use crate::trace::{demand, note};
use crate::world::{Deployment, EPOCH};
use aftermath::Aftermath;
use call::{Line, Request, Rules, Units, integer, text, time_text, variants_of};
use cast::Cast;
use setting::Setting;
pub use setting::theme_of;
use shop::Shop;
use webhooks::Webhooks;

/// The variant that a product with variants is created without.
const ADDED_LATER: &str = "xl";
const POOL: &str = "hall";

/// What the product is created with.
pub struct Product {
    /// Of the pool, and of each variant that has its own. Also of the variant that may be added later.
    stock: Units,
    /// What each variant takes from the pool.
    uses: Units,
    /// A variant, and when its own sale closes.
    early_close: Option<(String, i64)>,
    segments: u32,
    batch: u32,
    rules: Rules,
}

impl Product {
    fn draw() -> Self {
        let line = dice::chance(0.3).then(|| Line {
            entries_per_user: dice::pick(&[1, 2]),
            per_second: dice::pick(&[None, None, None, Some(2), Some(10)]),
            capacity: dice::pick(&[3, 1_000, 1_000, 1_000]),
        });
        let opens_at = dice::chance(if line.is_some() { 0.6 } else { 0.1 }).then(|| EPOCH + dice::range(100..1_500));
        let closes_at = dice::chance(if line.is_some() { 0.3 } else { 0.1 }).then(|| EPOCH + dice::range(1_500..4_000));
        let sizes: &[&str] = dice::pick(&[&[], &[], &["m", "s"], &["l", "m", "s"]]);
        let stock = match sizes {
            [] => [(String::new(), dice::pick(&[1, 2, 2, 3, 4, 6, 12, 100]))].into(),
            _ => {
                let created = sizes.iter().map(|&size| (size.into(), dice::pick(&[1, 2, 2, 3, 6])));
                created.chain([(ADDED_LATER.into(), 0)]).collect()
            }
        };
        let rules = Rules {
            paused: false,
            paused_variant: None,
            limit: dice::pick(&[None, None, Some(2), Some(3)]).or(line.map(|_| 3)),
            line,
            opens_at,
            closes_at,
            hold_seconds: dice::pick(&[None, Some(1), Some(2)]),
            amendable: dice::chance(0.4),
            variants: sizes.iter().map(|&size| (size.into(), dice::pick(&[None, None, Some(1), Some(2)]))).collect(),
        };
        let (segments, batch) = (dice::pick(&[1, 2, 2, 3]), dice::pick(&[1, 2, 256, 256]));
        Self { stock, uses: Units::new(), early_close: None, segments, batch, rules }
    }

    fn settings(&self) -> Value {
        let Rules { limit, opens_at, closes_at, hold_seconds, amendable, variants, line, .. } = &self.rules;
        let variant = |(id, limit): (&String, _)| {
            let (uses, closes_at) =
                (self.uses.get(id).map(|units| json!({POOL: units})), self.close_of(id).map(time_text));
            json!({"id": id, "stock": self.stock.get(id), "uses": uses, "limit_per_user": limit, "closes_at": closes_at})
        };
        let pools = self.stock.get(POOL).map(|stock| json!([{"id": POOL, "stock": stock}]));
        let variants = (!variants.is_empty()).then(|| variants.iter().map(variant).collect::<Vec<_>>());
        json!({
            "stock": self.stock.get(""), "variants": variants, "pools": pools, "segments": self.segments, "batch": self.batch,
            "hold_seconds": hold_seconds, "limit_per_user": limit, "amendable": amendable, "line": line.map(shop::line_settings),
            "opens_at": opens_at.map(time_text), "closes_at": closes_at.map(time_text),
        })
    }

    fn variants(&self) -> impl Iterator<Item = &String> {
        let all: BTreeSet<_> = self.stock.keys().chain(self.uses.keys()).filter(|id| *id != POOL).collect();
        all.into_iter()
    }

    fn any_variant(&self) -> String {
        any_of(self.variants())
    }

    fn any_stock(&self) -> String {
        any_of(self.stock.keys())
    }

    /// What one unit of a variant takes from a stock.
    fn takes(&self, variant: &str, stock: &str) -> i64 {
        if stock == POOL { self.uses.get(variant).copied().unwrap_or(0) } else { (variant == stock).into() }
    }

    /// What these items take from each stock that they need.
    fn demand(&self, items: &Units) -> Units {
        let from = |stock: &str| items.iter().map(|(variant, units)| units * self.takes(variant, stock)).sum();
        self.stock.keys().map(|stock| (stock.clone(), from(stock))).filter(|(_, units)| *units > 0).collect()
    }

    fn close_of(&self, variant: &str) -> Option<i64> {
        self.early_close.as_ref().filter(|(own, _)| own == variant).map(|(_, time)| *time)
    }

    fn has_variants(&self) -> bool {
        !self.rules.variants.is_empty()
    }

    fn has_line(&self) -> bool {
        self.rules.line.is_some()
    }

    fn has_a_long_line(&self) -> bool {
        self.rules.line.is_some_and(|line| line.capacity > 3)
    }

    fn has_an_open_line(&self) -> bool {
        self.has_a_long_line() && self.rules.opens_at.or(self.rules.closes_at).is_none()
    }

    fn pace(&self) -> Option<i64> {
        self.rules.line?.per_second
    }

    fn units(&self) -> i64 {
        self.stock.values().sum()
    }

    fn any_cart(&self) -> Units {
        (0..if self.has_line() { 1 } else { dice::pick(&[1, 1, 2, 3]) })
            .map(|_| (self.any_variant(), dice::pick(&[1, 1, 1, 1, 2, 2, 3])))
            .collect()
    }
}

fn any_of<'a>(ids: impl Iterator<Item = &'a String>) -> String {
    dice::pick(&ids.filter(|id| *id != ADDED_LATER || dice::chance(0.3)).collect::<Vec<_>>()).clone()
}

pub async fn run(seed: u64) {
    let Setting { deployment, mut product, cast, storm } = Setting::draw(seed);
    let request_timeout = Duration::from_millis(dice::pick(&[600, 2_000, 2_000, 5_000]));
    let launch = move |threads: &_, urls: &[String]| {
        // The rest of a cluster is found through any two of its members.
        let seeds = if deployment == Deployment::Cluster { &urls[..2] } else { urls };
        Instance::start(threads, &seeds.join(","), request_timeout)
    };
    let (stage, (calls, writes_begun)) = (Stage::new(deployment, storm, Box::new(launch)), Default::default());
    // Otherwise the sale begins on a new Redis, and waits for it to be admitted.
    if dice::chance(0.95) {
        stage.world.borrow_mut().open_the_rolls();
    }
    let needs_no_log = [Fault::Blackout, Fault::LateSurvivor, Fault::StalledNewcomer].map(|it| stage.has(it));
    let has_no_log = needs_no_log.contains(&true) || stage.has(Fault::OldSnapshot) && dice::chance(0.5);
    stage.world.borrow_mut().servers.iter_mut().for_each(|server| server.has_no_log = has_no_log);
    let extras = setting::draw_extras(seed);
    extras.add_to(&mut product);
    let shop = Shop {
        stage,
        product,
        cast,
        extras,
        request_timeout,
        calls,
        writes_begun,
        is_being_restored: Default::default(),
    };

    let webhooks = OptionFuture::from(shop.cast.has_webhooks.then(|| Webhooks::operate(&shop)));
    let crowd = join_all((0..shop.cast.shoppers).map(|name| shop.shopper(name)));
    let (cursor, webhooks, ..) = tokio::join!(biased; manage(&shop), webhooks, crowd, shop.stage.storm());
    let aftermath = aftermath::judge(&shop, &cursor).await;
    shop.check_the_last_ruling_is_stored();
    match aftermath {
        Aftermath::Unwitnessed => return,
        Aftermath::Sellable => wind_down(&shop).await,
        Aftermath::Unharmed => {
            wind_down(&shop).await;
            read_what_stands(&shop, &cursor).await;
            OptionFuture::from(webhooks.map(|webhooks| webhooks.check_all_came(&shop))).await;
            let stored_at: Vec<_> =
                (0..shop.product.segments).map(|it| shop.stage.world.borrow().moments_of_events(it)).collect();
            judge::judge(&shop.product, &shop.calls.borrow(), &stored_at, &shop.stage.faults);
        }
    }
    check_nothing_is_left_behind(&shop);
    if !shop.product.has_line() {
        sell_the_rest(&shop).await;
    }
}

/// Returns how far the feed was read.
async fn manage(shop: &Shop) -> String {
    let Cast { has_webhooks, starts_over, changes_rules, restocks, inspects, admin_delay, .. } = shop.cast;
    dice::sleep(admin_delay..admin_delay + dice::pick(&[30, 30, 800])).await;
    shop.call_with_twin(Request::Create, 0.3).await;
    shop.settle(Request::Create).await;
    if has_webhooks {
        webhooks::until_a_sink_is_known(shop).await;
    }
    if starts_over && !shop.stage.has(Fault::Clocks) && !shop.stage.is_calm() {
        shop.start_over().await;
    }
    let rule_maker = OptionFuture::from(changes_rules.then(|| shop.rule_maker()));
    let stock_keeper = OptionFuture::from(restocks.then(|| shop.stock_keeper()));
    let inspector = OptionFuture::from(inspects.then(|| shop.inspector()));
    let bouncer = OptionFuture::from(shop.extras.blocks.then(|| shop.bouncer()));
    let regular = OptionFuture::from(shop.cast.has_a_regular.then(|| shop.regular()));
    tokio::join!(biased; shop.feed_reader(), rule_maker, stock_keeper, inspector, bouncer, regular).0
}

/// Once all is whole again: settles what is in doubt, and lets every hold expire.
async fn wind_down(shop: &Shop) {
    note!("winding down");
    // The variant that was added later may have a limit too.
    let mut rules = shop.product.rules.clone();
    for call in shop.calls.borrow().iter() {
        if let Request::SetRules(later) = &call.request {
            rules.variants.clone_from(&later.variants);
        }
    }
    if shop.cast.lets_the_line_rest {
        line::serve_everyone_after_a_rest(shop, rules.clone().opened()).await;
    }
    shop.settle(Request::SetRules(rules.opened())).await;
    let unsettled: Vec<_> =
        shop.calls.borrow().iter().filter(|call| !call.is_settled()).map(|call| call.request.clone()).collect();
    for restock in unsettled.into_iter().filter(|request| matches!(request, Request::Restock { .. })) {
        shop.settle(restock).await;
    }
    if shop.product.has_line() {
        line::serve_everyone(shop).await;
    }
    dice::sleep(1_000..1_001).await;
    for looks in 1.. {
        let held = integer(&shop.settle(Request::Show).await.body, "held");
        if held == 0 || looks == 12 {
            demand!(held == 0, "every hold expires", "{held} units are still held");
            break;
        }
        dice::sleep(500..501).await;
    }
}

async fn read_what_stands(shop: &Shop, cursor: &str) {
    shop.settle_with(Request::Feed, &format!("?limit=1000&after={cursor}")).await;
    shop.settle(Request::Export).await;
    shop.settle(Request::Show).await;
    shop.settle(Request::Audit).await;
}

/// No caller can see a deleted product's memory, so this looks into the servers.
fn check_nothing_is_left_behind(shop: &Shop) {
    let world = shop.stage.world.borrow();
    let lasting = world.primaries().flat_map(|primary| &primary.items).filter(|(_, item)| item.expires_at.is_none());
    let segments = lasting.filter(|(key, _)| key.ends_with(b":stock")).count();
    // Only the instance that began a creation knows of its segments once Redis has lost its record.
    let is_in_doubt = |it: &call::Call| it.request == Request::Create && !it.succeeded() && it.acts_until.is_some();
    let lacks_its_witness = world.losses.has_forgotten && world.losses.has_lost_a_witness;
    let may_have_strays = lacks_its_witness && shop.calls.borrow().iter().any(is_in_doubt);
    demand!(
        segments == shop.product.segments as usize || may_have_strays,
        "a deleted product is gone",
        "{segments} segments are stored"
    );
}

/// Whatever is said to be left can be bought in one order, wherever the faults stranded it.
async fn sell_the_rest(shop: &Shop) {
    let shown = shop.settle(Request::Show).await.body;
    let on_sale: Vec<&str> =
        variants_of(&shown).into_iter().map(|(id, _)| id).filter(|id| shop.product.close_of(id).is_none()).collect();
    let buy = |key: &str, units| Request::Buy { user: "last".into(), key: key.into(), units, priority: false };
    dice::sleep(250..251).await;
    // Variants that share a pool cannot all be bought out at once.
    for some in on_sale.chunks(if shop.product.uses.is_empty() { on_sale.len() } else { 1 }) {
        let shown = shop.settle(Request::Show).await.body;
        let available =
            variants_of(&shown).into_iter().map(|(id, counts)| (id.to_owned(), integer(counts, "available")));
        let left: Units = available.filter(|(id, units)| *units > 0 && some.contains(&&**id)).collect();
        if !left.is_empty() {
            let last = shop.settle(buy(&format!("last {}", some[0]), left.clone())).await;
            demand!(
                last.succeeded(),
                "every unit can be bought",
                "{left:?} are left, but buying them gets {}",
                last.body
            );
            let order = text(&last.body, "order_id").into();
            shop.settle(Request::Confirm { order, revive: true, force: false, version: None, payment: None }).await;
        }
    }
    let variant = dice::pick(&on_sale);
    let one_more = shop.settle(buy("one more", [(variant.into(), 1)].into())).await;
    demand!(one_more.code() == "sold_out", "no oversell", "none is left, but buying one gets {}", one_more.body);
    let audit = shop.settle(Request::Audit).await.body;
    demand!(audit["ok"] == true, "the audit is clean", "{audit}");
}
