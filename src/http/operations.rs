//! What each route takes and answers, for the spec.

use schemars::{JsonSchema, SchemaGenerator};

use super::Code::{self, *};
use super::export::{ExportQuery, FeedQuery};
use super::health::Health;
use super::openapi::SchemaOf;
use super::orders::{CancelBody, ConfirmBody, OrderList};
use super::products::{DeleteQuery, ProductList, RestockBody, SegmentList};
use super::purchase::PurchaseBody;
use crate::ledger::{RuleChange, Settings};
use crate::sale::{AuditReport, EventPage, OrderView, ProductView};

pub fn operations() -> Vec<Operation> {
    use Caller::{Admin, Anyone, Buyer};
    vec![
        route("POST /purchase", "purchase", Buyer, "Buy units of a product")
            .body::<PurchaseBody>()
            .with_key()
            .json::<OrderView>(201, "The new order")
            .json::<OrderView>(200, "The order that this key made before, as it now stands")
            .errors(&[ProductNotFound, SoldOut, NotEnoughStock, LimitReached, NotOpen, Paused, Closed, RateLimited]),
        route("GET /orders/{order_id}", "getOrder", Buyer, "Read an order").json::<OrderView>(200, "The order"),
        route("POST /orders/{order_id}/confirm", "confirmOrder", Admin, "Confirm a held order once it is paid")
            .optional_body::<ConfirmBody>()
            .json::<OrderView>(200, "The confirmed order")
            .errors(&[OrderExpired, OrderCancelled]),
        route("POST /orders/{order_id}/cancel", "cancelOrder", Buyer, "Cancel a held order, or refund a confirmed one")
            .optional_body::<CancelBody>()
            .json::<OrderView>(200, "The cancelled or expired order")
            .errors(&[OrderConfirmed]),
        route("GET /products", "listProducts", Admin, "List the products")
            .json::<ProductList>(200, "Every product")
            .errors(&[Busy, Unavailable]),
        route("PUT /products/{id}", "createProduct", Admin, "Create a product")
            .body::<Settings>()
            .json::<ProductView>(201, "The new product")
            .json::<ProductView>(200, "It was created with these same settings before")
            .errors(&[ProductExists]),
        route("GET /products/{id}", "getProduct", Anyone, "Read a product, up to 250 ms old without the admin token")
            .json::<ProductView>(200, "The product"),
        route("PATCH /products/{id}", "changeProduct", Admin, "Pause a sale, or change its window or limit")
            .body::<RuleChange>()
            .json::<ProductView>(200, "The product, with the change in force on every instance"),
        route("DELETE /products/{id}", "deleteProduct", Admin, "Erase a product with its orders and events")
            .query::<DeleteQuery>()
            .answer(204, "It is erased", None)
            .errors(&[ProductHasOrders]),
        route(
            "POST /products/{id}/restock",
            "restock",
            Admin,
            "Add units or withdraw unsold ones; needs an idempotency key",
        )
        .body::<RestockBody>()
        .with_key()
        .json::<ProductView>(200, "The product")
        .errors(&[SoldOut, NotEnoughStock]),
        route("GET /products/{id}/users/{user_id}/orders", "listUserOrders", Buyer, "Did I win?")
            .json::<OrderList>(200, "The user's 100 newest orders"),
        route("GET /products/{id}/segments", "listSegments", Admin, "See where the stock lies")
            .json::<SegmentList>(200, "Every segment"),
        route("GET /products/{id}/orders", "exportOrders", Admin, "Export every order")
            .query::<ExportQuery>()
            .text("application/x-ndjson", "One order on each line. A failure aborts the connection")
            .text("text/csv", ""),
        route("GET /products/{id}/events", "readEvents", Admin, "Follow the changes of every order")
            .query::<FeedQuery>()
            .json::<EventPage>(200, "The next events. Each order's come in order")
            .errors(&[CursorInvalid]),
        route("GET /products/{id}/audit", "audit", Admin, "Recount the books from the orders")
            .json::<AuditReport>(200, "What the recount found"),
        route("GET /healthz", "liveness", Anyone, "Whether the process runs").json::<Health>(200, "It does"),
        route("GET /readyz", "readiness", Anyone, "Whether to send it traffic")
            .json::<Health>(200, "A Redis primary answers")
            .errors(&[Unavailable]),
        route("GET /metrics", "metrics", Anyone, "Metrics").text("text/plain", "Prometheus's text format"),
        route("GET /openapi.json", "spec", Anyone, "This description").json::<serde_json::Value>(200, "OpenAPI 3.1"),
        route("GET /", "livePage", Anyone, "The live page").text("text/html", "The page"),
    ]
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Anyone,
    Buyer,
    Admin,
}

pub struct Operation {
    pub method: &'static str,
    pub path: &'static str,
    pub id: &'static str,
    pub caller: Caller,
    pub summary: &'static str,
    /// With whether it is required.
    pub body: Option<(SchemaOf, bool)>,
    pub query: Option<SchemaOf>,
    pub takes_key: bool,
    pub answers: Vec<Answer>,
    errors: &'static [Code],
}

pub struct Answer {
    pub status: u16,
    pub meaning: &'static str,
    pub content: Option<(&'static str, SchemaOf)>,
}

fn route(route: &'static str, id: &'static str, caller: Caller, summary: &'static str) -> Operation {
    let (method, path) = route.split_once(' ').expect("a method and a path");
    Operation {
        method,
        path,
        id,
        caller,
        summary,
        body: None,
        query: None,
        takes_key: false,
        answers: Vec::new(),
        errors: &[],
    }
}

impl Operation {
    /// Its own errors, and those that follow from its shape.
    pub fn all_errors(&self) -> Vec<Code> {
        let (is_write, has_id) = (self.method != "GET", self.path.contains('{'));
        let implied: [(bool, &[Code]); 9] = [
            (has_id || is_write, &[InvalidRequest, Busy, Unavailable]),
            (is_write, &[OutcomeUnknown]),
            (self.body.is_some(), &[BodyTooLarge]),
            (self.takes_key, &[IdempotencyConflict]),
            (self.caller != Caller::Anyone, &[Unauthorized, Forbidden]),
            (self.path.contains("{id}"), &[ProductNotFound]),
            (self.path.contains("{order_id}"), &[OrderNotFound]),
            (has_id, &[NotFound, MethodNotAllowed]),
            (true, self.errors),
        ];
        implied.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, codes)| codes).copied().collect()
    }

    fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some((SchemaGenerator::subschema_for::<T>, true)), ..self }
    }

    fn optional_body<T: JsonSchema>(self) -> Self {
        Self { body: Some((SchemaGenerator::subschema_for::<T>, false)), ..self }
    }

    fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }
    }

    fn with_key(self) -> Self {
        Self { takes_key: true, ..self }
    }

    fn errors(self, errors: &'static [Code]) -> Self {
        Self { errors, ..self }
    }

    fn json<T: JsonSchema>(self, status: u16, meaning: &'static str) -> Self {
        self.answer(status, meaning, Some(("application/json", SchemaGenerator::subschema_for::<T>)))
    }

    fn text(self, media_type: &'static str, meaning: &'static str) -> Self {
        self.answer(200, meaning, Some((media_type, String::json_schema)))
    }

    fn answer(mut self, status: u16, meaning: &'static str, content: Option<(&'static str, SchemaOf)>) -> Self {
        self.answers.push(Answer { status, meaning, content });
        self
    }
}
