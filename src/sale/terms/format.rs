//! The version of what is stored in Redis.

use crate::sale::error::SaleError;

/// A product's record and each of its segments carry their format. Data of an earlier one is read as it
/// is, and upkeep soon raises its number, so that an earlier build refuses the product.
pub const FORMAT: u32 = 3;

pub fn check_format(found: u64) -> Result<(), SaleError> {
    if (1..=FORMAT.into()).contains(&found) {
        return Ok(());
    }
    Err(SaleError::Unreadable(format!("it has format {found}, and this seckill reads formats up to {FORMAT}")))
}
