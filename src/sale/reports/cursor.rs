//! A reader's place in a product's feed.

use std::fmt;
use std::str::FromStr;

use data_encoding::BASE64URL_NOPAD;
use serde::{Deserialize, Serialize};

use crate::ledger::CreationId;
use crate::sale::error::SaleError;
use crate::sale::terms::Blueprint;

/// How many events of each segment have been read. Readers store it, so its encoding is a
/// stored format, and the variant is its version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cursor {
    V1 { creation: CreationId, read: Vec<u64> },
}

impl Cursor {
    pub fn of(blueprint: &Blueprint, read: Vec<u64>) -> Self {
        Self::V1 { creation: blueprint.creation, read }
    }

    pub fn creation(&self) -> CreationId {
        let Self::V1 { creation, .. } = self;
        *creation
    }

    /// Whether a reader at `taken` has exactly the events before this cursor. `None` is the start.
    pub fn is_reached_by(&self, taken: Option<&Self>) -> bool {
        taken.map_or_else(|| self.events_after(None) == 0, |taken| taken == self)
    }

    /// How many events come before this cursor and after `earlier`. One of another product counts as the start.
    pub fn events_after(&self, earlier: Option<&Self>) -> u64 {
        let Self::V1 { creation, read } = self;
        let earlier = earlier.filter(|earlier| earlier.creation() == *creation);
        let before = earlier.into_iter().flat_map(|Self::V1 { read, .. }| read).chain(std::iter::repeat(&0));
        read.iter().zip(before).map(|(read, before)| read.saturating_sub(*before)).sum()
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64URL_NOPAD.encode(&postcard::to_allocvec(self).map_err(|_| fmt::Error)?))
    }
}

impl FromStr for Cursor {
    type Err = SaleError;

    fn from_str(text: &str) -> Result<Self, SaleError> {
        let bytes = BASE64URL_NOPAD.decode(text.trim().as_bytes()).unwrap_or_default();
        match postcard::take_from_bytes(&bytes) {
            Ok((cursor, [])) => Ok(cursor),
            _ => Err(SaleError::CursorInvalid("it is not a `next` that this feed gave")),
        }
    }
}
