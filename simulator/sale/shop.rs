//! Sends requests to the instances, and records each with its answer.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use seckill::sandbox::simulation::Instance;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::call::{Amendment, Call, Line, NEVER, RETRY_AFTER, Request, Rules, Units, time_text};
use super::cast::Cast;
use super::extras::Extras;
use super::{POOL, Product, backups, blocks, line};
use crate::dice;
use crate::stage::Stage;
use crate::storm::Fault;
use crate::trace::{self, MILLISECOND, Moment, demand, note};

/// An export or an audit has no deadline, so a caller gives up on it after this.
const LONGEST_READ: Duration = Duration::from_secs(6);
/// A request that is repeated this many times has gone on well into the calm.
const MOST_TRIES: u32 = 200;

pub struct Shop {
    pub stage: Stage<Instance>,
    pub product: Product,
    pub cast: Cast,
    pub extras: Extras,
    pub request_timeout: Duration,
    pub calls: RefCell<Vec<Call>>,
    /// The shoppers' writes, also those that are still under way, which a twin can then race.
    pub writes_begun: RefCell<Vec<Request>>,
    /// A restore keeps only the newest version of each order, so the earlier ones can no longer be told.
    pub is_being_restored: Arc<AtomicBool>,
}

impl Shop {
    pub async fn call(&self, request: Request) -> Call {
        self.call_with(request, "").await
    }

    /// `query` is the route's query string.
    pub async fn call_with(&self, request: Request, query: &str) -> Call {
        let process = if self.cast.calls_one_instance { self.stage.first_process() } else { self.stage.any_process() };
        let ((machine, instance), (route, body)) = (process, self.route_and_body(&request));
        self.writes_begun.borrow_mut().extend(
            matches!(request, Request::Buy { .. } | Request::Confirm { .. } | Request::Amend(_))
                .then(|| request.clone()),
        );
        let is_write = !route.starts_with("GET");
        let hangs_up = !self.stage.is_calm() && dice::chance(self.cast.impatience);
        let full_wait = if is_write { self.request_timeout + Duration::from_millis(50) } else { LONGEST_READ };
        let (sent, body) = (trace::moment(), if body.is_null() { String::new() } else { body.to_string() });
        note!("caller -> machine {}  {route} {body}", machine.id);

        // A paused instance reads the request late, and the request's timeout runs from then.
        let (was_read, mut read_at) = oneshot::channel();
        let on_read = move || _ = was_read.send(trace::moment());
        let mut answering = instance.call(&format!("{route}{query}"), body, !request.is_by_buyer(), on_read);
        let answer = timeout(if hangs_up { dice::ms(0..30) } else { full_wait }, &mut answering).await;
        // As hyper drops a handler whose client has left.
        answering.abort();
        let is_overdue = answer.is_err() && is_write && !hangs_up && machine.has_run_since(sent);
        demand!(!is_overdue, "every write is answered within the request timeout", "{request:?} was not");
        let (status, bytes) = answer.ok().and_then(Result::ok).flatten().unwrap_or_default();
        note!("caller <- machine {}  {route}  {status} {:.400}", machine.id, String::from_utf8_lossy(&bytes).trim());

        let mut lines = serde_json::Deserializer::from_slice(&bytes).into_iter().map(|line| line.expect("JSON"));
        let mut body = match request {
            Request::Export if status == 200 => json!({"orders": lines.collect::<Vec<Value>>()}),
            Request::Backup if status == 200 => json!({"rows": lines.collect::<Vec<Value>>()}),
            _ => lines.next().unwrap_or_default(),
        };
        // A place in the line is an estimate, and no part of the order's version.
        body.as_object_mut().map(|order| order.remove("ahead").and(order.remove("estimated_wait_seconds")));
        let mut call = Call { request, sent, ended: trace::moment(), status, body, acts_until: None };
        call.acts_until = self.acts_until(&call, read_at.try_recv().unwrap_or(sent));
        if is_write {
            trace::count("answers to writes", &format!("{status} {}", call.code()));
        }
        line::check_the_seed_is_shown_in_time(&self.stage.world.borrow(), &call);
        backups::check_is_sound(&self.product, &call);
        self.calls.borrow_mut().push(call.clone());
        call
    }

    /// Repeats the request until its answer is final, as the contract tells a caller to.
    pub async fn settle(&self, request: Request) -> Call {
        self.settle_with(request, "").await
    }

    pub async fn settle_with(&self, request: Request, query: &str) -> Call {
        for tries in 1.. {
            let call = self.call_with(request.clone(), query).await;
            if call.met_a_halt() {
                demand!(self.stage.world.borrow().losses.has_forgotten, "no false alarm", "{}", call.body);
                return call;
            }
            if call.is_settled() || tries == MOST_TRIES {
                demand!(call.is_settled(), "progress", "{request:?} still gets {} {}", call.status, call.body);
                return call;
            }
            dice::sleep(if call.acts_until.is_some() { 1_000..1_050 } else { 20..200 }).await;
        }
        unreachable!("the last try returns")
    }

