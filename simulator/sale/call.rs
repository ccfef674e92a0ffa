//! What callers asked and were told. The judge sees nothing else.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::trace::{MILLISECOND, Moment};

pub const NEVER: Moment = Moment::MAX / 2;
pub const RETRY_AFTER: Moment = 1_000 * MILLISECOND;

/// By variant. A product without variants has one, whose name is empty.
pub type Units = BTreeMap<String, i64>;

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Create,
    Delete {
        force: bool,
    },
    SetRules(Rules),
    Restock {
        key: String,
        /// Or the pool.
        variant: String,
        units: i64,
    },
    /// The key is also sent as the order's reference.
    Buy {
        user: String,
        key: String,
        units: Units,
        priority: bool,
    },
    Confirm {
        order: String,
        revive: bool,
        force: bool,
        version: Option<i64>,
        /// No two payments have the same id.
        payment: Option<String>,
    },
    Amend(Amendment),
    Cancel {
        order: String,
        refund: bool,
        restock: bool,
    },
    /// Of the one user who is ever blocked. `false` unblocks.
    Block(bool),
    LookUp {
        order: String,
    },
    OrdersOf {
        user: String,
    },
    Show,
    Feed,
    Export,
    Backup,
    Audit,
    Sinks,
}

/// What is `None` stays as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Amendment {
    pub order: String,
    pub units: Option<Units>,
    pub expires_at: Option<i64>,
    /// The one value of its metadata. No two amendments have the same.
    pub note: Option<String>,
    pub version: Option<i64>,
    pub refund: bool,
    pub force: bool,
    pub by_buyer: bool,
}

impl Amendment {
    /// Whether `after` is `before`, but for what this asks.
    pub fn gives(&self, before: &Value, after: &Value) -> bool {
        self.units.clone().unwrap_or(units_of(before)) == units_of(after)
            && self.expires_at.or(time(before, "expires_at")) == time(after, "expires_at")
            && self.note.as_deref().unwrap_or(note_of(before)) == note_of(after)
            && payment_of(before) == payment_of(after)
    }
}

/// Times are by Redis's clock, in ms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub paused: bool,
    pub paused_variant: Option<String>,
    pub limit: Option<i64>,
    pub opens_at: Option<i64>,
    pub closes_at: Option<i64>,
    pub hold_seconds: Option<i64>,
    pub amendable: bool,
    /// Those that exist, each with its limit.
    pub variants: BTreeMap<String, Option<i64>>,
    pub line: Option<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub entries_per_user: i64,
    pub per_second: Option<i64>,
    pub capacity: i64,
}

impl Rules {
    /// The same, with nothing that could refuse a buyer.
    pub fn opened(&self) -> Self {
        let variants = self.variants.keys().map(|id| (id.clone(), None)).collect();
        if let Some(line) = self.line {
            // A line keeps its window, and must have a limit.
            let line = Some(Line { per_second: None, ..line });
            return Self { paused: false, paused_variant: None, limit: Some(1_000), variants, line, ..*self };
        }
        Self { paused: false, paused_variant: None, limit: None, opens_at: None, closes_at: None, variants, ..*self }
    }

    /// A variant's limit, or for `None` the product's.
    pub fn limit_of(&self, variant: Option<&str>) -> Option<i64> {
        variant.map_or(self.limit, |variant| self.variants.get(variant).copied().flatten())
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub request: Request,
    pub sent: Moment,
    pub ended: Moment,
    /// 0 if no answer came.
    pub status: u16,
    pub body: Value,
    /// By the contract, it can have no effect after this. `None` if it had none.
    pub acts_until: Option<Moment>,
}

impl Request {
    pub fn is_by_buyer(&self) -> bool {
        matches!(self, Self::Amend(Amendment { by_buyer: true, .. }))
    }
}

impl Call {
    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn code(&self) -> &str {
        self.body["code"].as_str().unwrap_or_default()
    }

    /// Whether its answer is final.
    pub fn is_settled(&self) -> bool {
        !matches!(self.status, 0 | 503)
    }

    pub fn met_a_halt(&self) -> bool {
        self.code() == "unavailable" && text(&self.body, "detail").contains("halted")
    }

    /// Every order in the answer.
    pub fn orders(&self) -> Vec<&Value> {
        let list = |name: &str| self.body[name].as_array().into_iter().flatten();
        let own = Some(&self.body).filter(|body| body["order_id"].is_string());
        own.into_iter().chain(list("orders")).chain(list("events").map(|event| &event["order"])).collect()
    }
}

pub fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap_or_default()
}

pub fn integer(value: &Value, field: &str) -> i64 {
    value[field].as_i64().unwrap_or_default()
}

/// In ms.
pub fn time(value: &Value, field: &str) -> Option<i64> {
    Some(value[field].as_str()?.parse::<jiff::Timestamp>().ok()?.as_millisecond())
}

pub fn time_text(milliseconds: i64) -> String {
    jiff::Timestamp::from_millisecond(milliseconds).expect("a time of this century").to_string()
}

/// What an order is for, whatever its status.
pub fn units_of(order: &Value) -> Units {
    let items = order["items"].as_array().map_or(std::slice::from_ref(order), Vec::as_slice);
    items.iter().map(|item| (text(item, "variant").into(), integer(item, "quantity"))).collect()
}

pub fn note_of(order: &Value) -> &str {
    text(&order["metadata"], "note")
}

pub fn payment_of(order: &Value) -> &str {
    text(&order["metadata"], "payment")
}

/// The counts of each variant of a product.
pub fn variants_of<'a>(product: &'a Value) -> Vec<(&'a str, &'a Value)> {
    let named = |variants: &'a Vec<Value>| variants.iter().map(|variant| (text(variant, "id"), variant)).collect();
    product["variants"].as_array().map_or(vec![("", product)], named)
}

/// The counts of each pool, and of each variant that uses none.
pub fn stocks_of(product: &Value) -> Vec<(&str, &Value)> {
    let pools = product["pools"].as_array().into_iter().flatten().map(|pool| (text(pool, "id"), pool));
    variants_of(product).into_iter().filter(|(_, counts)| counts["uses"].is_null()).chain(pools).collect()
}
