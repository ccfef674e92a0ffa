//! Text that callers choose: 1 to 128 bytes without control characters.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

const MAX_BYTES: usize = 128;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidText {
    #[error("must not be empty")]
    Empty,
    #[error("must be at most {MAX_BYTES} bytes, not {0}")]
    TooLong(usize),
    #[error("must not contain control characters")]
    Control,
    // URL libraries fold these away, so no route could name them.
    #[error("must not be `.` or `..`")]
    Dots,
    #[error("must be a string or an integer")]
    WrongType,
}

fn checked(text: &str) -> Result<Arc<str>, InvalidText> {
    match text {
        "" => Err(InvalidText::Empty),
        "." | ".." => Err(InvalidText::Dots),
        _ if text.len() > MAX_BYTES => Err(InvalidText::TooLong(text.len())),
        _ if !is_printable_ascii(text) && text.contains(char::is_control) => Err(InvalidText::Control),
        _ => Ok(text.into()),
    }
}

/// It has no early exit, so that it looks at many bytes at once.
fn is_printable_ascii(text: &str) -> bool {
    text.bytes().fold(true, |all, byte| all & (b' '..=b'~').contains(&byte))
}

/// In JSON, an integer of any size means its digits.
fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Arc<str>, D::Error> {
    if !input.is_human_readable() {
        return checked(<&str>::deserialize(input)?).map_err(D::Error::custom);
    }
    let json = <&RawValue>::deserialize(input)?.get();
    let text = match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(without_escapes) if !json.as_bytes().contains(&b'\\') => Cow::Borrowed(without_escapes),
        None if json.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => Cow::Borrowed(json),
        _ => serde_json::from_str(json).map_err(|_| D::Error::custom(InvalidText::WrongType))?,
    };
    checked(&text).map_err(D::Error::custom)
}

fn schema(generator: &mut SchemaGenerator) -> Schema {
    let types: &[&str] = if generator.contract().is_deserialize() { &["string", "integer"] } else { &["string"] };
    json_schema!({
        "type": types,
        "minLength": 1,
        "maxLength": MAX_BYTES,
        "pattern": r"^[^\u0000-\u001f\u007f-\u009f]+$",
        "not": {"enum": [".", ".."]},
    })
}

macro_rules! text_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(#[serde(deserialize_with = "deserialize")] Arc<str>);

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                schema(generator)
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidText;

            fn from_str(text: &str) -> Result<Self, InvalidText> {
                checked(text).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_type! {
    /// Names one sale.
    ProductId
}
text_type! {
    /// Names one of a product's variants, such as a size.
    VariantId
}
text_type! {
    /// Names stock that several variants share, such as a hall.
    PoolId
}
text_type! {
    /// What a claim of a buyer's token must be, or list.
    ClaimValue
}
text_type! {
    /// The shop's name for a buyer.
    UserId
}
text_type! {
    /// Makes a repeated request count once.
    IdempotencyKey
}
text_type! {
    /// The shop's own note on an order, such as a cart id.
    Reference
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Result<String, String> {
        serde_json::from_str::<UserId>(json).map(|id| id.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn an_integer_means_its_digits() {
        assert_eq!(read("101").unwrap(), "101");
        assert_eq!(read("123456789012345678901234567890").unwrap(), "123456789012345678901234567890");
        assert_eq!(read(r#""\u5f20 \"3\"""#).unwrap(), "张 \"3\"");
    }

    #[test]
    fn what_is_no_id_is_refused_with_the_reason() {
        let long = format!("\"{}\"", "张".repeat(43));
        let cases =
            [("\"\"", "empty"), ("\"..\"", "`..`"), (r#""a\u0085""#, "control"), (&long, "129"), ("1.5", "integer")];
        for (json, reason) in cases {
            assert!(read(json).unwrap_err().contains(reason), "{json}");
        }
    }
}
