//! An admin who blocks and unblocks one user, and what must follow from that.

use super::call::{Call, NEVER, Request, text};
use super::judge::{Judge, Span};
use super::shop::Shop;
use crate::dice;
use crate::storm::Fault;
use crate::trace::{MILLISECOND, Moment, demand};

/// One of those who come back often.
pub const BOT: &str = "eve";
/// A round that was chosen before a block still serves its winners, and can wait this long for a dead holder's lock.
const LONGEST_ROUND: Moment = 2_500 * MILLISECOND;

impl Shop {
    pub async fn bouncer(&self) {
        for number in 0..self.cast.idle_bots {
            drop(self.stage.any_process().1.call(&format!("PUT /blocked/bot{number}"), "{}".into(), true, || ()));
        }
        for is_blocked in [true, false].into_iter().cycle() {
            dice::sleep(0..dice::pick(&[100, 1_000]) + if is_blocked { 0 } else { 4_000 }).await;
            if self.stage.is_calm() {
                return;
            }
            self.settle(Request::Block(is_blocked)).await;
        }
    }

    /// No caller can tell an instance's copy from the catalog, so this looks into the servers.
    pub fn check_the_last_ruling_is_stored(&self) {
        let (world, calls) = (self.stage.world.borrow(), self.calls.borrow());
        let last = calls.iter().rfind(|call| matches!(call.request, Request::Block(_)));
        let stored = world.primaries().find_map(|keys| keys.field(b"seckill:{catalog}:blocks", BOT.as_bytes()));
        let is_blocked = stored.is_some_and(|ruling| ruling.ends_with(b"}"));
        // With a wrong clock, a ruling that Redis has lost can outrank a later one.
        let is_owed = !world.losses.has_lost_a_witness && !self.stage.has(Fault::Clocks);
        let is_kept = last.is_none_or(|last| last.request == Request::Block(is_blocked));
        demand!(is_kept || !is_owed, "a block is kept", "Redis has {:?}", stored.map(|it| String::from_utf8_lossy(it)));
    }
}

pub fn may_have_been_blocked(user: &str, calls: &[&Call], by: Moment) -> bool {
    user == BOT && calls.iter().any(|call| call.request == Request::Block(true) && call.sent <= by)
}

/// From each such ruling's answer until the opposite one was sent.
fn spans_of(is_blocked: bool, calls: &[&Call]) -> Vec<Span> {
    let rulings = calls.iter().filter(|call| call.request == Request::Block(is_blocked) && call.succeeded());
    let opposites = || calls.iter().filter(|call| call.request == Request::Block(!is_blocked)).map(|call| call.sent);
    rulings.map(|it| it.ended..=opposites().filter(|sent| *sent > it.sent).min().unwrap_or(NEVER)).collect()
}

impl Judge<'_> {
    /// Only for a run in which every instance reaches the catalog.
    pub fn check_blocks_were_in_force(&self, calls: &[&Call]) {
        let lies_in = |spans: &[Span], from, by| spans.iter().any(|span| span.contains(&from) && span.contains(&by));
        let (blocked, free) = (spans_of(true, calls), spans_of(false, calls));
        for story in self.stories.iter().filter(|story| text(story.first(), "user_id") == BOT) {
            let sent = calls.iter().filter(|call| story.is_bought_by(call)).map(|call| call.sent).min().unwrap_or(0);
            demand!(!lies_in(&blocked, sent, story.versions[0].by), "a block is in force", "{}", story.first());
            let served = story.serving().filter(|_| self.product.has_line());
            let late = served.filter(|it| lies_in(&blocked, it.from.saturating_sub(LONGEST_ROUND), it.by));
            demand!(late.is_none(), "a block is in force", "{} was served", story.first());
        }
        for call in calls.iter().filter(|call| call.code() == "user_blocked") {
            demand!(!lies_in(&free, call.sent, call.ended), "an unblocking is in force", "{:?}", call.request);
        }
    }
}
