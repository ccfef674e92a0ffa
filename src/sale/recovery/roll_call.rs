//! Admits each new primary.
//!
//! Otherwise one instance could sell from an older state before another had objected to that state. So a server takes
//! no work until every live instance has compared it, or until one of them has waited out the [`GRACE`].

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use rand::RngExt;
use tokio::time::{Instant, sleep, timeout};

use super::Healer;
use crate::random;
use crate::sale::error::SaleError;
use crate::sale::witness::roll::{self, BEAT_INTERVAL, GRACE};
use crate::store::{Ack, Call, Durability, Node, Script, ServerId, Slot};

static ROLL: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("roll.lua")));

const ANSWER_INTERVAL: Duration = Duration::from_millis(25);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// This instance, as the rolls know it.
struct Attendee {
    healer: Healer,
    id: u64,
    /// The number of its last beat in the roll of each slot.
    beats: Mutex<BTreeMap<u16, u64>>,
}

/// Its dealings with one server.
struct Visit<'a> {
    attendee: &'a Attendee,
    node: Arc<Node>,
    server: ServerId,
    /// It had seen every product before it met this server.
    began_as_a_witness: bool,
    has_compared: bool,
    /// From the first answer that the server took. Before that, other instances may not reach it either.
    waiting_since: Option<Instant>,
    is_from_a_snapshot: bool,
    about: Option<About>,
}

#[derive(Clone, Copy)]
struct About {
    uptime: Duration,
    read_at: Instant,
    has_a_log: bool,
}

pub async fn attend_all(healer: Healer) {
    let attendee = &Attendee { healer, id: random::draw(RngExt::random), beats: Mutex::default() };
    let (store, mut visits, mut visited) = (&attendee.healer.store, FuturesUnordered::new(), Vec::new());
    let name = |node: &Arc<Node>, server: &ServerId| (Arc::as_ptr(node).addr(), server.clone());
    loop {
        for (node, server) in store.topology().primaries().iter().filter_map(|node| Some((node, node.server()?))) {
            if !visited.contains(&name(node, &server)) {
                visited.push(name(node, &server));
                visits.push(Visit::new(attendee, Arc::clone(node), server).run());
            }
        }
        let mut change = pin!(timeout(BEAT_INTERVAL, store.until_the_primaries_change()));
        loop {
            tokio::select! {
                biased;
                Some((node, server)) = visits.next() => visited.retain(|it| *it != name(&node, &server)),
                _ = &mut change => break,
            }
        }
    }
}

impl<'a> Visit<'a> {
    fn new(attendee: &'a Attendee, node: Arc<Node>, server: ServerId) -> Self {
        let has_compared = node.has_admitted(&server);
        let began_as_a_witness = attendee.healer.has_seen_every_product.load(Ordering::Relaxed);
        Self {
            attendee,
            node,
            server,
            began_as_a_witness,
            has_compared,
            waiting_since: None,
            is_from_a_snapshot: false,
            about: None,
        }
    }

    /// For as long as the server is a primary.
    async fn run(mut self) -> (Arc<Node>, ServerId) {
        while self.node.server().as_ref() == Some(&self.server)
            && let Some(slot) = self.attendee.healer.store.own_slot_of(&self.node)
        {
            let pause = match Box::pin(self.answer(slot)).await {
                _ if self.node.has_admitted(&self.server) => BEAT_INTERVAL,
                Ok(()) => ANSWER_INTERVAL,
                Err(_) => RETRY_PAUSE,
            };
            sleep(pause).await;
        }
        (self.node, self.server)
    }

    async fn answer(&mut self, slot: Slot) -> Result<(), SaleError> {
        let (healer, was_admitted) = (&self.attendee.healer, self.node.has_admitted(&self.server));
        let grace = if planted!("no-grace-for-a-new-primary") { Duration::ZERO } else { GRACE };
        let has_waited = self.waiting_since.is_some_and(|since| since.elapsed() >= grace);
        self.has_compared = self.has_compared || healer.compare_all_on(&self.node).await;
        if has_waited && self.is_from_a_snapshot {
            // Since the last answer a witness may have come, or a product been created or restored. So the records are
            // read first, and halted only if the roll still says the same afterwards.
            let doubted = healer.doubted_on(&self.node).await?;
            if !planted!("old-roll-call-halts") {
                self.call_the_roll(slot, false).await?;
            }
            if self.is_from_a_snapshot {
                healer.halt_all_on(&self.node, doubted).await?;
            }
        }
        self.call_the_roll(slot, was_admitted || has_waited).await
    }

    async fn call_the_roll(&mut self, slot: Slot, opens: bool) -> Result<(), SaleError> {
        let (Attendee { healer, id, beats }, was_admitted) = (self.attendee, self.node.has_admitted(&self.server));
        let word = match (opens, self.has_compared) {
            (true, _) => "open",
            (false, true) => "compared",
            (false, false) => "waiting",
        };
        let (About { uptime, read_at, has_a_log }, last_beat) =
            (self.about().await?, beats.lock().get(&slot.0).copied());
        let is_a_witness = last_beat.is_some() && self.began_as_a_witness;
        let fears_a_snapshot = !has_a_log && !is_a_witness && healer.store.durability() == Durability::Replicated;
        let beat = last_beat.unwrap_or(0) + 1;
        let call = Call::script(&ROLL, &[&roll::key_in(slot)]).urgent().arg_of_server();
        let call =
            call.arg((self.server.as_str(), id, beat, last_beat.map(|it| it.to_string()).unwrap_or_default(), word));
        let call = call.arg((uptime + read_at.elapsed()).as_millis() as u64).arg(fears_a_snapshot);
        let (state, has_last_beat): (String, bool) = healer.store.run(call, Ack::Primary).await?;

        let has_answered_before = was_admitted || self.waiting_since.is_some();
        self.waiting_since.get_or_insert_with(Instant::now);
        self.is_from_a_snapshot = state == "snapshot";
        if state == "open" && word != "waiting" {
            beats.lock().insert(slot.0, beat);
            healer.catalog.resources.witness.rolls.note_beat(&self.node, slot);
            self.node.admit(&self.server);
        }
        // The same server has forgotten, as after a flush.
        if has_answered_before && !has_last_beat {
            self.has_compared = healer.compare_all_on(&self.node).await;
        }
        Ok(())
    }

    async fn about(&mut self) -> Result<About, SaleError> {
        if let Some(about) = self.about {
            return Ok(about);
        }
        let info = self.node.info(&["server", "persistence"]).await?;
        // A server that does not tell is not taken for one that has just started.
        let seconds = info.get("uptime_in_seconds").and_then(|it| it.parse().ok()).unwrap_or(u32::MAX);
        let (uptime, has_a_log) = (Duration::from_secs(seconds.into()), info.get("aof_enabled") == Some("1"));
        Ok(*self.about.insert(About { uptime, read_at: Instant::now(), has_a_log }))
    }
}
