//! A reader's place in a product's feed.

use std::fmt;
use std::str::FromStr;

use data_encoding::BASE64URL_NOPAD;
use serde::{Deserialize, Serialize};

use crate::ledger::{CreationId, Edition, Mark};
use crate::sale::error::SaleError;
use crate::sale::terms::Blueprint;

/// How many events of each segment have been read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub edition: Edition,
    pub read: Vec<u64>,
}

/// Readers store cursors, so this is a stored format, and the variant is its version.
#[derive(Serialize, Deserialize)]
enum Encoded {
    OfTheFirstEra(CreationId, Vec<u64>),
    OfALaterEra(CreationId, Vec<u64>, u64),
}

impl Cursor {
    pub fn of(blueprint: &Blueprint, read: Vec<u64>) -> Self {
        Self { edition: blueprint.edition(), read }
    }

    pub fn creation(&self) -> CreationId {
        self.edition.creation
    }

    /// What its reader has witnessed of each segment, given the marks that it stored beside the cursor, if any.
    pub fn witnessed(&self, marks: &[Mark]) -> Vec<Mark> {
        let stored = |index: usize| marks.get(index).filter(|mark| !mark.is_empty()).cloned();
        self.read
            .iter()
            .enumerate()
            .map(|(index, read)| stored(index).unwrap_or(Mark::without_terms(*read, 0)))
            .collect()
    }

    /// Whether a reader at `taken` has exactly the events before this cursor. `None` is the start.
    pub fn is_reached_by(&self, taken: Option<&Self>) -> bool {
        taken.map_or_else(|| self.events_after(None) == 0, |taken| taken == self)
    }

    /// How many events come before this cursor and after `earlier`. One of another product counts as the start.
    pub fn events_after(&self, earlier: Option<&Self>) -> u64 {
        let earlier = earlier.filter(|earlier| earlier.edition == self.edition);
        let before = earlier.into_iter().flat_map(|earlier| &earlier.read).chain(std::iter::repeat(&0));
        self.read.iter().zip(before).map(|(read, before)| read.saturating_sub(*before)).sum()
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let encoded = match (self.edition, self.read.clone()) {
            (Edition { creation, era: 0 }, read) => Encoded::OfTheFirstEra(creation, read),
            (Edition { creation, era }, read) => Encoded::OfALaterEra(creation, read, era),
        };
        f.write_str(&BASE64URL_NOPAD.encode(&postcard::to_allocvec(&encoded).map_err(|_| fmt::Error)?))
    }
}

impl FromStr for Cursor {
    type Err = SaleError;

    fn from_str(text: &str) -> Result<Self, SaleError> {
        let bytes = BASE64URL_NOPAD.decode(text.trim().as_bytes()).unwrap_or_default();
        match postcard::take_from_bytes(&bytes) {
            Ok((Encoded::OfTheFirstEra(creation, read), [])) => {
                Ok(Self { edition: Edition { creation, era: 0 }, read })
            }
            Ok((Encoded::OfALaterEra(creation, read, era), [])) => {
                Ok(Self { edition: Edition { creation, era }, read })
            }
            _ => Err(SaleError::CursorInvalid("it is not a `next` that this feed gave")),
        }
    }
}
