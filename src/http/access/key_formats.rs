//! Public keys, from a PEM file or a JSON Web Key Set.

use anyhow::{Context, Result, ensure};
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};
use serde::Deserialize;
use serde_json::Value;
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5912::{ID_RSASSA_PSS, RSA_ENCRYPTION, SECP_256_R_1, SECP_384_R_1};
use x509_cert::spki::SubjectPublicKeyInfoOwned;

use super::keys::Key;

/// Every key in the file is used, so one that cannot be is an error.
pub fn from_pem(pem: &str) -> Result<Vec<Key>> {
    ensure!(!pem.contains("PRIVATE KEY"), "it holds a private key; give the public one");
    let key = |(number, block): (usize, &str)| {
        from_pem_block(&format!("-----BEGIN{block}"))
            .with_context(|| format!("its key number {number} is no RSA, P-256 or P-384 public key in PEM form"))
    };
    let keys: Vec<Key> = pem.split("-----BEGIN").enumerate().skip(1).map(key).collect::<Result<_>>()?;
    ensure!(!keys.is_empty(), "it holds no RSA, P-256 or P-384 public key in PEM form");
    Ok(keys)
}

fn from_pem_block(block: &str) -> Option<Key> {
    let rsa = |key| Some(Key { id: None, key, algorithms: AlgorithmFamily::Rsa.algorithms().into() });
    let parsed = pem::parse(block).ok()?;
    let info = match parsed.tag() {
        "RSA PUBLIC KEY" => return rsa(DecodingKey::from_rsa_pem(block.as_bytes()).ok()?),
        "CERTIFICATE" => Certificate::from_der(parsed.contents()).ok()?.tbs_certificate.subject_public_key_info,
        _ => SubjectPublicKeyInfoOwned::from_der(parsed.contents()).ok()?,
    };
    let bytes = info.subject_public_key.as_bytes()?;
    if matches!(info.algorithm.oid, RSA_ENCRYPTION | ID_RSASSA_PSS) {
        return rsa(DecodingKey::from_rsa_der(bytes));
    }
    let algorithm = match info.algorithm.parameters.as_ref()?.decode_as().ok()? {
        SECP_256_R_1 => Algorithm::ES256,
        SECP_384_R_1 => Algorithm::ES384,
        _ => return None,
    };
    Some(Key { id: None, key: DecodingKey::from_ec_der(bytes), algorithms: vec![algorithm] })
}

/// A provider also lists keys for encryption, and kinds that are newer than this code. Those are left out.
pub fn from_jwks(document: &[u8]) -> Result<Vec<Key>> {
    #[derive(Deserialize)]
    struct Set {
        keys: Vec<Value>,
    }
    let set = serde_json::from_slice::<Set>(document.strip_prefix("\u{feff}".as_bytes()).unwrap_or(document)).ok();
    let set = set.context("it is no JSON object with `keys`; give the provider's jwks_uri")?;
    Ok(set.keys.into_iter().filter_map(signing_key).collect())
}

fn signing_key(mut json: Value) -> Option<Key> {
    // The standard forbids padding, and some providers add it.
    for number in ["n", "e", "x", "y"] {
        if let Some(Value::String(base64)) = json.get_mut(number) {
            base64.truncate(base64.trim_end_matches('=').len());
        }
    }
    let named: Option<Algorithm> = json["alg"].as_str().map(str::parse).transpose().ok()?;
    let jwk = serde_json::from_value::<Jwk>(json).ok()?;
    let algorithms = match &jwk.algorithm {
        _ if jwk.common.public_key_use.as_ref().is_some_and(|it| *it != PublicKeyUse::Signature) => return None,
        AlgorithmParameters::RSA(_) => named.map_or_else(|| AlgorithmFamily::Rsa.algorithms().into(), |it| vec![it]),
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => vec![Algorithm::ES256],
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P384 => vec![Algorithm::ES384],
        AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => vec![Algorithm::EdDSA],
        // A shared secret in a public document would let anyone sign.
        _ => return None,
    };
    let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() == algorithms[0].family())?;
    Some(Key { id: jwk.common.key_id, key, algorithms })
}
