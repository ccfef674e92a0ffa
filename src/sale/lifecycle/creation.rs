//! Creating a product. It can be repeated, and never overwrites.

use super::phases::finish;
use crate::ledger::{ProductId, Settings, Timestamp};
use crate::sale::catalog::{Catalog, Name, Record};
use crate::sale::error::SaleError;
use crate::sale::terms::Blueprint;

/// Returns whether this call made the product.
pub async fn create(catalog: &Catalog, id: &ProductId, settings: &Settings) -> Result<bool, SaleError> {
    // A product that Redis has only forgotten must not be made anew, with all of its stock.
    if catalog.cached(&Name::Id(id.clone())).is_some() {
        catalog.durable_record(id).await?;
    }
    loop {
        catalog.resources.store.check_reachable()?;
        let topology = catalog.resources.store.topology();
        let ours = Record::new(Blueprint::draw(id, settings, &topology, Timestamp(catalog.resources.store.clock()?)));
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
