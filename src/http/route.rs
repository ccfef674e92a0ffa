//! One row of the route table: a handler, and what the OpenAPI document says of it.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodRouter, on};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::App;
use super::Code::{self, *};

pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Anyone,
    Buyer,
    Admin,
}

pub struct Route {
    pub handler: MethodRouter<Arc<App>>,
    pub method: &'static str,
    pub path: &'static str,
    pub id: &'static str,
    pub caller: Caller,
    pub summary: &'static str,
    /// With whether it is required.
    pub body: Option<(SchemaOf, bool)>,
    pub body_type: &'static str,
    pub query: Option<SchemaOf>,
    pub takes_key: bool,
    /// Whether the pages of `--cors-origin` may call it.
    pub is_for_pages: bool,
    /// Whether it is kept off the public address, where admins have their own.
    pub is_internal: bool,
    pub answers: Vec<Answer>,
    errors: Vec<Code>,
}

pub struct Answer {
    pub status: u16,
    pub meaning: &'static str,
    pub content: Option<(&'static str, SchemaOf)>,
}

/// `route` is such as `GET /products`, and `id` is what generated clients call it.
pub fn route<T: 'static>(
    route: &'static str,
    handler: impl Handler<T, Arc<App>>,
    id: &'static str,
    caller: Caller,
) -> Route {
    let (method, path) = route.split_once(' ').expect("a method and a path");
    let (summary, body, query, takes_key, answers, errors) = Default::default();
    let (handler, is_for_pages, is_internal) =
        (only_on(method, handler), caller == Caller::Buyer, caller == Caller::Admin);
    Route {
        handler,
        method,
        path,
        id,
        caller,
        summary,
        body,
        body_type: "application/json",
        query,
        takes_key,
        is_for_pages,
        is_internal,
        answers,
        errors,
    }
}

fn only_on<T: 'static>(method: &str, handler: impl Handler<T, Arc<App>>) -> MethodRouter<Arc<App>> {
    on(method.parse::<Method>().ok().and_then(|method| method.try_into().ok()).expect("a usual method"), handler)
}

impl Route {
    /// Its own errors, and those that follow from its shape.
    pub fn all_errors(&self) -> Vec<Code> {
        let (is_write, has_id) = (self.method != "GET", self.path.contains('{'));
        let implied: [(bool, &[Code]); 10] = [
            (has_id || is_write, &[InvalidRequest, Busy, Unavailable]),
            (self.caller == Caller::Admin, &[InvalidRequest]),
            (is_write, &[OutcomeUnknown]),
            (self.body.is_some(), &[BodyTooLarge]),
            (self.takes_key, &[IdempotencyConflict]),
            (self.caller != Caller::Anyone || self.is_internal, &[Unauthorized, Forbidden]),
            (self.path.contains("{id}"), &[ProductNotFound]),
            (self.path.contains("{order_id}"), &[OrderNotFound]),
            (has_id, &[NotFound, MethodNotAllowed]),
            (true, &self.errors),
        ];
        implied.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, codes)| codes).copied().collect()
    }

    pub fn about(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    /// For a route that anyone may call on the admin address, and only an admin on any other.
    pub fn internal(self) -> Self {
        Self { is_internal: true, ..self }
    }

    pub fn with_handler<T: 'static>(self, handler: impl Handler<T, Arc<App>>) -> Self {
        Self { handler: only_on(self.method, handler), ..self }
    }

    pub fn for_pages(self) -> Self {
        Self { is_for_pages: true, ..self }
    }

    pub fn body<T: JsonSchema>(self) -> Self {
        Self { body: Some((SchemaGenerator::subschema_for::<T>, true)), ..self }
    }

    pub fn optional_body<T: JsonSchema>(self) -> Self {
        Self { body: Some((SchemaGenerator::subschema_for::<T>, false)), ..self }
    }

    /// A file as it is stored. Generators of clients know no type for JSON Lines or CSV.
    pub fn optional_file_body(self) -> Self {
        let bytes = |_: &mut SchemaGenerator| schemars::json_schema!({"type": "string", "format": "binary"});
        Self { body: Some((bytes, false)), body_type: "application/octet-stream", ..self }
    }

    pub fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }
    }

    pub fn with_key(self) -> Self {
        Self { takes_key: true, ..self }
    }

    pub fn errors(mut self, errors: &[Code]) -> Self {
        self.errors.extend(errors);
        self
    }

    pub fn json<T: JsonSchema>(self, status: u16, meaning: &'static str) -> Self {
        self.answer(status, meaning, Some(("application/json", SchemaGenerator::subschema_for::<T>)))
    }

    pub fn text(self, media_type: &'static str, meaning: &'static str) -> Self {
        self.answer(200, meaning, Some((media_type, String::json_schema)))
    }

    pub fn answer(mut self, status: u16, meaning: &'static str, content: Option<(&'static str, SchemaOf)>) -> Self {
        self.answers.push(Answer { status, meaning, content });
        self
    }
}
