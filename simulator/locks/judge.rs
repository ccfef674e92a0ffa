//! Watches every grant and release of one lock, and keeps the resource that the lock guards.

use std::collections::BTreeMap;

use crate::trace::{self, Moment, demand, note};

/// What a holder has of the lock, out of [`WHOLE`]. A reader has 0, and keeps out only a holder of the whole.
pub type Share = u32;
pub const WHOLE: Share = 6;

pub struct Holder {
    pub share: Share,
    pub token: Option<u64>,
    pub is_lost: Box<dyn Fn() -> bool + Send>,
}

#[derive(Default)]
pub struct Judge {
    /// A lease is a promise about time only while the servers' clocks keep it.
    pub trusts_leases: bool,
    /// Then a lock can have two holders, or come back to its last one. Only the tokens still keep them apart.
    pub redis_forgets: bool,
    holders: BTreeMap<Moment, Holder>,
    /// Each token, and when its grant was reported.
    tokens: BTreeMap<u64, Moment>,
    highest_token_seen: u64,
    value: u64,
    accepted_writes: u64,
}

impl Judge {
    /// Returns the holder's id.
    pub fn granted(&mut self, asked_at: Moment, holder: Holder) -> Moment {
        let now = trace::moment();
        note!("holder {now} is granted {} of {WHOLE}, with token {:?}", holder.share, holder.token);
        if let Some(token) = holder.token {
            let higher = self.tokens.range(token..).find(|(other, reported)| **other == token || **reported < asked_at);
            demand!(higher.is_none(), "each token is higher", "token {token} came after {higher:?}");
            self.tokens.insert(token, now);
        }
        self.holders.insert(now, holder);
        let sure: Vec<Share> = self.holders.values().filter(|it| !(it.is_lost)()).map(|holder| holder.share).collect();
        let fit = sure.iter().sum::<Share>() <= WHOLE && (sure.len() == 1 || !sure.contains(&WHOLE));
        demand!(fit || !self.trusts_leases, "holders do not overlap", "they are sure of {sure:?} of {WHOLE}");
        now
    }

    /// Returns whether a later holder is known to have had the lock, so that the release must fail.
    pub fn releasing(&mut self, id: Moment) -> bool {
        note!("holder {id} releases");
        let token = self.holders.remove(&id).and_then(|holder| holder.token).filter(|_| !self.redis_forgets);
        token.is_some_and(|token| self.tokens.last_key_value().is_some_and(|(highest, _)| *highest > token))
    }

    pub fn read(&mut self, token: u64) -> u64 {
        self.highest_token_seen = self.highest_token_seen.max(token);
        self.value
    }

    pub fn write(&mut self, token: u64, value: u64) {
        if token < self.highest_token_seen {
            return trace::reached("the resource refused an old token");
        }
        (self.value, self.accepted_writes) = (value, self.accepted_writes + 1);
        demand!(self.value == self.accepted_writes, "a fenced resource loses no write", "token {token} overwrote one");
    }
}
