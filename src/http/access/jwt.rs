//! Buyers' tokens.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use jsonwebtoken::dangerous::insecure_decode_claims;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Header, Validation, get_current_timestamp};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use siphasher::sip128::SipHasher24;

use super::Claim;
use super::keys::{KeySet, Keys};
use crate::http::{Code, Problem};
use crate::ledger::{PriorityClaim, UserId};

/// How far the issuer's clock may run ahead of ours, in seconds.
const CLOCK_SKEW: u64 = 30;
/// Twice this many verified tokens are remembered at most, in about 14 MiB.
const REMEMBERED: usize = 50_000;
/// A provider signs other things with the same keys, such as the notice of a logout.
const TYPES: [&str; 2] = ["JWT", "at+jwt"];
const NO_JWT: &str = "it is not a JWT with `exp` and a user id as `sub`";

/// What a token must say, beside being signed and in date.
#[derive(Default)]
pub struct Expected {
    /// One of these, or none if there are none.
    pub audiences: Vec<String>,
    pub issuer: Option<String>,
    /// One of these, or any if there are none.
    pub client_ids: Vec<String>,
    /// All of these.
    pub required: Vec<Claim>,
    pub priority: Option<Claim>,
}

/// Takes only each key's own algorithms, whatever a token's header asks for.
pub struct JwtVerifier {
    keys: Arc<Keys>,
    expected: Expected,
    /// Its key is secret, so nobody can make a token with the hash of another.
    hasher: SipHasher24,
    /// By their hash, since a signature costs several times the rest of a purchase. When the first
    /// map is full it takes the place of the second.
    verified: Mutex<[HashMap<u128, Verified>; 2]>,
}

/// Whom a token is of.
#[derive(Clone)]
pub struct Bearer {
    pub user: UserId,
    pub priority_claim: Option<Arc<PriorityClaim>>,
}

#[derive(Clone)]
struct Verified {
    bearer: Bearer,
    expires: u64,
    /// It is verified again under any other, since its key may have been withdrawn.
    generation: u32,
}

#[derive(Deserialize)]
struct Claims {
    sub: UserId,
    /// If it is absent, the library refuses the token.
    #[serde(default)]
    exp: f64,
    client_id: Option<Value>,
    azp: Option<Value>,
}

impl JwtVerifier {
    pub fn new(keys: Arc<Keys>, expected: Expected) -> Self {
        Self { keys, expected, hasher: SipHasher24::new_with_key(&rand::random()), verified: Mutex::default() }
    }

    /// Until the keys have been read, no buyer can be served.
    pub fn check_ready(&self) -> Result<(), Problem> {
        check_was_read(&self.keys.current())
    }

    pub(super) async fn bearer_of(&self, token: &str) -> Result<Bearer, Problem> {
        let hash = self.hasher.hash(token.as_bytes()).as_u128();
        let known = self.verified.lock().iter().find_map(|tokens| tokens.get(&hash).cloned());
        let still_holds =
            |it: &Verified| get_current_timestamp() < it.expires && it.generation == self.keys.generation();
        if let Some(known) = known.filter(still_holds) {
            return Ok(known.bearer);
        }
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused(NO_JWT))?;
        if header.typ.as_ref().is_some_and(|typ| !TYPES.iter().any(|known| known.eq_ignore_ascii_case(typ))) {
            return Err(refused("its `typ` is neither JWT nor at+jwt"));
        }
        let set = Box::pin(self.keys.knowing(header.kid.as_deref())).await;
        check_was_read(&set)?;
        let verified = self.verify(token, &header, &set).map_err(|reason| refused(&reason))?;
        let [newer, older] = &mut *self.verified.lock();
        if newer.len() == REMEMBERED {
            *older = std::mem::take(newer);
        }
        newer.insert(hash, verified.clone());
        Ok(verified.bearer)
    }

    fn verify(&self, token: &str, header: &Header, set: &KeySet) -> Result<Verified, String> {
        let named = || set.keys.iter().filter(|key| key.may_be(header.kid.as_deref()));
        let first = named().next().ok_or("the identity provider has no key with its `kid`")?;
        let mut decoded = Err(ErrorKind::InvalidAlgorithm.into());
        for key in named().filter(|key| key.algorithms.contains(&header.alg)) {
            decoded = jsonwebtoken::decode::<Claims>(token, &key.key, &self.validation(header.alg));
            if !decoded.as_ref().is_err_and(|error| *error.kind() == ErrorKind::InvalidSignature) {
                break;
            }
        }
        let claims = decoded.map(|token| token.claims).map_err(|error| match error.kind() {
            ErrorKind::ExpiredSignature => "it has expired".into(),
            ErrorKind::ImmatureSignature => "it is not valid yet".into(),
            ErrorKind::InvalidSignature => "its signature is wrong".into(),
            ErrorKind::InvalidAlgorithm => format!("its `alg` is not among its key's, {:?}", first.algorithms),
            ErrorKind::InvalidAudience => "its `aud` is not the service's --jwt-audience".into(),
            ErrorKind::InvalidIssuer => "its `iss` is not the service's --jwt-issuer".into(),
            ErrorKind::MissingRequiredClaim(claim) => format!("it has no `{claim}`"),
            _ => NO_JWT.to_owned(),
        })?;
        let Expected { client_ids, required, priority, .. } = &self.expected;
        let client_id = claims.client_id.or(claims.azp).unwrap_or_default();
        if !client_ids.is_empty() && !client_ids.iter().any(|expected| client_id == **expected) {
            return Err("its `client_id` or `azp` is not the service's --jwt-client-id".into());
        }
        // Its signature has just been checked.
        let all_claims = LazyCell::new(|| insecure_decode_claims::<Value>(token).unwrap_or_default());
        if let Some(missing) = required.iter().find(|claim| !claim.is_in(&all_claims)) {
            return Err(format!("its `{}` is not as the service's --jwt-require-claim asks", missing.name));
        }
        let read = |claim: &Claim| PriorityClaim {
            is_the_usual: claim.is_in(&all_claims),
            values: claim.values_in(&all_claims),
        };
        let priority_claim = priority.as_ref().map(read).filter(|claim| !claim.values.is_empty()).map(Arc::new);
        let bearer = Bearer { user: claims.sub, priority_claim };
        Ok(Verified { bearer, expires: claims.exp as u64, generation: set.generation })
    }

    fn validation(&self, algorithm: Algorithm) -> Validation {
        let mut validation = Validation::new(algorithm);
        validation.validate_nbf = true;
        // `leeway` loosens both `nbf` and `exp`. The next setting tightens `exp` again, so only `nbf` is lenient.
        validation.leeway = CLOCK_SKEW;
        validation.reject_tokens_expiring_in_less_than = CLOCK_SKEW;
        if !self.expected.audiences.is_empty() {
            validation.set_audience(&self.expected.audiences);
            validation.required_spec_claims.insert("aud".into());
        }
        if let Some(issuer) = &self.expected.issuer {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".into());
        }
        validation
    }
}

fn check_was_read(set: &KeySet) -> Result<(), Problem> {
    if set.was_read() {
        return Ok(());
    }
    Err(Problem::new(Code::Unavailable, "the identity provider's keys have not been read yet"))
}

fn refused(reason: &str) -> Problem {
    Problem::new(Code::Unauthorized, format!("the bearer token is refused: {reason}"))
}
