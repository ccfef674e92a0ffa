//! Shoppers on scarce stock. They come in waves, buy carts, swap sizes and give their units back, so
//! that each size sells out, refills and moves between segments all through a fault.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::shop::{Shop, items_of};
use super::verdict::{Basket, POOL, Visit, stock_of};
use crate::client::Client;
use crate::http::{AmendBody, CancelBody, ConfirmBody};
use crate::ledger::{HoldSeconds, PoolSettings, ProductId, SegmentCount, Settings, Stock, VariantSettings, Whole};
use crate::sale::{PROOF_LIFETIME, SegmentView};

const SIZES: [&str; 3] = ["s", "m", "l"];
/// Of the small size, and of the pool that the other two share.
pub const STOCK: u64 = 9;
const SEGMENTS: u64 = 6;
/// A rush and a lull alternate, each this long. A lull outlasts a proof, so a stale one would show.
const WAVE: Duration = Duration::from_millis(800);
const RUSH_GAP: Duration = Duration::from_millis(8);
const LULL_GAP: Duration = Duration::from_millis(60);
/// Shoppers stuck behind a fault pile up to this many, and then no more come.
const MAX_SHOPPERS: usize = 300;

pub struct Crowd {
    pub product: ProductId,
    pub segments: Vec<SegmentView>,
    shop: Shop,
    seed: u64,
}

struct Shopper {
    number: u64,
    user: u32,
    basket: Basket,
    lingers: Duration,
    /// What they do with an order, step by step.
    plan: Vec<Step>,
}

enum Step {
    Swap(Basket),
    Pay,
    Cancel { refund: bool },
}

impl Crowd {
    pub async fn open(shop: &Shop, seed: u64) -> Result<Self> {
        let (segments, hold_seconds) = (SegmentCount::new(SEGMENTS), Some(HoldSeconds::MAX));
        let stock = Stock::clamped(STOCK);
        let size = |id: &str| match stock_of(id) {
            POOL => Ok(VariantSettings {
                uses: Some([(POOL.into(), Whole::MIN)].into()),
                ..VariantSettings::new(id.parse()?, None)
            }),
            _ => Ok(VariantSettings::new(id.parse()?, Some(stock))),
        };
        let variants = Some(SIZES.into_iter().map(size).collect::<Result<_>>()?);
        let pools = Some(vec![PoolSettings { id: POOL.parse()?, stock }]);
        let settings = Settings { variants, pools, segments, hold_seconds, ..Settings::default() };
        let product = "scarce".parse()?;
        Ok(Self { segments: shop.create(&product, &settings).await?, product, shop: shop.clone(), seed })
    }

    pub async fn run(&self, over: &AtomicBool) -> Result<Vec<Visit>> {
        let (mut rng, opened) = (StdRng::seed_from_u64(self.seed), Instant::now());
        let (mut shoppers, mut visits) = (JoinSet::new(), Vec::new());
        for number in (0..).take_while(|_| !over.load(Ordering::Relaxed)) {
            if shoppers.len() < MAX_SHOPPERS {
                shoppers.spawn(Shopper::draw(number, &mut rng).visit(self.shop.clone(), self.product.clone()));
            }
            while let Some(visit) = shoppers.try_join_next() {
                visits.push(visit??);
            }
            let is_rush = (opened.elapsed().as_millis() / WAVE.as_millis()).is_multiple_of(2);
            sleep(if is_rush { RUSH_GAP } else { LULL_GAP }).await;
        }
        for visit in shoppers.join_all().await {
            visits.push(visit?);
        }
        Ok(visits)
    }

    /// Whether all that is said to be left can be bought, wherever the fault stranded it.
    pub async fn buy_the_rest(&self) -> Result<bool> {
        sleep(PROOF_LIFETIME).await;
        let sizes = self.shop.retry(|client| async move { client.product(&self.product).await }).await??.variants;
        let one_for_each_stock: BTreeMap<_, _> = sizes.iter().map(|size| (stock_of(&size.id), size)).collect();
        let left =
            one_for_each_stock.values().filter(|it| it.available > 0).map(|it| (it.id.to_string(), it.available));
        let left: Basket = left.collect();
        Ok(left.is_empty() || self.shop.buy(&self.product, "last", &left, "last").await?.order.is_some())
    }
}

impl Shopper {
    fn draw(number: u64, rng: &mut StdRng) -> Self {
        let mut basket = || -> Basket {
            let items = 0..rng.random_range(1..=2);
            items.map(|_| (SIZES[rng.random_range(0..SIZES.len())].into(), rng.random_range(1..=3))).collect()
        };
        let (basket, swap) = (basket(), Step::Swap(basket()));
        let plan = match rng.random_range(0..100) {
            0 => vec![Step::Pay],
            1..15 => vec![Step::Pay, Step::Cancel { refund: true }],
            15..25 => vec![Step::Pay, swap, Step::Cancel { refund: true }],
            25..55 => vec![swap, Step::Cancel { refund: false }],
            _ => vec![Step::Cancel { refund: false }],
        };
        let lingers = Duration::from_millis(rng.random_range(0..300));
        Self { number, user: rng.random_range(0..200), basket, lingers, plan }
    }

    async fn visit(self, shop: Shop, product: ProductId) -> Result<Visit> {
        let mut visit = shop.buy(&product, &self.user.to_string(), &self.basket, &self.number.to_string()).await?;
        let Some(id) = visit.order.as_ref().map(|order| order.order_id) else { return Ok(visit) };
        sleep(self.lingers).await;
        for step in &self.plan {
            let basket = if let Step::Swap(basket) = step { basket } else { &self.basket };
            let swap = &AmendBody { items: items_of(basket)?, refund: Some(true), ..AmendBody::default() };
            let request = |client: Client| async move {
                match step {
                    Step::Swap(_) => client.amend(id, swap).await,
                    Step::Pay => client.confirm(id, &ConfirmBody::default()).await,
                    Step::Cancel { refund } => {
                        client.cancel(id, &CancelBody { refund: Some(*refund), restock: None }).await
                    }
                }
            };
            // Such a refusal means that the order is not as they were told, which the verdict will find.
            if shop.ask(&mut visit, basket, request).await?.is_err() {
                break;
            }
        }
        Ok(visit)
    }
}
