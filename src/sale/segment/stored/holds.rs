//! A segment's holds, which can be watched without loading its product.

use std::sync::LazyLock;
use std::time::Duration;

use super::codec;
use super::keys::key_of;
use crate::ledger::{OrderRef, SegmentIndex};
use crate::sale::error::SaleError;
use crate::sale::terms::Blueprint;
use crate::store::{Ack, Call, Script, Store};

static DUE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("due.lua")));

pub struct Holds {
    key: String,
}

pub enum Due {
    Now(Vec<OrderRef>),
    In(Duration),
    /// The segment has no holds.
    Never,
}

impl Holds {
    pub fn of(blueprint: &Blueprint, index: SegmentIndex) -> Self {
        Self { key: key_of(blueprint, index, "holds") }
    }

    pub fn count_call(&self) -> Call {
        Call::plain("ZCARD", &self.key)
    }

    pub async fn due(&self, store: &Store, most: usize, ack: Ack) -> Result<Due, SaleError> {
        let call = Call::script(&DUE, &[&self.key]).arg(most);
        let (due, until_next): (Vec<Vec<u8>>, Option<u64>) = store.run(call, ack).await?;
        if due.is_empty() {
            return Ok(until_next.map(Duration::from_millis).map_or(Due::Never, Due::In));
        }
        due.iter().map(|hold| codec::decode_hold(hold)).collect::<Result<_, _>>().map(Due::Now)
    }
}
