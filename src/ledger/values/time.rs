use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Milliseconds since 1970, by Redis's clock. RFC 3339 text in JSON, a number in stored orders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(inline, description = "", extend("format" = "date-time"))]
pub struct Timestamp(#[schemars(with = "String")] pub i64);

impl Timestamp {
    pub fn plus_seconds(self, seconds: u64) -> Self {
        self.plus_millis(seconds.cast_signed() * 1_000)
    }

    pub fn plus_millis(self, milliseconds: i64) -> Self {
        Self(self.0 + milliseconds)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        if output.is_human_readable() { output.collect_str(self) } else { output.serialize_i64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        if !input.is_human_readable() {
            return i64::deserialize(input).map(Self);
        }
        String::deserialize(input)?.parse().map_err(D::Error::custom)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("must be a time with an offset, such as 2027-11-11T00:00:00+08:00, and before 9999-12-30")]
pub struct InvalidTime;

impl FromStr for Timestamp {
    type Err = InvalidTime;

    fn from_str(text: &str) -> Result<Self, InvalidTime> {
        text.trim().parse::<jiff::Timestamp>().map(|time| Self(time.as_millisecond())).map_err(|_| InvalidTime)
    }
}
