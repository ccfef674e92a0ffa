//! Finding orders for support. There is no index, which would cost every purchase for a search that is made now and then.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use data_encoding::BASE64URL_NOPAD;
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::ledger::{
    CreationId, Order, OrderKey, ProductId, Reads, Reference, SegmentIndex, Status, Timestamp, UserId,
};
use crate::sale::catalog::{Catalog, Listing, Name};
use crate::sale::error::SaleError;
use crate::sale::segment::PAGE;
use crate::sale::views::{OrderView, order_view};

/// The work of one call: for a user, products; otherwise reads of up to a page of events.
const PRODUCTS_IN_A_CALL: usize = 500;
const PRODUCTS_AT_ONCE: usize = 100;
const READS_IN_A_CALL: usize = 40;

#[derive(Debug, Default)]
pub struct OrderFilter {
    pub product: Option<ProductId>,
    pub user: Option<UserId>,
    pub reference: Option<Reference>,
    pub status: Option<Status>,
    pub metadata: BTreeMap<String, String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct OrderPage {
    /// It may be empty though more follow.
    pub orders: Vec<OrderView>,
    /// The `after` of the next page. Null at the end.
    pub next: Option<String>,
    /// Products that have lost a segment, so that some of their orders could not be looked at.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub damaged_products: Vec<ProductId>,
}

/// Sorts the newest product first.
type Age = (Reverse<Option<i64>>, CreationId);

/// Where a search goes on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SearchCursor {
    product: Age,
    segment: SegmentIndex,
    /// A scan goes back from this event, or from the segment's last.
    event: Option<u64>,
    /// A user's orders go back from this one, or from their newest.
    order: Option<OrderKey>,
}

struct Search<'a> {
    filter: &'a OrderFilter,
    limit: usize,
    /// After this the call hands in what it has.
    stop_at: Instant,
    page: OrderPage,
}

pub async fn find_orders(
    catalog: &Arc<Catalog>,
    filter: &OrderFilter,
    after: Option<SearchCursor>,
    limit: usize,
) -> Result<OrderPage, SaleError> {
    let stop_at = Instant::now() + catalog.resources.options.request_timeout / 3;
    let mut listings = match (&filter.product, after) {
        (Some(id), _) => vec![catalog.fetch(Name::Id(id.clone())).await?],
        (None, None) => catalog.refresh().await.map(|_| catalog.listings())?,
        (None, Some(_)) => catalog.listings(),
    };
    listings.retain(|listing| after.is_none_or(|after| age_of(listing) >= after.product));
    listings.sort_by_key(|listing| age_of(listing));
    let place_in =
        |it: &Listing| after.filter(|after| after.product == age_of(it)).unwrap_or(SearchCursor::at_start_of(it));
    let products: Vec<_> = listings.iter().map(|listing| (&**listing, place_in(listing))).collect();

    let mut search = Search { filter, limit, stop_at, page: OrderPage::default() };
    let next = match &filter.user {
        Some(user) => search.follow_a_user(user, &products).await?,
        None => search.scan(&products).await?,
    };
    Ok(OrderPage { next: next.map(|cursor| cursor.to_string()), ..search.page })
}

