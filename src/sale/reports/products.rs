//! The list of products.

use std::sync::Arc;

use crate::ledger::{ProductId, Scope};
use crate::sale::catalog::Catalog;
use crate::sale::error::SaleError;
use crate::sale::stock::prove_all;
use crate::sale::views::{ProductView, product_view, view_of_readable_segments};

/// How many products are read in one round trip.
const LIST_WIDTH: usize = 32;

/// Up to `limit` products of the catalog's copy, in the order of their ids. If there are more, also the `after`
/// that gives the rest.
pub async fn list_products<F: Future<Output = Result<ProductView, SaleError>>>(
    catalog: &Catalog,
    after: &str,
    limit: usize,
    read_one: impl Fn(ProductId) -> F,
) -> Result<(Vec<ProductView>, Option<ProductId>), SaleError> {
    let mut listings = catalog.listings();
    listings.retain(|listing| &*listing.blueprint.id > after);
    let next = (listings.len() > limit).then(|| listings[limit - 1].blueprint.id.clone());
    listings.truncate(limit);

    let mut views = Vec::with_capacity(listings.len());
    for some in listings.chunks(LIST_WIDTH) {
        let products: Vec<_> = some.iter().map(|listing| listing.product_in_passing()).collect();
        let segments: Vec<_> = products.iter().map(|product| &*product.segments).collect();
        for (product, proof) in products.iter().zip(prove_all(&segments, &Scope::All).await) {
            let view = match proof {
                Ok(proof) => Ok(product_view(product, &proof)),
                Err(_) => read_one(product.blueprint.id.clone()).await,
            };
            if !matches!(view, Err(SaleError::ProductNotFound(_))) {
                views.push(view?);
            }
        }
    }
    Ok((views, next))
}

/// `view`, or if the product is damaged, a view without the segments that it has lost. An operator must be able
/// to list and pause a damaged sale.
pub async fn view_even_if_damaged(
    catalog: &Arc<Catalog>,
    id: &ProductId,
    view: Result<ProductView, SaleError>,
) -> Result<ProductView, SaleError> {
    match view {
        Err(error) if error.is_loss() => view_of_readable_segments(&*catalog.fetch_or_recall(id).await?).await,
        view => view,
    }
}
