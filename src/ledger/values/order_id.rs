//! Which segment is a user's home, and what their orders are called. Both are stored, so the hashes and
//! their inputs must never change.

use std::fmt;
use std::hash::Hasher;
use std::str::FromStr;

use data_encoding::BASE32_NOPAD;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use siphasher::sip128::{Hasher128, SipHasher24};

use crate::ledger::{IdempotencyKey, SegmentIndex, UserId};

/// One creation of a product. A product made again under the same id shares nothing with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CreationId(u64);

impl CreationId {
    /// Keeps the 48 bits that an order id has room for.
    pub fn new(random: u64) -> Self {
        Self(random >> 16)
    }

    /// What the id of each of its orders begins with: the nine characters that hold nothing else.
    pub fn order_id_prefix(self) -> String {
        OrderId { creation: self, segment: 0, key: OrderKey([0; 13]) }.to_string()[..9].into()
    }
}

impl fmt::Display for CreationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

impl FromStr for CreationId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

/// Which set of keys a creation has. A restore writes the product anew, in a later era.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edition {
    pub creation: CreationId,
    /// 0 until the first restore.
    pub era: u64,
}

impl fmt::Display for Edition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { creation, era: 0 } => creation.fmt(f),
            Self { creation, era } => write!(f, "{creation}.{era}"),
        }
    }
}

/// An order's name within its segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OrderKey(pub [u8; 13]);

/// A restock's name within its segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RestockKey(pub u128);

/// Keys a product's hashes, so that nobody can guess an order id or aim users at one segment.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(pub [u8; 16]);

impl Secret {
    pub fn home_segment(&self, user: &UserId, segments: usize) -> SegmentIndex {
        (self.hash(&[user]) % segments as u128) as SegmentIndex
    }

    /// The same user and key give the same order, so a replay needs no table of its own.
    pub fn order_key(&self, user: &UserId, key: &IdempotencyKey) -> OrderKey {
        let [bytes @ .., _, _, _] = self.hash(&[user, key]).to_le_bytes();
        OrderKey(bytes)
    }

    /// A restock belongs to one segment, so that its key is looked for in one place.
    pub fn restock(&self, key: &IdempotencyKey, segments: usize) -> (SegmentIndex, RestockKey) {
        // The empty first part keeps it apart from every order's key, since no user's id is empty.
        let hash = self.hash(&["", key]);
        ((hash % segments as u128) as SegmentIndex, RestockKey(hash))
    }

    fn hash(&self, parts: &[&str]) -> u128 {
        let mut hasher = SipHasher24::new_with_key(&self.0);
        for part in parts {
            hasher.write(part.as_bytes());
            // No part holds a control character, so this keeps ("ab", "c") apart from ("a", "bc").
            hasher.write(&[0]);
        }
        hasher.finish128().as_u128()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}

/// All that is needed to find an order, as 32 capital letters and digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(inline, with = "String", extend("pattern" = "^[A-Za-z0-9]{1,32}$"))]
pub struct OrderId {
    pub creation: CreationId,
    pub segment: SegmentIndex,
    pub key: OrderKey,
}

#[derive(Debug, thiserror::Error)]
#[error("an order id is 32 letters and digits")]
pub struct InvalidOrderId;

impl fmt::Display for OrderId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = [0; 20];
        bytes[..6].copy_from_slice(&self.creation.0.to_be_bytes()[2..]);
        bytes[6] = self.segment;
        bytes[7..].copy_from_slice(&self.key.0);
        f.write_str(BASE32_NOPAD.encode_mut_str(&bytes, &mut [0; 32]))
    }
}

impl FromStr for OrderId {
    type Err = InvalidOrderId;

    /// Ignores case, which payment providers and spreadsheets do not always keep.
    fn from_str(text: &str) -> Result<Self, InvalidOrderId> {
        let bytes = BASE32_NOPAD.decode(text.trim().to_ascii_uppercase().as_bytes()).map_err(|_| InvalidOrderId)?;
        let [a, b, c, d, e, f, segment, key @ ..] = <[u8; 20]>::try_from(bytes).map_err(|_| InvalidOrderId)?;
        Ok(Self { creation: CreationId(u64::from_be_bytes([0, 0, a, b, c, d, e, f])), segment, key: OrderKey(key) })
    }
}

impl Serialize for OrderId {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for OrderId {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: Secret = Secret(*b"0123456789abcdef");

    fn key(user: &str, key: &str) -> OrderKey {
        SECRET.order_key(&user.parse().unwrap(), &key.parse().unwrap())
    }

    #[test]
    fn homes_and_order_ids_are_the_same_in_every_build() {
        let segment = SECRET.home_segment(&"ann".parse().unwrap(), 256);
        let id = OrderId { creation: CreationId::new(0x0123_4567_89ab_cdef), segment, key: key("ann", "k") };
        assert_eq!(id.to_string(), "AERUKZ4JVMDKPEVOM4JQBNGKBBRBHPDQ");
        assert_eq!(id.to_string().to_lowercase().parse::<OrderId>().unwrap(), id);
    }

    #[test]
    fn a_user_and_a_key_do_not_run_together() {
        assert_ne!(key("ab", "c"), key("a", "bc"));
    }
}
