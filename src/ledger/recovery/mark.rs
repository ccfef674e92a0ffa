//! How far a segment has come, and by which way.
//!
//! Each commit raises the segment's number. Numbers repeat once Redis has forgotten some, so they come in *terms*: the
//! first commit on each server begins a term with a random id, and the segment keeps the last number of each term.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// As text: the counts of events and of restocks, then `TERM:NUMBER` for each term, the latest first. `7 1 9f2c:5 new:0`
/// is a segment whose five commits were all on one server. The default is empty, and stands for no witness.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Mark {
    pub events: u64,
    pub restocks: u64,
    text: Arc<str>,
}

#[derive(Debug, thiserror::Error)]
#[error("it is not a segment's mark")]
pub struct InvalidMark;

/// Stands for all the terms that were too old to keep.
const CUT: &str = "cut";

impl Mark {
    /// The terms of a segment that has just been made.
    pub const FIRST_TERM: &str = "new:0";

    pub fn parse(text: &str) -> Result<Self, InvalidMark> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        let mut words = text.split([' ']);
        let mut count = || words.next().and_then(|word| word.parse().ok()).ok_or(InvalidMark);
        let (events, restocks) = (count()?, count()?);
        let is_sound = !text.contains('+') && words.all(|word| parse_term(word).is_some());
        is_sound.then(|| Self { events, restocks, text: text.into() }).ok_or(InvalidMark)
    }

    /// For a source that knows how much it has, and not by which way.
    pub fn without_terms(events: u64, restocks: u64) -> Self {
        Self { events, restocks, text: format!("{events} {restocks}").into() }
    }

    /// For a source that has read this history, but has only so many of its events and no restock.
    pub fn limited_to(&self, events: u64) -> Self {
        let terms = self.text.split(' ').skip(2).fold(String::new(), |terms, term| terms + " " + term);
        Self { events, restocks: 0, text: format!("{events} 0{terms}").into() }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// The number of the last commit, if that is known.
    pub fn commits(&self) -> Option<u64> {
        self.terms().next().map(|(_, commits)| commits)
    }

    pub fn is_of_a_new_segment(&self) -> bool {
        self.terms().next() == parse_term(Self::FIRST_TERM)
    }

    /// Whether a segment that stands here has all that it had at `earlier`. `guard.lua` has the same test.
    pub fn includes(&self, earlier: &Self) -> bool {
        if earlier.is_empty() || self.is_empty() || self.events < earlier.events {
            return earlier.is_empty();
        }
        let (Some((term, commits)), Some(_)) = (earlier.terms().next(), self.commits()) else { return true };
        let last_of = |wanted: &str| self.terms().find(|(own, _)| *own == wanted).map(|(_, last)| last);
        last_of(term).or_else(|| last_of(CUT)).is_some_and(|last| last >= commits)
    }

    /// False if the segment went on from an older state after Redis had lost one of the two.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.includes(other) || other.includes(self)
    }

    fn terms(&self) -> impl Iterator<Item = (&str, u64)> {
        self.text.split_ascii_whitespace().skip(2).filter_map(parse_term)
    }
}

fn parse_term(word: &str) -> Option<(&str, u64)> {
    let (term, last) = word.split_once([':'])?;
    let is_an_id = !term.is_empty() && term.bytes().all(|byte| byte.is_ascii_alphanumeric());
    last.parse().ok().filter(|_| is_an_id).map(|last| (term, last))
}

impl TryFrom<String> for Mark {
    type Error = InvalidMark;

    fn try_from(text: String) -> Result<Self, InvalidMark> {
        Self::parse(&text)
    }
}

impl From<Mark> for String {
    fn from(mark: Mark) -> Self {
        mark.as_str().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn includes(later: &str, earlier: &str) -> bool {
        Mark::parse(later).unwrap().includes(&Mark::parse(earlier).unwrap())
    }

    #[test]
    fn a_higher_number_of_another_history_does_not_include_a_lost_commit() {
        assert!(includes("9 0 b:9 a:5 new:0", "5 0 a:5 new:0"));
        assert!(!includes("9 0 b:9 a:4 new:0", "5 0 a:5 new:0"));
        assert!(!includes("9 0 b:9 new:0", "5 0 a:5 new:0"));
        assert!(!includes("4 0 a:4 new:0", "5 0 a:5 new:0"));
    }

    #[test]
    fn a_term_that_was_too_old_to_keep_raises_no_alarm() {
        assert!(includes("9 0 c:9 cut:6", "5 0 a:5 new:0"));
        assert!(!includes("9 0 c:9 cut:6", "7 0 b:7 a:6 new:0"));
    }

    #[test]
    fn without_terms_only_the_events_are_compared() {
        assert!(includes("5 0 a:2 old:0", "5 0") && includes("5 0", "5 0 a:2 old:0") && includes("0 0 new:0", ""));
        assert!(!includes("4 0 a:9 old:0", "5 0") && !includes("", "0 0 new:0"));
    }

    #[test]
    fn text_that_a_script_could_take_for_a_pattern_is_no_mark() {
        for text in ["5", "5 0 .*:1", "5 0 a:", "+5 0", "5 0  a:1", "*"] {
            assert!(Mark::parse(text).is_err(), "{text}");
        }
    }
}