impl Search<'_> {
    /// One read of each product, at the user's home.
    async fn follow_a_user(
        &mut self,
        user: &UserId,
        products: &[(&Listing, SearchCursor)],
    ) -> Result<Option<SearchCursor>, SaleError> {
        for (number, some) in products.chunks(PRODUCTS_AT_ONCE).enumerate() {
            if number > 0 && (number * PRODUCTS_AT_ONCE >= PRODUCTS_IN_A_CALL || Instant::now() > self.stop_at) {
                return Ok(Some(some[0].1));
            }
            let loaded: Vec<_> = some.iter().map(|(listing, place)| (listing.product_in_passing(), *place)).collect();
            let reads = loaded
                .iter()
                .map(|(product, place)| product.segments.home_of(user).stored.orders_of_one(user, place.order));
            for ((product, place), read) in loaded.iter().zip(join_all(Vec::from_iter(reads)).await) {
                let orders = self.unless_damaged(&product.blueprint.id, read)?.unwrap_or_default();
                let older = orders.last().and_then(|oldest| oldest.previous);
                for order in orders.into_iter().filter(|order| self.filter.matches(order)) {
                    if self.page.orders.len() == self.limit {
                        return Ok(Some(SearchCursor { order: Some(order.key), ..*place }));
                    }
                    self.page.orders.push(order_view(product, product.blueprint.home_of(user), order));
                }
                if older.is_some() {
                    return Ok(Some(SearchCursor { order: older, ..*place }));
                }
            }
        }
        Ok(None)
    }

    /// Follows each segment's history backwards, since a scan of the orders can give one twice.
    async fn scan(&mut self, products: &[(&Listing, SearchCursor)]) -> Result<Option<SearchCursor>, SaleError> {
        let mut reads = 0;
        for &(listing, mut place) in products {
            let product = listing.product_in_passing();
            while let Some(segment) = product.segments.get(place.segment).map(|segment| &segment.stored) {
                if reads == READS_IN_A_CALL || (reads > 0 && Instant::now() > self.stop_at) {
                    return Ok(Some(place));
                }
                let (began, filter) = (Instant::now(), self.filter);
                let read = async {
                    let last = if let Some(last) = place.event {
                        last
                    } else {
                        segment.read(&Reads::default()).await?.last_event
                    };
                    let numbers = last.saturating_sub(PAGE as u64) + 1..=last;
                    let events = if last == 0 { Vec::new() } else { segment.whole_history(&numbers).await? };
                    let made =
                        numbers.clone().zip(events).filter(|(_, it)| it.kind.is_first() && filter.may_match(&it.order));
                    let (made_in, keys): (Vec<u64>, Vec<_>) =
                        made.map(|(number, event)| (number, event.order.key)).unzip();
                    let orders = if keys.is_empty() { Vec::new() } else { segment.orders(keys).await? };
                    Ok((numbers.start() - 1, made_in, orders))
                };
                let (left, made_in, orders) =
                    self.unless_damaged(&product.blueprint.id, read.await)?.unwrap_or_default();
                let found = made_in.into_iter().zip(orders).rev().filter_map(|(event, order)| Some((event, order?)));
                for (event, order) in found.filter(|(_, order)| filter.matches(order)) {
                    if self.page.orders.len() == self.limit {
                        return Ok(Some(SearchCursor { event: Some(event), ..place }));
                    }
                    self.page.orders.push(order_view(&product, place.segment, order));
                }
                (reads, place.event) = (reads + 1, Some(left).filter(|left| *left > 0));
                match place.segment.checked_add(u8::from(left == 0)) {
                    Some(next) => place.segment = next,
                    None => break,
                }
                // A search takes at most half of one core, and leaves the rest to the sales.
                sleep(began.elapsed() * u32::from(left > 0)).await;
            }
        }
        Ok(None)
    }

    /// One damaged product must not hide the orders of all the others.
    fn unless_damaged<T>(&mut self, product: &ProductId, read: Result<T, SaleError>) -> Result<Option<T>, SaleError> {
        if !read.as_ref().is_err_and(SaleError::is_damage) {
            return read.map(Some);
        }
        self.page.damaged_products.push(product.clone());
        self.page.damaged_products.dedup();
        Ok(None)
    }
}

impl OrderFilter {
    /// By what never changes in an order.
    fn may_match(&self, order: &Order) -> bool {
        self.reference.is_none() || self.reference == order.reference
    }

    fn matches(&self, order: &Order) -> bool {
        self.may_match(order)
            && self.status.is_none_or(|status| status == order.status)
            && self.metadata.iter().all(|(key, value)| order.metadata.get(key) == Some(value))
    }
}

fn age_of(listing: &Listing) -> Age {
    (Reverse(listing.blueprint.created_at.map(|Timestamp(time)| time)), listing.blueprint.creation)
}

impl SearchCursor {
    fn at_start_of(listing: &Listing) -> Self {
        Self { product: age_of(listing), segment: 0, event: None, order: None }
    }
}

impl fmt::Display for SearchCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64URL_NOPAD.encode(&postcard::to_allocvec(self).expect("a cursor is plain data")))
    }
}

impl FromStr for SearchCursor {
    type Err = SaleError;

    fn from_str(text: &str) -> Result<Self, SaleError> {
        let bytes = BASE64URL_NOPAD.decode(text.trim().as_bytes()).ok();
        bytes.and_then(|it| postcard::from_bytes(&it).ok()).ok_or(SaleError::CursorInvalid("it is not from a search"))
    }
}
