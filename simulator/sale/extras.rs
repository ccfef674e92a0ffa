//! What a run may have on top of its setting: a pool, a variant's own rules, write-offs and blocks.

use super::{POOL, Product};
use crate::dice;
use crate::world::EPOCH;

#[derive(Debug, Default)]
pub struct Extras {
    /// Only for a product with variants, as the next two are.
    pub has_a_pool: bool,
    pub pauses_a_variant: bool,
    pub closes_a_variant: bool,
    pub writes_off: bool,
    pub blocks: bool,
}

impl Extras {
    pub fn draw() -> Self {
        Self {
            has_a_pool: dice::chance(0.3),
            pauses_a_variant: dice::chance(0.15),
            closes_a_variant: dice::chance(0.1),
            writes_off: dice::chance(0.1),
            blocks: dice::chance(0.08),
        }
    }

    /// With a pool, `m` has its own stock too, and the other sizes have none.
    pub fn add_to(&self, product: &mut Product) {
        let sizes: Vec<String> = product.rules.variants.keys().cloned().collect();
        if self.has_a_pool && !sizes.is_empty() {
            product.uses = sizes.iter().map(|size| (size.clone(), if size == "s" { 2 } else { 1 })).collect();
            product.stock.retain(|stock, _| stock == "m" || !sizes.contains(stock));
            product.stock.insert(POOL.into(), dice::pick(&[2, 3, 5, 8, 20]));
        }
        let size = sizes.first().filter(|_| self.closes_a_variant);
        product.early_close = size.map(|size| (size.clone(), EPOCH + dice::range(1_500..4_000)));
    }
}
