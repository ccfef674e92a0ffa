//! The one table of routes. It gives both the router and the OpenAPI document.

use super::Code::{self, *};
use super::backup::{self, RestoreQuery};
use super::export::{self, ExportQuery, FeedQuery};
use super::health::{self, Health};
use super::orders::{self, AmendBody, CancelBody, ConfirmBody, OrderList};
use super::products::{self, DeleteQuery, ListQuery, ProductList, RestockBody, SegmentList};
use super::purchase::{self, PurchaseBody};
use super::route::Caller::{Admin, Anyone, Buyer};
use super::route::{Route, route};
use super::sinks::{self, SinkList};
use super::{openapi, page};
use crate::ledger::{RuleChange, Settings};
use crate::sale::{AuditReport, EventPage, OrderView, ProductView, RestoreReport};

const OF_TAKING_UNITS: &[Code] =
    &[VariantNotFound, SoldOut, NotEnoughStock, LimitReached, NotOpen, Paused, Closed, RateLimited];

pub fn routes() -> Vec<Route> {
    vec![
        route("POST /purchase", purchase::purchase, "purchase", Buyer)
            .about("Buy units of a product")
            .body::<PurchaseBody>()
            .with_key()
            .json::<OrderView>(201, "The new order")
            .json::<OrderView>(202, "The new entry, if the product has a line")
            .json::<OrderView>(200, "The order that this key made before, as it now stands")
            .errors(&[ProductNotFound, LineFull])
            .errors(OF_TAKING_UNITS),
        route("GET /orders/{order_id}", orders::show, "getOrder", Buyer)
            .about("Read an order")
            .json::<OrderView>(200, "The order. While it waits, `Retry-After` says when to ask again"),
        route("PATCH /orders/{order_id}", orders::amend, "changeOrder", Buyer)
            .about("Change an order's items, the end of its hold or its metadata")
            .body::<AmendBody>()
            .json::<OrderView>(200, "The order")
            .errors(&[
                OrderExpired,
                OrderCancelled,
                OrderConfirmed,
                OrderWaiting,
                OrderMissed,
                MustWait,
                VersionConflict,
            ])
            .errors(OF_TAKING_UNITS),
        route("POST /orders/{order_id}/confirm", orders::confirm, "confirmOrder", Admin)
            .about("Confirm a held order once it is paid")
            .optional_body::<ConfirmBody>()
            .json::<OrderView>(200, "The confirmed order")
            .errors(&[
                OrderExpired,
                OrderCancelled,
                OrderConfirmed,
                OrderWaiting,
                OrderMissed,
                MustWait,
                VersionConflict,
            ]),
        route("POST /orders/{order_id}/cancel", orders::cancel, "cancelOrder", Buyer)
            .about("Cancel a held or waiting order, or refund a confirmed one")
            .optional_body::<CancelBody>()
            .json::<OrderView>(200, "The cancelled, expired or missed order")
            .errors(&[OrderConfirmed]),
        route("GET /products", products::list, "listProducts", Admin)
            .about("List the products")
            .query::<ListQuery>()
            .json::<ProductList>(200, "Every product, or a page of them, in the order of their ids")
            .errors(&[InvalidRequest, Busy, Unavailable]),
        route("PUT /products/{id}", products::create, "createProduct", Admin)
            .about("Create a product")
            .body::<Settings>()
            .json::<ProductView>(201, "The new product")
            .json::<ProductView>(200, "It was created with these same settings before")
            .errors(&[ProductExists]),
        route("GET /products/{id}", products::show, "getProduct", Anyone)
            .about("Read a product, up to 250 ms old without the admin token")
            .for_pages()
            .json::<ProductView>(200, "The product"),
        route("PATCH /products/{id}", products::change, "changeProduct", Admin)
            .about("Pause a sale, or change its window, limits, hold, variants or line")
            .body::<RuleChange>()
            .json::<ProductView>(200, "The product, with the change in force on every instance")
            .errors(&[LineDrawn, LineClosed]),
        route("DELETE /products/{id}", products::delete, "deleteProduct", Admin)
            .about("Erase a product with its orders, once the sinks have taken its events")
            .query::<DeleteQuery>()
            .answer(204, "It is erased", None)
            .errors(&[ProductHasOrders, SinkBehind]),
        route("POST /products/{id}/restock", products::restock, "restock", Admin)
            .about("Add units or withdraw unsold ones; needs an idempotency key")
            .body::<RestockBody>()
            .with_key()
            .json::<ProductView>(200, "The product")
            .errors(&[VariantNotFound, SoldOut, NotEnoughStock]),
        route("GET /products/{id}/users/{user_id}/orders", orders::of_user, "listUserOrders", Buyer)
            .about("Did I win?")
            .json::<OrderList>(200, "The user's 100 newest orders"),
        route("GET /products/{id}/segments", products::segments, "listSegments", Admin)
            .about("See where the stock lies")
            .json::<SegmentList>(200, "Every segment"),
        route("GET /products/{id}/orders", export::orders, "exportOrders", Admin)
            .about("Export every order")
            .query::<ExportQuery>()
            .text("application/x-ndjson", "One order on each line. A failure aborts the connection")
            .text("text/csv", ""),
        route("GET /products/{id}/events", export::events, "readEvents", Admin)
            .about("Follow the changes of every order")
            .query::<FeedQuery>()
            .json::<EventPage>(200, "The next events. Each order's come in order")
            .errors(&[CursorInvalid]),
        route("GET /products/{id}/audit", products::audit, "audit", Admin)
            .about("Recount the stock from the orders")
            .json::<AuditReport>(200, "What the recount found"),
        route("GET /products/{id}/backup", backup::back_up, "backUpProduct", Admin)
            .about("Back up a product, with its secret and seed; needs every scope")
            .text("application/x-ndjson", "The product, its restocks and its orders. A failure aborts the connection"),
        route("POST /products/{id}/restore", backup::restore, "restoreProduct", Admin)
            .about("Make a halted or an absent product whole, from what Redis has and from a backup; needs every scope")
            .query::<RestoreQuery>()
            .optional_text_body("application/x-ndjson")
            .json::<RestoreReport>(200, "It is whole, and paused")
            .errors(&[NotHalted, SourcesFallShort]),
        route("GET /sinks", sinks::list, "listSinks", Admin)
            .about("List the sinks that deletions wait for")
            .json::<SinkList>(200, "Each sink that was seen in the last 7 days, and has not retired")
            .errors(&[InvalidRequest, Unavailable]),
        route("DELETE /sinks/{sink_id}", sinks::forget, "forgetSink", Admin)
            .about("Forget a sink that is gone for good, with the events that it has not delivered")
            .answer(204, "It is forgotten", None)
            .errors(&[SinkNotFound]),
        route("GET /healthz", health::healthz, "liveness", Anyone)
            .about("Whether the process runs")
            .json::<Health>(200, "It does"),
        route("GET /readyz", health::readyz, "readiness", Anyone)
            .about("Whether to send it traffic")
            .json::<Health>(200, "A Redis primary answers")
            .errors(&[Unavailable]),
        route("GET /metrics", health::metrics, "metrics", Anyone)
            .about("Metrics; needs an admin token that may read, except on the admins' own address")
            .errors(&[Unauthorized, Forbidden])
            .internal()
            .text("text/plain", "Prometheus's text format"),
        route("GET /openapi.json", openapi::serve, "spec", Anyone).about("This description").json::<serde_json::Map<
            String,
            serde_json::Value,
        >>(
            200, "OpenAPI 3.1"
        ),
        route("GET /", page::index, "livePage", Anyone).about("The live page").text("text/html", "The page"),
    ]
}
