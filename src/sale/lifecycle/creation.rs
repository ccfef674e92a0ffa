//! Creating a product. It can be repeated, and never overwrites.

use super::phases::finish;
use crate::ledger::{ProductId, Settings};
use crate::sale::catalog::{Catalog, Record};
use crate::sale::error::SaleError;
use crate::sale::terms::Blueprint;

/// Returns whether this call made the product.
pub async fn create(catalog: &Catalog, id: &ProductId, settings: &Settings) -> Result<bool, SaleError> {
    loop {
        catalog.resources.store.check_reachable()?;
        let topology = catalog.resources.store.topology();
        let ours = Record::new(Blueprint::draw(id, settings, &topology));
        catalog.check_takes_writes(&ours)?;
        let stored = catalog.swap(&ours, Some(&ours)).await?;
        if let Some(record) = finish(catalog, stored).await? {
            if !record.blueprint.was_created_with(settings, &topology) {
                return Err(SaleError::ProductExists(id.clone()));
            }
            return Ok(record.creation() == ours.creation());
        }
    }
}
