//! Who has priority: an admin's word, a claim in the buyer's token, or a code.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::ledger::{Refusal, Rules};

const MOST_CODES: usize = 1_000;
/// In characters. A shorter code could be guessed.
const CODE_LENGTHS: RangeInclusive<usize> = 6..=64;

/// As it was typed, without the spaces around it. It is a secret, so no error and no `Debug` shows it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PresaleCode(Arc<str>);

/// By their text in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<PresaleCode>")]
#[schemars(inline, with = "Vec<PresaleCode>", extend("maxItems" = 1_000))]
pub struct PresaleCodes(Arc<BTreeMap<PresaleCode, PresaleCode>>);

/// What a request brings that may give it priority. Only a segment's rules tell whether it does.
#[derive(Clone, Debug, Default)]
pub struct Pass {
    pub is_from_an_admin: bool,
    pub claim: Option<Arc<PriorityClaim>>,
    pub code: Option<PresaleCode>,
}

/// The claim of a buyer's token that `--jwt-priority-claim` names.
#[derive(Debug)]
pub struct PriorityClaim {
    /// It has the value that the flag looks for.
    pub is_the_usual: bool,
    pub values: Vec<String>,
}

impl Rules {
    pub fn gives_priority(&self, pass: Option<&Pass>) -> Result<bool, Refusal> {
        let Some(Pass { is_from_an_admin, claim, code }) = pass else { return Ok(false) };
        if code.as_ref().is_some_and(|code| !self.priority_codes.0.contains_key(&code.folded())) {
            return Err(Refusal::CodeInvalid);
        }
        let is_wanted = |claim: &Arc<PriorityClaim>| match &self.priority_claim {
            Some(wanted) => claim.values.iter().any(|value| **value == **wanted),
            None => claim.is_the_usual,
        };
        Ok(*is_from_an_admin || code.is_some() || claim.as_ref().is_some_and(is_wanted))
    }
}

impl Pass {
    /// `None` if it brings nothing, as nearly every request does. A form sends an empty code where none was typed.
    pub fn new(
        is_from_an_admin: bool,
        claim: Option<Arc<PriorityClaim>>,
        code: Option<PresaleCode>,
    ) -> Option<Arc<Self>> {
        let code = code.filter(|code| !code.0.is_empty());
        (is_from_an_admin || claim.is_some() || code.is_some()).then(|| Self { is_from_an_admin, claim, code }.into())
    }
}

impl PresaleCode {
    pub fn new(text: &str) -> Self {
        Self(text.trim().into())
    }

    fn folded(&self) -> Self {
        Self(self.0.to_lowercase().into())
    }
}

impl PresaleCodes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

impl TryFrom<Vec<PresaleCode>> for PresaleCodes {
    type Error = String;

    fn try_from(codes: Vec<PresaleCode>) -> Result<Self, String> {
        if codes.len() > MOST_CODES {
            return Err(format!("a product has at most {MOST_CODES} codes, not {}", codes.len()));
        }
        let is_unfit = |PresaleCode(text): &PresaleCode| {
            !CODE_LENGTHS.contains(&text.chars().count()) || text.contains(char::is_control)
        };
        if let Some(place) = codes.iter().position(is_unfit) {
            let (least, most) = CODE_LENGTHS.into_inner();
            return Err(format!("code number {} must have {least} to {most} printable characters", place + 1));
        }
        Ok(Self(Arc::new(codes.into_iter().map(|code| (code.folded(), code)).collect())))
    }
}

impl Serialize for PresaleCodes {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_seq(self.0.values())
    }
}

impl<'de> Deserialize<'de> for PresaleCode {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::String(text) => Ok(Self::new(&text)),
            Value::Number(digits) if digits.is_u64() => Ok(Self::new(&digits.to_string())),
            _ => Err(D::Error::custom("a code must be a string")),
        }
    }
}

impl JsonSchema for PresaleCode {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "PresaleCode".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let types: &[&str] = if generator.contract().is_deserialize() { &["string", "integer"] } else { &["string"] };
        json_schema!({"type": types})
    }
}

impl fmt::Debug for PresaleCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PresaleCode(…)")
    }
}
