//! Which faults one run has. Each run has only a few kinds, since a run with all of them at once makes too little
//! progress to go wrong.

use std::ops::RangeBounds;

use crate::dice;
use crate::world::{Ambush, Harm, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Ambush,
    LateMessages,
    LostMessages,
    Partition,
    Pause,
    Crash,
    ReplicaLag,
    Promotion,
    Restart,
    SlotMove,
    ScriptFlush,
    FullMemory,
    Clocks,
    OldSnapshot,
    EmptyRedis,
    StalePromotion,
    LostMove,
    LostKey,
    Blackout,
    Minority,
    Rollback,
    SuddenStalePromotion,
    LateSurvivor,
    LostBlockKey,
    StalledNewcomer,
    SuddenFlush,
    FlushAfterAPromotion,
}

impl Fault {
    pub fn forgets(self) -> bool {
        use Fault::*;
        let is_a_promotion = matches!(self, StalePromotion | SuddenStalePromotion | LostMove);
        let is_a_restart = matches!(self, OldSnapshot | Blackout | LateSurvivor | StalledNewcomer);
        is_a_promotion
            || is_a_restart
            || matches!(self, EmptyRedis | SuddenFlush | FlushAfterAPromotion | LostKey | Rollback)
    }
}

/// The faults of one group strike one after another. Redis has one at a time, since most promises cover the loss of
/// any one process. Each fault comes with the chance that a stormy run has it. Redis forgets only where a theme says so.
pub const GROUPS: [&[(Fault, f64)]; 4] = [
    &[(Fault::Ambush, 1.0)],
    &[(Fault::LateMessages, 0.5), (Fault::LostMessages, 0.35), (Fault::Partition, 0.25)],
    &[(Fault::Pause, 0.4), (Fault::Crash, 0.3)],
    &[
        (Fault::ReplicaLag, 0.25),
        (Fault::Promotion, 0.8),
        (Fault::Restart, 0.15),
        (Fault::SlotMove, 0.25),
        (Fault::ScriptFlush, 0.15),
        (Fault::FullMemory, 0.2),
        (Fault::Clocks, 0.15),
        (Fault::OldSnapshot, 0.0),
        (Fault::EmptyRedis, 0.0),
        (Fault::StalePromotion, 0.0),
        (Fault::LostMove, 0.0),
        (Fault::LostKey, 0.0),
        (Fault::Blackout, 0.0),
        (Fault::Minority, 0.0),
        (Fault::Rollback, 0.0),
        (Fault::SuddenStalePromotion, 0.0),
        (Fault::LateSurvivor, 0.0),
        (Fault::LostBlockKey, 0.0),
        (Fault::StalledNewcomer, 0.0),
        (Fault::SuddenFlush, 0.0),
        (Fault::FlushAfterAPromotion, 0.0),
    ],
];

#[derive(Debug)]
pub struct Storm {
    pub faults: Vec<Fault>,
    /// It strikes only if it is among the faults. The other faults may lie in wait for its kinds of message either way.
    pub ambush: Ambush,
    pub seconds: u64,
    /// No other instance then makes up for what this one misses.
    pub has_one_instance: bool,
}

impl Storm {
    pub fn draw(aim: &[Kind]) -> Self {
        let storminess = dice::pick(&[0.3, 0.6, 0.6, 1.0]);
        let is_drawn = |(fault, chance): &&(Fault, f64)| {
            dice::chance(if *fault == Fault::Ambush { 0.7 } else { storminess * chance })
        };
        let faults = GROUPS.into_iter().flatten().filter(is_drawn).map(|(fault, _)| *fault).collect();
        Self { faults, ambush: Ambush::draw(aim), seconds: dice::pick(&[2, 3, 3, 4, 7]), has_one_instance: false }
    }

    pub fn has(&self, fault: Fault) -> bool {
        self.faults.contains(&fault)
    }

    /// Whether an ambush does this harm, for up to so many ms.
    pub fn delays(&self, harm: Harm, most_delay: impl RangeBounds<u64>) -> bool {
        self.has(Fault::Ambush) && self.ambush.harm == harm && most_delay.contains(&self.ambush.most_delay)
    }

    /// Whether every instance lives, and reaches a Redis that has come back within a second.
    pub fn leaves_witnesses_prompt(&self) -> bool {
        are_witnesses_prompt(&self.faults)
    }

    pub fn is_long(&self) -> bool {
        self.seconds >= 4
    }
}

pub fn are_witnesses_prompt(faults: &[Fault]) -> bool {
    use Fault::*;
    !faults.iter().any(|fault| {
        matches!(fault, LateMessages | LostMessages | Partition | Pause | Crash | Blackout | Minority | LateSurvivor)
    })
}
