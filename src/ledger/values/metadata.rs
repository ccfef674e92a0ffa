//! The shop's own notes on an order, and how a request changes them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};

use crate::ledger::Refusal;

/// For keys and values together: in one request, and in an order that a change makes larger.
pub const MOST_METADATA_BYTES: usize = 1_024;

/// The shop's own notes on an order, such as a payment's id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Metadata(BTreeMap<String, String>);

/// What a request does to an order's metadata. In JSON it is an object to merge, or `null`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum MetadataChange {
    /// Sets each key that has a value, and removes each that has none. Other keys stay.
    Merge(BTreeMap<String, Option<String>>),
    RemoveAll,
}

impl Metadata {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("text is plain data")
    }

    pub fn changed(&self, change: &MetadataChange) -> Self {
        let MetadataChange::Merge(values) = change else { return Self::default() };
        let mut new = self.0.clone();
        for (key, value) in values {
            match value {
                Some(value) => new.insert(key.clone(), value.clone()),
                None => new.remove(key),
            };
        }
        Self(new)
    }

    /// Adds the keys that are new, and leaves every value that is there.
    pub fn extended(&self, change: &MetadataChange) -> Self {
        Self(self.changed(change).0.into_iter().chain(self.0.clone()).collect())
    }

    /// Whether the change gives some key another value than it has.
    pub fn is_overwritten_by(&self, change: &MetadataChange) -> bool {
        self.changed(change).0.iter().any(|(key, new)| self.0.get(key).is_some_and(|old| old != new))
    }

    pub fn check_growth_to(&self, new: &Self) -> Result<(), Refusal> {
        let size = |Self(notes): &Self| notes.keys().chain(notes.values()).map(String::len).sum::<usize>();
        let bytes = size(new);
        if bytes > MOST_METADATA_BYTES.max(size(self)) { Err(Refusal::MetadataTooLarge { bytes }) } else { Ok(()) }
    }
}

impl Default for MetadataChange {
    fn default() -> Self {
        Self::Merge(BTreeMap::new())
    }
}

impl MetadataChange {
    pub fn merging(values: BTreeMap<String, Option<String>>) -> Result<Self, String> {
        let texts = || values.keys().chain(values.values().flatten());
        let size: usize = texts().map(String::len).sum();
        if size > MOST_METADATA_BYTES {
            return Err(format!("keys and values must be at most {MOST_METADATA_BYTES} bytes in all, not {size}"));
        }
        // PostgreSQL cannot store that character, so one such order would stop the sink.
        if texts().any(|text| text.contains('\0')) {
            return Err("must not contain the character U+0000".into());
        }
        Ok(Self::Merge(values))
    }

    pub fn changes_nothing(&self) -> bool {
        *self == Self::default()
    }
}

impl<'de> Deserialize<'de> for MetadataChange {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "must be an object whose values are strings or null, or be null")]
        enum Sent {
            Null,
            Object(BTreeMap<String, Option<String>>),
            /// PHP writes an empty object as an empty list.
            EmptyList([(); 0]),
        }
        match Sent::deserialize(input)? {
            Sent::Null => Ok(Self::RemoveAll),
            Sent::Object(values) => Self::merging(values).map_err(serde::de::Error::custom),
            Sent::EmptyList([]) => Ok(Self::default()),
        }
    }
}

impl JsonSchema for MetadataChange {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "MetadataChange".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["object", "null"], "additionalProperties": {"type": ["string", "null"]}})
    }
}
