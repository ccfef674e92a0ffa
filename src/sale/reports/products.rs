//! The list of products.

use std::sync::Arc;

use futures_util::future::join_all;

use crate::ledger::{ProductId, Scope, State};
use crate::sale::catalog::Catalog;
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::stock::{Proof, prove_all};
use crate::sale::views::{ProductView, Viewer, product_view, view_of_readable_segments};

/// How many products are read in one round trip.
const LIST_WIDTH: usize = 32;

#[derive(Debug, Default)]
pub struct ProductFilter {
    /// Only those whose id comes after this.
    pub after: String,
    /// How many to look at.
    pub limit: Option<usize>,
    pub state: Option<State>,
    /// Segments that are out of reach are left out of the counts.
    pub partial: bool,
}

/// Up to `limit` products of the catalog's copy, in the order of their ids. If there are more, also the `after`
/// that gives the rest.
pub async fn list_products<F: Future<Output = Result<ProductView, SaleError>>>(
    catalog: &Catalog,
    ProductFilter { after, limit, state, partial }: &ProductFilter,
    read_one: impl Fn(ProductId) -> F,
) -> Result<(Vec<ProductView>, Option<ProductId>), SaleError> {
    let (mut listings, limit) = (catalog.listings(), limit.unwrap_or(usize::MAX));
    listings.retain(|listing| *listing.blueprint.id > **after);
    let next = (listings.len() > limit).then(|| listings[limit - 1].blueprint.id.clone());
    listings.truncate(limit);

    let mut views = Vec::with_capacity(listings.len());
    for some in listings.chunks(LIST_WIDTH) {
        let products: Vec<_> = some.iter().map(|listing| listing.product_in_passing()).collect();
        let segments: Vec<_> = products.iter().map(|product| &*product.segments).collect();
        let view = async |(product, proof): (&Arc<Product>, Result<Proof, SaleError>)| match proof {
            Ok(proof) => Ok(product_view(product, &proof, Viewer::Admin)),
            Err(_) if *partial => view_of_readable_segments(product, Viewer::Admin, true).await,
            Err(_) => read_one(product.blueprint.id.clone()).await,
        };
        let each = Vec::from_iter(products.iter().zip(prove_all(&segments, &Scope::All).await).map(view));
        for view in join_all(each).await.into_iter().filter(|view| !matches!(view, Err(SaleError::ProductNotFound(_))))
        {
            views.extend(Some(view?).filter(|view| state.is_none_or(|state| state == view.state)));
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
        Err(error) if error.is_loss() => {
            view_of_readable_segments(&*catalog.fetch_or_recall(id).await?, Viewer::Admin, false).await
        }
        view => view,
    }
}
