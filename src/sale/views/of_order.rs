//! An order, as the API shows it.

use rand::RngExt;

use super::shapes::{EventView, ItemView, OrderView, OwnView, ProductView};
use crate::ledger::{
    Event, EventKind, Order, OrderId, Prospect, SegmentIndex, Status, Timestamp, Units, UserId, seconds_between_polls,
};
use crate::random;
use crate::sale::error::SaleError;
use crate::sale::product::Product;

/// Stock, rules and a hold can change at any moment.
const SECONDS_WITHOUT_AN_ENTRY: u64 = 3;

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
        written_off: order.written_off,
        metadata: order.metadata,
        priority: order.place.is_some_and(|place| place.priority),
        drawn: order.place.map(|place| place.arrived.is_none()),
        ahead: None,
        estimated_wait_seconds: None,
    }
}

pub fn event_view(product: &Product, segment: SegmentIndex, Event { kind, order }: Event) -> EventView {
    let (unshown, order) = (order.unshown(), order_view(product, segment, order));
    EventView { kind: order.status, amended: kind == EventKind::Amended, order, unshown }
}

pub async fn view_with_its_place(product: &Product, segment: SegmentIndex, order: Order) -> OrderView {
    if order.status != Status::Waiting {
        return order_view(product, segment, order);
    }
    let prospect = product.line.places.prospect_of(&order).await;
    let (ahead, estimated_wait_seconds) = (Some(prospect.map(|it| it.ahead)), prospect.and_then(|it| it.seconds));
    OrderView { ahead, estimated_wait_seconds, ..order_view(product, segment, order) }
}

pub async fn own_view(product: &Product, shown: ProductView, user: &UserId) -> Result<OwnView, SaleError> {
    let (home, mut orders) = (product.segments.home_of(user), Vec::new());
    for order in home.look_ups.orders_of(user.clone()).await? {
        orders.push(view_with_its_place(product, home.stored.index, order).await);
    }
    let is_paying = orders.iter().any(|order| order.status == Status::Held);
    let of_entries = orders.iter().filter_map(|order| seconds_until_news(product, order)).min().filter(|_| !is_paying);
    Ok(OwnView { product: shown, orders, retry_after: of_entries.unwrap_or(SECONDS_WITHOUT_AN_ENTRY) })
}

/// When its buyer should ask again. `None` unless it is an entry that waits.
pub fn seconds_until_news(product: &Product, order: &OrderView) -> Option<u64> {
    (order.status == Status::Waiting).then(|| {
        let prospect = order.ahead.flatten().map(|ahead| Prospect { ahead, seconds: order.estimated_wait_seconds });
        let now = Timestamp(product.resources().store.clock().unwrap_or_default());
        let (waiting, chance) = (product.proofs.last_seen_waiting(), random::draw(RngExt::random));
        product.rules.get(|rules| seconds_between_polls(rules, now, waiting, prospect, chance))
    })
}

/// None if the product has no variants.
pub fn item_views(product: &Product, units: &Units) -> Vec<ItemView> {
    product.rules.get(|rules| {
        let item = |(index, quantity)| Some(ItemView { variant: rules.variants.at(index)?.id.clone(), quantity });
        units.iter().filter_map(item).collect()
    })
}