    fn acts_until(&self, call: &Call, read_at: Moment) -> Option<Moment> {
        let given_up = match call.status {
            0 => call.ended.max(read_at + self.request_timeout.as_millis() as u64 * MILLISECOND),
            _ if call.code() == "outcome_unknown" => call.ended,
            // A confirm whose commit got no answer is run again, and may find the order refunded since.
            _ if matches!((&call.request, call.code()), (Request::Confirm { .. }, "order_cancelled")) => {
                return Some(call.ended);
            }
            _ => return call.succeeded().then_some(call.ended),
        };
        // Deadlines go by Redis's clock.
        Some(if self.stage.has(Fault::Clocks) { NEVER } else { given_up + RETRY_AFTER })
    }

    fn route_and_body(&self, request: &Request) -> (String, Value) {
        let read = |path: &str| (format!("GET {path}"), Value::Null);
        match request {
            Request::Create => ("PUT /products/p".into(), self.product.settings()),
            Request::Delete { force } => (format!("DELETE /products/p?force={force}"), Value::Null),
            Request::SetRules(rules) => ("PATCH /products/p".into(), rule_change(rules)),
            Request::Restock { key, variant, units } => {
                let (field, id) =
                    (if variant == POOL { "pool" } else { "variant" }, Some(variant).filter(|id| !id.is_empty()));
                ("POST /products/p/restock".into(), json!({field: id, "quantity": units, "idempotency_key": key}))
            }
            Request::Buy { user, key, units, priority } => {
                let body = json!({
                    "product_id": "p", "user_id": user, "idempotency_key": key, "reference": key, "priority": priority,
                });
                ("POST /purchase".into(), with_units(body, Some(units)))
            }
            Request::Confirm { order, revive, force, version, payment } => {
                let metadata = payment.as_ref().map_or(json!({}), |payment| json!({"payment": payment}));
                let body = json!({"revive": revive, "force": force, "version": version, "metadata": metadata});
                (format!("POST /orders/{order}/confirm"), body)
            }
            Request::Amend(Amendment { order, units, expires_at, note, version, refund, force, .. }) => {
                let (expires_at, metadata) = (expires_at.map(time_text), note.as_ref().map(|it| json!({"note": it})));
                let mut body = json!({"expires_at": expires_at, "version": version, "refund": refund, "force": force});
                metadata.into_iter().for_each(|metadata| body["metadata"] = metadata);
                (format!("PATCH /orders/{order}"), with_units(body, units.as_ref()))
            }
            Request::Cancel { order, refund, restock } => {
                (format!("POST /orders/{order}/cancel"), json!({"refund": refund, "restock": restock}))
            }
            Request::Block(true) => (format!("PUT /blocked/{}", blocks::BOT), json!({})),
            Request::Block(false) => (format!("DELETE /blocked/{}", blocks::BOT), Value::Null),
            Request::LookUp { order } => read(&format!("/orders/{order}")),
            Request::OrdersOf { user } => read(&format!("/products/p/users/{user}/orders")),
            Request::Show => read("/products/p"),
            Request::Feed => read("/products/p/events"),
            Request::Export => read("/products/p/orders"),
            Request::Backup => read("/products/p/backup"),
            Request::Audit => read("/products/p/audit"),
            Request::Sinks => read("/sinks"),
        }
    }
}

fn rule_change(rules: &Rules) -> Value {
    let (opens_at, closes_at) = (rules.opens_at.map(time_text), rules.closes_at.map(time_text));
    let is_paused = |id| rules.paused_variant.as_ref() == Some(id);
    let variants =
        rules.variants.iter().map(|(id, limit)| json!({"id": id, "limit_per_user": limit, "paused": is_paused(id)}));
    json!({
        "paused": rules.paused, "limit_per_user": rules.limit, "opens_at": opens_at, "closes_at": closes_at,
        "hold_seconds": rules.hold_seconds, "amendable": rules.amendable, "line": rules.line.map(line_settings),
        "variants": (!rules.variants.is_empty()).then(|| variants.collect::<Vec<_>>()),
    })
}

pub fn line_settings(Line { entries_per_user, per_second, capacity }: Line) -> Value {
    json!({"entries_per_user": entries_per_user, "per_second": per_second, "capacity": capacity})
}

fn with_units(mut body: Value, units: Option<&Units>) -> Value {
    match units.map(|units| (units, units.get(""))) {
        Some((_, Some(quantity))) => body["quantity"] = json!(quantity),
        Some((units, None)) => {
            body["items"] = units.iter().map(|(id, n)| json!({"variant": id, "quantity": n})).collect()
        }
        None => {}
    }
    body
}
