//! Each primary's roll of the instances. Its loss shows a flush even to an instance that knew no product.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::store::{Ack, Call, Node, Script, Slot, Store, StoreError};

static FLUSHED: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("flushed.lua")));

/// How long the instances wait for each other's objections: a second to reach Redis again, and one poll.
pub const GRACE: Duration = Duration::from_millis(1_250);
/// Shorter than it takes to mark a replica failed, so a replica that was left behind lacks a beat.
pub const BEAT_INTERVAL: Duration = Duration::from_secs(1);

pub fn key_in(slot: Slot) -> String {
    format!("seckill:{{{}}}:roll", slot.tag())
}

/// For each primary's address, the slot of the roll that took this instance's last beat. While slots move, the slot of
/// the next beat has no roll yet, and would look flushed.
#[derive(Default)]
pub struct Rolls(Mutex<HashMap<String, Slot>>);

impl Rolls {
    pub fn note_beat(&self, primary: &Node, slot: Slot) {
        self.0.lock().insert(primary.address().into(), slot);
    }

    /// Whether the witnesses of a flush may still have had something to put back on this key's primary at `asked_at`.
    pub async fn was_just_flushed(&self, store: &Store, key: &str, asked_at: Instant) -> Result<bool, StoreError> {
        let slot = store
            .topology()
            .owner(Slot::of(key))
            .and_then(|primary| self.0.lock().get(primary.address()).copied().or_else(|| store.own_slot_of(primary)));
        let Some(slot) = slot else { return Ok(true) };
        let lately = BEAT_INTERVAL + GRACE + asked_at.elapsed();
        store.run(Call::script(&FLUSHED, &[&key_in(slot)]).arg(lately.as_millis() as u64), Ack::Primary).await
    }
}
