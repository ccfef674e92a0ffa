//! Reading, confirming, cancelling and amending orders.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::{Admin, Buyer};
use super::input::{Arrived, Json, OptionalJson, Query};
use super::search::parsed;
use super::trail::Asked;
use super::{Problem, Reply, Shared, json, to_be_asked_again};
use crate::ledger::{
    Amendment, Cart, Confirmation, Item, MetadataChange, OrderId, Pass, PresaleCode, ProductId, Quantity, Timestamp,
    UserId, Wish, present,
};
use crate::sale::{OrderView, Target};

#[derive(Debug, Serialize, JsonSchema)]
pub struct OrderList {
    /// Newest first.
    orders: Vec<OrderView>,
}

#[derive(Deserialize, JsonSchema)]
pub struct MeQuery {
    /// Required, unless a JWT names the user.
    user_id: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfirmBody {
    /// For a late payment: an expired order takes its units again, if stock and limit allow.
    pub revive: Option<bool>,
    /// It takes them even if entries wait for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub force: Option<bool>,
    /// Merged into the order's. Another value for a key of an order that is already confirmed is a second payment.
    #[serde(default, skip_serializing_if = "MetadataChange::changes_nothing")]
    pub metadata: MetadataChange,
    /// The version that was paid for. The order is not confirmed if its items have changed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CancelBody {
    /// Cancels a confirmed order too. It needs the admin token.
    pub refund: Option<bool>,
    /// With `refund`, `false` takes its units off the total, as for a lost parcel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restock: Option<bool>,
}

/// What the order is to become. A field that is absent stays as it is.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AmendBody {
    /// Replaces all its items in one step. A buyer may, while the order is held and the product `amendable`.
    #[schemars(length(min = 1, max = 50))]
    pub items: Option<Vec<Item>>,
    /// In place of `items`, if the product has no variants.
    pub quantity: Option<Quantity>,
    /// Allows a confirmed order's total to fall. It needs the admin token.
    pub refund: Option<bool>,
    /// Takes units even if entries wait for them. It needs the admin token.
    pub force: Option<bool>,
    /// Allows variants that are `staff_only`. It needs the admin token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub staff: Option<bool>,
    /// For a change during a presale.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<PresaleCode>,
    /// The hold's new end, at most 30 days from now. It needs the admin token.
    pub expires_at: Option<Timestamp>,
    /// Merged into the order's. A `null` value removes its key, and `null` removes all. It needs the admin token.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub metadata: Option<MetadataChange>,
    /// An order that has another version, and is not already as asked, is not changed.
    pub version: Option<u32>,
}

pub async fn show(buyer: Buyer, State(app): Shared, id: OrderId) -> Reply {
    let (order, retry_after) = app.sales.order(id).await?;
    buyer.check_is(&order.user_id)?;
    Ok(to_be_asked_again(retry_after, json(StatusCode::OK, &buyer.view(order))))
}

pub async fn me(buyer: Buyer, State(app): Shared, product: ProductId, Query(query): Query<MeQuery>) -> Reply {
    let mut own = app.sales.own_view(&product, &buyer.user(parsed("user_id", query.user_id)?)?).await?;
    own.orders = own.orders.into_iter().map(|order| buyer.view(order)).collect();
    Ok(to_be_asked_again(Some(own.retry_after), json(StatusCode::OK, &own)))
}

pub async fn of_user(buyer: Buyer, State(app): Shared, product: ProductId, user: UserId) -> Reply {
    buyer.check_is(&user)?;
    let orders = app.sales.orders_of(&product, &user).await?.into_iter().map(|order| buyer.view(order)).collect();
    Ok(json(StatusCode::OK, &OrderList { orders }))
}

pub async fn confirm(
    Arrived(arrived): Arrived,
    _: Admin,
    State(app): Shared,
    id: OrderId,
    asked: Asked,
    OptionalJson(ConfirmBody { revive, force, metadata, version }): OptionalJson<ConfirmBody>,
) -> Reply {
    let (revive, force) = (revive == Some(true), force == Some(true));
    // Every order is confirmed, so this spares the cost of `note`.
    asked.note_text(|| format!("revive {revive}, force {force}"));
    let wish = Wish::Confirm(Confirmation { revive, force, metadata, version });
    Ok(json(StatusCode::OK, &app.sales.change_order(&Target { id, seen: None }, &wish, arrived).await?))
}

pub async fn cancel(
    Arrived(arrived): Arrived,
    buyer: Buyer,
    State(app): Shared,
    id: OrderId,
    request: Parts,
    OptionalJson(body): OptionalJson<CancelBody>,
) -> Reply {
    Asked::of(&request).note(&body);
    let refund = body.refund.unwrap_or_default();
    let wish = match (refund, body.restock) {
        (true, Some(false)) => Wish::WriteOff,
        (false, Some(false)) => return Err(Problem::invalid("restock: only a refund can keep its units off sale")),
        _ => Wish::Cancel { refund },
    };
    if refund {
        app.check_admin(&request, "a refund").await?;
    }
    let found = app.sales.find_order(id).await?;
    buyer.check_is(&found.user)?;
    let target = Target { id, seen: Some(found) };
    Ok(json(StatusCode::OK, &buyer.view(app.sales.change_order(&target, &wish, arrived).await?)))
}

pub async fn amend(
    Arrived(arrived): Arrived,
    buyer: Buyer,
    State(app): Shared,
    id: OrderId,
    asked: Asked,
    Json(body): Json<AmendBody>,
) -> Reply {
    asked.note(&body);
    let AmendBody { items, quantity, refund, force, staff, code, expires_at, metadata, version } = body;
    let (by_admin, pass) = (buyer.is_admin(), Pass::new(false, buyer.priority_claim(), code));
    let (refund, force, is_for_staff) = (refund == Some(true), force == Some(true), staff == Some(true));
    let notes = ("metadata", metadata.is_some());
    buyer.check_may_send(&[
        ("expires_at", expires_at.is_some()),
        notes,
        ("refund", refund),
        ("force", force),
        ("staff", is_for_staff),
    ])?;
    let cart = (items.is_some() || quantity.is_some()).then(|| Cart::new(None, quantity, items)).transpose()?;
    let found = app.sales.find_order(id).await?;
    buyer.check_is(&found.user)?;
    if let Some(rate) = app.access.user_rate.as_ref().filter(|_| !by_admin) {
        rate.check(&found.user)?;
    }
    let may_name_hidden = |variant| is_for_staff || found.units.get(variant) > 0;
    let units = match &cart {
        Some(cart) => Some(app.sales.units_for(id, cart, may_name_hidden, arrived).await?),
        None => None,
    };
    let metadata = metadata.unwrap_or_default();
    let wish = Wish::Amend(Amendment {
        units,
        expires_at,
        metadata,
        version,
        refund,
        force,
        by_admin,
        is_for_staff,
        pass,
        is_blocked: false,
    });
    let target = Target { id, seen: Some(found) };
    Ok(json(StatusCode::OK, &buyer.view(app.sales.change_order(&target, &wish, arrived).await?)))
}
