//! The one table of routes. It gives both the router and the OpenAPI document.

use super::Code::{self, *};
use super::backup::{self, RestoreQuery};
use super::blocked::{self, BlockBody, BlockList, BlockQuery, Blocked};
use super::export::{self, ExportQuery, FeedQuery};
use super::health::{self, Health};
use super::orders::{self, AmendBody, CancelBody, ConfirmBody, MeQuery, OrderList};
use super::products::{self, DeleteQuery, ListQuery, PartialQuery, ProductList, RestockBody, SegmentList};
use super::purchase::{self, PurchaseBody};
use super::route::Caller::{Admin, Anyone, Buyer};
use super::route::{Route, route};
use super::search::{self, HistoryQuery, SearchQuery};
use super::sinks::{self, SinkList};
use super::staff::{self, FileQuery, FileReading, Token};
use super::{openapi, pages};
use crate::ledger::{RuleChange, Settings};
use crate::sale::{
    AuditReport, EventPage, History, OrderPage, OrderView, OwnView, ProductView, RestoreReport, SaleReport,
};

const OF_TAKING_UNITS: &[Code] = &[
    VariantNotFound,
    SoldOut,
    NotEnoughStock,
    LimitReached,
    NotOpen,
    Paused,
    Closed,
    PresaleCodeInvalid,
    UserBlocked,
    RateLimited,
];

pub fn routes() -> Vec<Route> {
    vec![
        route("POST /purchase", purchase::purchase, "purchase", Buyer)
            .about("Buy units of a product")
            .body::<PurchaseBody>()
            .with_key()
            .json::<OrderView>(201, "The new order")
            .json::<OrderView>(202, "The new entry, if the product has a line. `Retry-After` says when to ask about it")
            .json::<OrderView>(200, "The order that this key made before, as it now stands")
            .errors(&[ProductNotFound, LineFull])
            .errors(OF_TAKING_UNITS),
        route("GET /orders", search::find, "findOrders", Admin)
            .about("Find orders by their product, user, reference, status or metadata")
            .query::<SearchQuery>()
            .json::<OrderPage>(200, "Some of them. Only a null `next` is the end")
            .errors(&[ProductNotFound, CursorInvalid, Busy, Unavailable]),
        route("GET /orders/{order_id}/history", search::history, "getOrderHistory", Admin)
            .about("See what became of an order")
            .query::<HistoryQuery>()
            .json::<History>(200, "Some of its versions. Only a null `next` is the end"),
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
            .errors(&[OrderConfirmed, OrderCancelled]),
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
            .query::<PartialQuery>()
            .json::<ProductView>(200, "The product"),
        route("PATCH /products/{id}", products::change, "changeProduct", Admin)
            .about("Pause a sale, or change its window, limits, hold, variants, pools, codes or line")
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
            .errors(&[VariantNotFound, PoolNotFound, SoldOut, NotEnoughStock]),
        route("GET /products/{id}/users/{user_id}/orders", orders::of_user, "listUserOrders", Buyer)
            .about("Did I win?")
            .json::<OrderList>(200, "The user's 100 newest orders"),
        route("GET /products/{id}/me", orders::me, "getMe", Buyer)
            .about("Read all that a buyer's page shows")
            .query::<MeQuery>()
            .json::<OwnView>(200, "The product and the user's orders. `Retry-After` says when to ask again"),
        route("GET /products/{id}/report", products::report, "getReport", Admin)
            .about("See how a sale went")
            .json::<SaleReport>(200, "Its figures, in all and for each variant"),
        route("GET /products/{id}/segments", products::segments, "listSegments", Admin)
            .about("See where the stock lies")
            .query::<PartialQuery>()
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
            .text(
                "text/plain",
                "The product, its restocks and its orders, as JSON Lines. A failure aborts the connection",
            ),
        route("POST /products/{id}/restore", backup::restore, "restoreProduct", Admin)
            .about("Make a halted or an absent product whole, from what Redis has and from a backup; needs every scope")
            .query::<RestoreQuery>()
            .optional_file_body()
            .json::<RestoreReport>(200, "It is whole, and paused")
            .errors(&[NotHalted, SourcesFallShort]),
        route("GET /blocked", blocked::list, "listBlocked", Admin)
            .about("List the blocked users")
            .query::<BlockQuery>()
            .json::<BlockList>(200, "A page of them, in the order of their ids")
            .errors(&[Unavailable]),
        route("PUT /blocked/{user_id}", blocked::block, "blockUser", Admin)
            .about("Block a user in every product")
            .optional_body::<BlockBody>()
            .json::<Blocked>(200, "The block is in force"),
        route("DELETE /blocked/{user_id}", blocked::unblock, "unblockUser", Admin).about("Unblock a user").answer(
            204,
            "The user is not blocked",
            None,
        ),
        route("GET /token", staff::token, "getToken", Admin)
            .about("See what the admin token may do; needs no scope")
            .json::<Token>(200, "Its name and scopes"),
        route("POST /variants-file", staff::read_variants_file, "readVariantsFile", Admin)
            .about("Read a spreadsheet's variants, as the terminal does; changes nothing")
            .query::<FileQuery>()
            .optional_file_body()
            .json::<FileReading>(200, "Its variants, or what is wrong with it"),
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
        route("GET /", pages::live, "livePage", Anyone).about("The live page").text("text/html", "The page"),
        route("GET /admin", pages::staff, "staffPages", Anyone)
            .about("The staff's pages, which ask for an admin token")
            .internal()
            .text("text/html", "The pages"),
        route("GET /seckill.js", pages::button, "buyButton", Anyone)
            .about("A client and the element <seckill-buy>, for a shop's own page")
            .text("text/javascript", "An ES module"),
    ]
}
