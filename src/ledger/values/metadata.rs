//! The shop's own notes on an order, and how a request changes them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ledger::Refusal;

/// For keys and values together: in one request, and in an order that a change makes larger.
pub const MOST_METADATA_BYTES: usize = 1_024;

type Text = Arc<str>;

/// The shop's own notes on an order, such as a payment's id.
// In the order of their keys, and shared, since an order is copied many times on its way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(from = "BTreeMap<Text, Text>")]
#[schemars(inline, with = "BTreeMap<String, String>")]
pub struct Metadata(Option<Arc<[(Text, Text)]>>);

/// What a request does to an order's metadata. In JSON it is an object to merge, or `null`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum MetadataChange {
    /// Sets each key that has a value, and removes each that has none. Other keys stay.
    Merge(Arc<BTreeMap<Text, Option<Text>>>),
    RemoveAll,
}

impl Metadata {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.notes().iter().find(|(own, _)| **own == *key).map(|(_, value)| &**value)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("text is plain data")
    }

    pub fn changed(&self, change: &MetadataChange) -> Self {
        let MetadataChange::Merge(values) = change else { return Self::default() };
        let kept = self.notes().iter().filter(|(key, _)| !values.contains_key(key)).cloned();
        kept.chain(change.new_values()).collect()
    }

    /// Adds the keys that are new, and leaves every value that is there.
    pub fn extended(&self, change: &MetadataChange) -> Self {
        self.notes().iter().cloned().chain(change.new_values().filter(|(key, _)| self.get(key).is_none())).collect()
    }

    /// Whether the change gives some key another value than it has.
    pub fn is_overwritten_by(&self, change: &MetadataChange) -> bool {
        change.new_values().any(|(key, new)| self.get(&key).is_some_and(|old| *old != *new))
    }

    pub fn check_growth_to(&self, new: &Self) -> Result<(), Refusal> {
        let size = |all: &Self| all.notes().iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
        let bytes = size(new);
        if bytes > MOST_METADATA_BYTES.max(size(self)) { Err(Refusal::MetadataTooLarge { bytes }) } else { Ok(()) }
    }

    fn notes(&self) -> &[(Text, Text)] {
        self.0.as_deref().unwrap_or_default()
    }
}

/// No two may have the same key.
impl FromIterator<(Text, Text)> for Metadata {
    fn from_iter<I: IntoIterator<Item = (Text, Text)>>(notes: I) -> Self {
        let mut notes = Vec::from_iter(notes);
        notes.sort_unstable();
        Self((!notes.is_empty()).then(|| notes.into()))
    }
}

impl From<BTreeMap<Text, Text>> for Metadata {
    fn from(notes: BTreeMap<Text, Text>) -> Self {
        notes.into_iter().collect()
    }
}

impl Serialize for Metadata {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(self.notes().iter().map(|(key, value)| (key, value)))
    }
}

impl Default for MetadataChange {
    fn default() -> Self {
        Self::Merge(Arc::default())
    }
}

impl MetadataChange {
    pub fn merging(values: BTreeMap<Text, Option<Text>>) -> Result<Self, String> {
        let texts = || values.keys().chain(values.values().flatten());
        let size: usize = texts().map(|text| text.len()).sum();
        if size > MOST_METADATA_BYTES {
            return Err(format!("keys and values must be at most {MOST_METADATA_BYTES} bytes in all, not {size}"));
        }
        // PostgreSQL cannot store that character, so one such order would stop the sink.
        if texts().any(|text| text.contains('\0')) {
            return Err("must not contain the character U+0000".into());
        }
        Ok(Self::Merge(values.into()))
    }

    pub fn changes_nothing(&self) -> bool {
        matches!(self, Self::Merge(values) if values.is_empty())
    }

    fn new_values(&self) -> impl Iterator<Item = (Text, Text)> {
        let values = if let Self::Merge(values) = self { Some(values.iter()) } else { None };
        values.into_iter().flatten().filter_map(|(key, value)| Some((key.clone(), value.clone()?)))
    }
}

impl<'de> Deserialize<'de> for MetadataChange {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ChangeVisitor)
    }
}

struct ChangeVisitor;

impl<'de> Visitor<'de> for ChangeVisitor {
    type Value = MetadataChange;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object whose values are strings or null, or null")
    }

    fn visit_unit<E>(self) -> Result<MetadataChange, E> {
        Ok(MetadataChange::RemoveAll)
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<MetadataChange, A::Error> {
        MetadataChange::merging(BTreeMap::deserialize(MapAccessDeserializer::new(object))?).map_err(Error::custom)
    }

    // PHP writes an empty object as an empty list.
    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<MetadataChange, A::Error> {
        let first = list.next_element::<IgnoredAny>()?;
        first.map_or(Ok(MetadataChange::default()), |_| Err(Error::invalid_type(Unexpected::Seq, &self)))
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
