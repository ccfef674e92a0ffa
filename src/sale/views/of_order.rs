//! An order, as the API shows it.

use super::shapes::{ItemView, OrderView};
use crate::ledger::{Order, OrderId, SegmentIndex, Units};
use crate::sale::product::Product;

pub fn order_view(product: &Product, segment: SegmentIndex, order: Order) -> OrderView {
    let items = item_views(product, &order.units);
    OrderView {
        order_id: OrderId { creation: product.blueprint.creation, segment, key: order.key },
        product_id: product.blueprint.id.clone(),
        user_id: order.user,
        quantity: order.units.total(),
        items,
        status: order.status,
        segment,
        version: order.version,
        created_at: order.created_at,
        updated_at: order.updated_at,
        expires_at: order.expires_at,
        reference: order.reference,
        refunded: order.refunded,
        superseded: order.superseded,
        metadata: order.metadata,
        priority: order.place.is_some_and(|place| place.priority),
        drawn: order.place.map(|place| place.arrived.is_none()),
        ahead: None,
    }
}

/// None if the product has no variants.
pub fn item_views(product: &Product, units: &Units) -> Vec<ItemView> {
    product.rules.get(|rules| {
        let item = |(index, quantity)| Some(ItemView { variant: rules.variants.at(index)?.id.clone(), quantity });
        units.iter().filter_map(item).collect()
    })
}
