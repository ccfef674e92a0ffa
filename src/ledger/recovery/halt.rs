//! A product that must not sell, since Redis has lost some of it for good.

use serde::{Deserialize, Serialize};

use crate::ledger::{Mark, Rules, SegmentIndex};

/// A halt raises the rules' version by this much. Redis may have lost the latest rules too, and the halt must
/// outrank those wherever they turn up.
const HALT_STEP: u64 = 1 << 20;

/// Part of the rules, so it reaches every segment and voids the commits that are under way. Only a restore ends it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halt {
    pub cause: HaltCause,
    pub losses: Vec<Loss>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum HaltCause {
    #[error("Redis has lost writes that no instance could put back")]
    WritesLost,
    #[error("a segment has lost some of its keys")]
    KeysLost,
    #[error("a Redis primary came back from a snapshot, and no instance could tell what it lost")]
    Snapshot,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub segment: SegmentIndex,
    /// How far a witness saw the segment come. Empty if there was no witness.
    pub seen: Mark,
}

impl Loss {
    /// Whether these sources of the segment together have all that was seen.
    pub fn is_made_good_by<'a>(&self, sources: impl Iterator<Item = &'a Mark> + Clone) -> bool {
        let mut of_its_history = sources.filter(|source| !source.is_empty() && source.agrees_with(&self.seen));
        !self.seen.is_empty()
            && of_its_history.clone().any(|source| source.events >= self.seen.events)
            && of_its_history.any(|source| source.restocks >= self.seen.restocks)
    }

    fn covers(&self, other: &Self) -> bool {
        let has_as_much = self.seen.includes(&other.seen) && self.seen.restocks >= other.seen.restocks;
        self.segment == other.segment && self.seen.is_empty() == other.seen.is_empty() && has_as_much
    }
}

impl Rules {
    /// These rules, halted for these losses too. `None` if their halt has them all already.
    pub fn halted(&self, cause: HaltCause, losses: &[Loss]) -> Option<Self> {
        let mut halt = self.halt.as_deref().cloned().unwrap_or(Halt { cause, losses: Vec::new() });
        for loss in losses {
            if !halt.losses.iter().any(|known| known.covers(loss)) {
                halt.losses.retain(|known| !loss.covers(known));
                halt.losses.push(loss.clone());
            }
        }
        let version = self.version + if planted!("halt-is-an-ordinary-change") { 1 } else { HALT_STEP };
        (self.halt.as_deref() != Some(&halt)).then(|| Self { version, halt: Some(halt.into()), ..self.clone() })
    }

    /// Counts the versions that were no halt.
    pub fn changes(&self) -> u64 {
        self.version % HALT_STEP
    }

    /// The rules that a restored product begins with.
    pub fn restored(&self) -> Self {
        Self { version: self.changes() + 1, paused: true, deleting: false, halt: None, ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loss(seen: &str) -> Loss {
        Loss { segment: 0, seen: Mark::parse(seen).unwrap() }
    }

    #[test]
    fn a_loss_is_made_good_only_by_sources_of_the_history_that_was_seen() {
        let is_made_good = |seen: &str, sources: &[&str]| {
            let sources: Vec<Mark> = sources.iter().map(|text| Mark::parse(text).unwrap()).collect();
            loss(seen).is_made_good_by(sources.iter())
        };
        assert!(is_made_good("5 1 a:7 new:0", &["2 1 a:3 new:0", "5 0 a:7 new:0"]));
        assert!(!is_made_good("5 1 a:7 new:0", &["2 0 a:2 new:0", "5 0 a:7 new:0"]), "no source has the restock");
        assert!(!is_made_good("5 0 a:5 new:0", &["9 0 b:9 a:2 new:0"]), "its events are others");
        assert!(!is_made_good("", &["9 0 a:9 new:0"]), "nobody knows what was lost");
    }

    #[test]
    fn a_halt_keeps_the_furthest_mark_of_each_history() {
        let halt = |rules: &Rules, seen| rules.halted(HaltCause::WritesLost, &[loss(seen)]);
        let first = halt(&Rules::default(), "5 0 a:5 new:0").unwrap();
        assert_eq!(halt(&first, "4 0 a:4 new:0"), None);
        let last = halt(&halt(&first, "6 0 a:6 new:0").unwrap(), "3 0 b:3 a:2 new:0").unwrap();
        assert_eq!(last.halt.unwrap().losses, [loss("6 0 a:6 new:0"), loss("3 0 b:3 a:2 new:0")]);
    }
}
