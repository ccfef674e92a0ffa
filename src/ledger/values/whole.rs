//! Whole numbers that carry their bounds.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

pub type Stock = Whole<0, 1_000_000_000_000>;
pub type Quantity = Whole<1, 1_000_000>;
pub type UserLimit = Whole<1, 1_000_000_000_000>;
pub type SegmentCount = Whole<1, 256>;
pub type BatchSize = Whole<1, 1_000>;
pub type FeedLimit = Whole<1, 1_000>;
pub type EntriesPerUser = Whole<1, 10>;
pub type Pace = Whole<1, 1_000_000>;
pub type Capacity = Whole<1, 1_000_000_000>;
pub type HoldSeconds = Whole<1, { 30 * 24 * 60 * 60 }>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct Whole<const MIN: u64, const MAX: u64>(u64);

impl<const MIN: u64, const MAX: u64> Whole<MIN, MAX> {
    pub const MIN: Self = Self(MIN);
    pub const MAX: Self = Self(MAX);

    pub fn new(value: u64) -> Option<Self> {
        (MIN..=MAX).contains(&value).then_some(Self(value))
    }

    /// The nearest value within the bounds.
    pub fn clamped(value: u64) -> Self {
        Self(value.clamp(MIN, MAX))
    }

    pub fn get(self) -> u64 {
        self.0
    }
}

impl<'de, const MIN: u64, const MAX: u64> Deserialize<'de> for Whole<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_u64(Bounds)
    }
}

impl<const MIN: u64, const MAX: u64> JsonSchema for Whole<MIN, MAX> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Whole{MIN}To{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "integer", "minimum": MIN, "maximum": MAX})
    }
}

struct Bounds<const MIN: u64, const MAX: u64>;

impl<const MIN: u64, const MAX: u64> Visitor<'_> for Bounds<MIN, MAX> {
    type Value = Whole<MIN, MAX>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a whole number from {MIN} to {MAX}")
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Self::Value, E> {
        Whole::new(value).ok_or_else(|| E::invalid_value(Unexpected::Unsigned(value), &self))
    }

    // Some encoders write 2 as 2.0.
    fn visit_f64<E: Error>(self, value: f64) -> Result<Self::Value, E> {
        let whole = Whole::new(value as u64).filter(|whole| whole.0 as f64 == value);
        whole.ok_or_else(|| E::invalid_value(Unexpected::Float(value), &self))
    }
}
