//! Faults that are aimed at one kind of message.
//!
//! Weather that hits every message alike stalls the whole sale, and a stalled sale does little wrong. A race needs one
//! message to be late while all the others overtake it.

use std::time::Duration;

use tokio::sync::oneshot;

use super::World;
use crate::redis::reply::Bytes;
use crate::{dice, trace};

/// The scripts that can be aimed at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    LockAndRead,
    Commit,
    Guess,
    Read,
    Summary,
    Survey,
    Create,
    SetRules,
    SwapRecord,
    FindRecord,
    SavePlace,
    Compare,
    Replay,
}

impl Kind {
    /// By words of its header.
    pub fn of(source: &[u8]) -> Option<Self> {
        let source = String::from_utf8_lossy(source);
        let marks = [
            (Self::LockAndRead, "with_stamp, function"),
            (Self::Commit, "-- Stores a batch's decision"),
            (Self::Guess, "-- Stores a batch that was decided without the lock"),
            (Self::Read, "-- Reads a segment"),
            (Self::Summary, "-- Reads all of a segment's totals"),
            (Self::Survey, "-- Reads the head of each lane"),
            (Self::Create, "-- Makes a segment"),
            (Self::SetRules, "-- Gives a segment newer rules"),
            (Self::SwapRecord, "-- Replaces a product's catalog record"),
            (Self::FindRecord, "-- Reads catalog records"),
            (Self::SavePlace, "-- Saves all that has changed in a webhook's place"),
            (Self::Compare, "-- Compares a segment"),
            (Self::Replay, "-- Takes commits on offer"),
        ];
        marks.into_iter().find(|(_, mark)| source.contains(mark)).map(|(kind, _)| kind)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    LateRequest,
    LateReply,
    /// The sender sees its connection break, and the request arrives all the same.
    CutOffRequest,
}

#[derive(Clone, Debug)]
pub struct Ambush {
    pub kinds: Vec<Kind>,
    pub chance: f64,
    pub harm: Harm,
    /// In ms.
    pub most_delay: u64,
}

/// Told of the machine and the server of the next request of this kind.
pub type Tripwire = (Kind, oneshot::Sender<(usize, usize)>);

impl Ambush {
    pub fn draw(kinds: &[Kind]) -> Self {
        Self {
            kinds: kinds.into(),
            chance: dice::pick(&[0.05, 0.15, 0.3, 0.6]),
            harm: dice::pick(&[
                Harm::LateRequest,
                Harm::LateRequest,
                Harm::CutOffRequest,
                Harm::CutOffRequest,
                Harm::LateReply,
            ]),
            // Around each timeout: of a proof, a guess, a commit, a lease, and a request. The last outlasts them all.
            most_delay: dice::pick(&[40, 200, 480, 880, 1_400, 2_800, 6_000]),
        }
    }
}

impl World {
    pub(super) fn kind_of(&self, server: usize, command: &[Bytes]) -> Option<Kind> {
        match command {
            [name, sha, ..] if name == b"EVALSHA" => self.servers[server].scripts.get(sha)?.kind,
            [name, source, ..] if name == b"EVAL" => Kind::of(source),
            _ => None,
        }
    }

    /// The delay, if the ambush does one of these harms to this command.
    pub(super) fn ambush(&self, server: usize, command: &[Bytes], harms: &[Harm]) -> Option<(Harm, Duration)> {
        let Ambush { kinds, chance, harm, most_delay } = self.weather.ambush.as_ref()?;
        let is_hit = harms.contains(harm) && kinds.contains(&self.kind_of(server, command)?) && dice::chance(*chance);
        is_hit.then(|| {
            trace::fault(&format!("aimed: {harm:?}"));
            (*harm, dice::ms(most_delay / 3..=*most_delay))
        })
    }

    /// Whether this request has set off a fault, which then needs a moment to strike first.
    pub(super) fn trip(&mut self, machine: usize, server: usize, command: &[Bytes]) -> bool {
        let Some(kind) = self.kind_of(server, command).filter(|_| !self.tripwires.is_empty()) else { return false };
        let tripped = self.tripwires.extract_if(.., |(awaited, _)| *awaited == kind && dice::chance(0.5));
        tripped.filter_map(|(_, waiter)| waiter.send((machine, server)).ok()).count() > 0
    }
}
