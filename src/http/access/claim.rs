//! A claim that a token may have: one that gives priority, or one that every buyer needs.

use std::str::FromStr;

use serde_json::Value;

/// Claims whose text is a list, with spaces between its entries.
const SCOPES: [&str; 2] = ["scope", "scp"];

/// `NAME=VALUE`, or `NAME` for a claim that is `true`.
#[derive(Clone)]
pub struct Claim {
    pub(super) name: String,
    value: Option<String>,
}

impl FromStr for Claim {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value.trim())));
        if name.trim().is_empty() || value == Some("") {
            return Err("write it as member, or as groups=gold");
        }
        Ok(Self { name: name.trim().into(), value: value.map(Into::into) })
    }
}

impl Claim {
    /// To require a bare name could mean that the claim is there, or that it is true.
    pub fn with_value(text: &str) -> Result<Self, &'static str> {
        let claim = text.parse().ok().filter(|claim: &Self| claim.value.is_some());
        claim.ok_or("write it as NAME=VALUE, such as is_anonymous=false")
    }

    pub(super) fn is_in(&self, claims: &Value) -> bool {
        self.value
            .as_ref()
            .map_or_else(|| *self.find_in(claims) == true, |wanted| self.values_in(claims).contains(wanted))
    }

    /// What the claim is, or lists.
    pub(super) fn values_in(&self, claims: &Value) -> Vec<String> {
        let text = |one: &Value| one.as_str().map_or_else(|| one.to_string(), Into::into);
        match self.find_in(claims) {
            Value::Null => Vec::new(),
            Value::Array(list) => list.iter().map(text).collect(),
            Value::String(scopes) if SCOPES.contains(&&*self.name) => scopes.split(' ').map(Into::into).collect(),
            one => vec![text(one)],
        }
    }

    fn find_in<'a>(&self, claims: &'a Value) -> &'a Value {
        // A name may have dots of its own, as a URL has, or lead into an object, as `realm_access.roles` does.
        claims.get(&self.name).unwrap_or_else(|| self.name.split('.').fold(claims, |outer, it| &outer[it]))
    }
}
