//! `/openapi.json`, from the route table and the types that the handlers read and write.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::route::{Caller, Route};
use super::{Code, Problem, Shared};
use crate::ledger::{IdempotencyKey, OrderId, ProductId};

pub async fn serve(State(app): Shared) -> Response {
    super::json(StatusCode::OK, &*app.spec)
}

pub fn spec(routes: &[Route]) -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut schemas =
        Schemas { requests: settings.clone().into_generator(), answers: settings.for_serialize().into_generator() };
    let mut paths: BTreeMap<&str, Map<String, Value>> = BTreeMap::new();
    for route in routes {
        paths.entry(route.path).or_default().insert(route.method.to_lowercase(), schemas.describe(route));
    }
    let mut components = schemas.requests.take_definitions(true);
    components.extend(schemas.answers.take_definitions(true));
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Seckill",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "A body is read as JSON whatever its Content-Type. Ids, keys and references are at most 128 bytes.",
            "license": {"name": "MIT", "identifier": "MIT"},
        },
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {
                "admin": {"type": "http", "scheme": "bearer", "description": "The service's --admin-token, or one of --admin-tokens."},
                "buyer": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT", "description": "Its `sub` is the user."},
            },
        },
    })
}

/// Requests and answers have a generator each, since a request may leave out what an answer always has.
struct Schemas {
    requests: SchemaGenerator,
    answers: SchemaGenerator,
}

impl Schemas {
    fn describe(&mut self, route: &Route) -> Value {
        let mut described = json!({
            "operationId": route.id,
            "summary": route.summary,
            "parameters": self.parameters(route),
            "responses": self.responses(route),
            "security": match route.caller {
                // The empty choice is for the admin address.
                Caller::Anyone if route.is_internal => json!([{"admin": []}, {}]),
                Caller::Anyone => json!([]),
                // The empty choice is for a service that runs with --trust-user-id.
                Caller::Buyer => json!([{"buyer": []}, {"admin": []}, {}]),
                Caller::Admin => json!([{"admin": []}]),
            },
        });
        if let Some((schema, required)) = route.body {
            let content = json!({route.body_type: {"schema": schema(&mut self.requests)}});
            described["requestBody"] = json!({"required": required, "content": content});
        }
        described
    }

    fn parameters(&mut self, route: &Route) -> Vec<Value> {
        // Outside JSON an id is only ever text, as it is in an answer.
        let text = &mut self.answers;
        let in_path = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<Value> = in_path
            .map(|name| {
                let schema = if name == "order_id" { OrderId::json_schema(text) } else { ProductId::json_schema(text) };
                json!({"name": name, "in": "path", "required": true, "schema": schema})
            })
            .collect();
        if route.takes_key {
            let description = "In place of `idempotency_key` in the body. Quotes around it are dropped.";
            let schema = IdempotencyKey::json_schema(text);
            parameters
                .push(json!({"name": "Idempotency-Key", "in": "header", "description": description, "schema": schema}));
        }
        let query = route.query.map(|schema| schema(&mut self.requests).to_value()).unwrap_or_default();
        for (name, mut schema) in query["properties"].as_object().cloned().unwrap_or_default() {
            // A query has no `null`.
            if let Some(present) = schema["type"].get(0).cloned() {
                schema["type"] = present;
            }
            parameters.push(json!({"name": name, "in": "query", "schema": schema}));
        }
        parameters
    }

    fn responses(&mut self, route: &Route) -> Map<String, Value> {
        let mut responses = Map::new();
        for answer in &route.answers {
            let response = responses.entry(answer.status.to_string()).or_insert(json!({"description": answer.meaning}));
            if let Some((media_type, schema)) = answer.content {
                response["content"][media_type] = json!({"schema": schema(&mut self.answers)});
            }
        }
        let mut codes: BTreeMap<StatusCode, Vec<&str>> = BTreeMap::new();
        route.all_errors().into_iter().for_each(|code: Code| codes.entry(code.status()).or_default().push(code.name()));
        for (status, names) in codes {
            let schema = self.answers.subschema_for::<Problem>();
            let mut response =
                json!({"description": names.join(", "), "content": {"application/problem+json": {"schema": schema}}});
            if Problem::is_retryable(status) {
                response["headers"] = json!({"Retry-After": {"required": true, "schema": {"type": "integer"}}});
            }
            responses.insert(status.as_str().into(), response);
        }
        responses
    }
}
