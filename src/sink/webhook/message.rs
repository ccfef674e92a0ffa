//! An event as a webhook.

use std::str::FromStr;

use serde::Serialize;

use crate::ledger::Timestamp;
use crate::sale::sinks::Message;
use crate::sale::{EventView, OrderView};

const TYPES: [&str; 7] = ["held", "confirmed", "cancelled", "expired", "amended", "missed", "waiting"];

/// One of [`TYPES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventType(&'static str);

impl EventType {
    pub fn all() -> Vec<Self> {
        TYPES.map(Self).into()
    }

    /// All but `waiting`, so that a winner's news does not queue behind a million entries.
    pub fn usual() -> Vec<Self> {
        Self::all().into_iter().filter(|Self(name)| *name != "waiting").collect()
    }

    pub fn of(event: &EventView) -> Self {
        Self(if event.amended { "amended" } else { event.kind.name() })
    }
}

impl FromStr for EventType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let known = TYPES.into_iter().find(|name| text.strip_prefix("order.").unwrap_or(&text) == *name);
        known.map(Self).ok_or_else(|| format!("the types are order.{}", TYPES.join(", order.")))
    }
}

pub fn message_of(event: &EventView) -> Message {
    #[derive(Serialize)]
    struct Body<'a> {
        r#type: String,
        timestamp: Timestamp,
        data: &'a OrderView,
    }
    let (order, EventType(name)) = (&event.order, EventType::of(event));
    let body = Body { r#type: format!("order.{name}"), timestamp: order.updated_at, data: order };
    let body = serde_json::to_string(&body).expect("an order is plain data").into();
    Message { order: order.order_id, version: order.version, body }
}
