//! Adding units to a sale and withdrawing them.

use tokio::time::Instant;

use crate::ledger::{
    Cart, Command, IdempotencyKey, Invalid, Outcome, PoolId, Quantity, Restock, Scope, Stock, StockIndex, Units,
    VariantId,
};
use crate::lock::{self, Guard, Lock};
use crate::sale::deadline::by_deadline;
use crate::sale::error::SaleError;
use crate::sale::product::Product;

/// What is restocked.
#[derive(Clone, Debug)]
pub enum StockName {
    /// `None` for a product without variants.
    Variant(Option<VariantId>),
    Pool(PoolId),
}

/// A negative number of units withdraws them.
pub async fn restock(
    product: &Product,
    key: &IdempotencyKey,
    stock: &StockName,
    units: i64,
    deadline: Instant,
) -> Result<(), SaleError> {
    product.rules.check_not_halted()?;
    let variant = index_of(product, stock, deadline).await?;
    let (index, key) = product.blueprint.secret.restock(key, product.segments.count());
    let reserved = if units > 0 { Some(by_deadline(deadline, reserve_room(product, deadline)).await?) } else { None };
    let room = reserved.as_ref().map_or(0, |(room, _lock)| *room);
    let command = Command::Restock(Restock { key, variant, units, room, turn: None });
    match product.line.run_in_turn(product.attempt(product.segments.at(index), command, deadline)).await? {
        Outcome::Refused(refusal) => Err(product.rules.name_its_goods(refusal, &Units::default())),
        _ => Ok(()),
    }
}

async fn index_of(product: &Product, stock: &StockName, deadline: Instant) -> Result<StockIndex, SaleError> {
    match stock {
        StockName::Variant(variant) => {
            let one_unit = product.units_of(&Cart::Single(variant.clone(), Quantity::MIN), |_| true, deadline).await?;
            let index = one_unit.variants().find(|index| product.rules.get(|rules| rules.variants.is_a_stock(*index)));
            Ok(index.ok_or(Invalid::new("variant: it has no stock of its own, so restock its `pool`"))?)
        }
        StockName::Pool(pool) => {
            // The pool may have just been added.
            let proof = by_deadline(deadline, product.proofs.recent(Scope::default())).await?;
            proof.rules.pools.index_of(pool).ok_or_else(|| SaleError::PoolNotFound(pool.clone()))
        }
    }
}

/// How far the product's total may still rise. Additions hold the lock meanwhile, or two could each count on the
/// same room. One whose outcome is unknown can still land beside the next, which is safe: the cap is no promise.
async fn reserve_room(product: &Product, deadline: Instant) -> Result<(u64, Guard<()>), SaleError> {
    let patience = deadline.saturating_duration_since(Instant::now()) / 2;
    let lock = product.restock_lock.acquire_within(patience).await.map_err(|error| match error {
        lock::Error::TimedOut => SaleError::Busy("other restocks of this product are under way"),
        error => SaleError::Unavailable(error.to_string()),
    })?;
    let total = product.proofs.since(Instant::now(), Scope::All).await?.sum().total;
    Ok((Stock::MAX.get().saturating_sub(total), lock))
}
