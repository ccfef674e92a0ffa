//! A webhook's place: how far it has read each feed, and what it has read and not yet delivered.
//!
//! Both are saved in one step. So the cursors move on past an event that keeps failing, and a sink
//! that is killed at any moment loses none.

use std::collections::BTreeMap;
use std::sync::Arc;

use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::text_or_empty;
use crate::ledger::{OrderId, ProductId};
use crate::sale::error::SaleError;
use crate::sale::reports::Cursor;
use crate::store::Call;

/// `None` stands for a product that has been deleted.
pub type CursorChanges = BTreeMap<ProductId, Option<Cursor>>;

#[derive(Clone, Default)]
pub struct Place {
    pub cursors: BTreeMap<ProductId, Cursor>,
    /// Each order's are in order.
    pub undelivered: Vec<Message>,
}

/// An event as a webhook. It is stored while it is undelivered, so that each attempt sends the same bytes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Message {
    pub order: OrderId,
    pub version: u32,
    pub body: Arc<str>,
}

impl Message {
    /// Once Redis has lost a version of an order, another event can have its number. So the id depends on the body too.
    pub fn id(&self) -> String {
        format!("msg_{}_{}_{}", self.order, self.version, HEXLOWER.encode(&Sha256::digest(&*self.body)[..8]))
    }
}

impl Place {
    /// Adds the undelivered events and then the cursors to a script's arguments.
    pub(super) fn push_to(&self, call: Call) -> Call {
        let call = call.arg(encode_messages(&self.undelivered));
        self.cursors.iter().fold(call, |call, (product, cursor)| call.arg(&**product).arg(cursor.to_string()))
    }
}

pub fn push_cursors(call: Call, changes: &CursorChanges) -> Call {
    changes.iter().fold(call, |call, (product, cursor)| call.arg(&**product).arg(text_or_empty(cursor.as_ref())))
}

/// A product whose cursor cannot be read is read from its start.
pub fn decode_cursors(stored: Vec<(String, String)>) -> BTreeMap<ProductId, Cursor> {
    stored.into_iter().filter_map(|(product, cursor)| product.parse().ok().zip(cursor.parse().ok())).collect()
}

/// As JSON Lines, so that a script can join two lists.
pub fn encode_messages(messages: &[Message]) -> Vec<u8> {
    let mut lines = Vec::new();
    for message in messages {
        serde_json::to_writer(&mut lines, message).expect("a message is plain data");
        lines.push(b'\n');
    }
    lines
}

pub fn decode_messages(lines: &[u8]) -> Result<Vec<Message>, SaleError> {
    let messages: Result<_, _> = serde_json::Deserializer::from_slice(lines).into_iter().collect();
    messages.map_err(|_| SaleError::Unreadable("the webhook's place is damaged".into()))
}
