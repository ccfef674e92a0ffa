//! Where the keys of buyers' tokens come from, and which tokens count. Tokens and key sets of an independent
//! library are in `tests/ecosystem/test_sign_in.py`.

use std::slice;
use std::sync::Arc;

use axum::response::IntoResponse;
use data_encoding::{BASE64URL, BASE64URL_NOPAD, HEXUPPER};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use rcgen::{KeyPair, PublicKeyData};
use seckill::sandbox::RedisServer;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::recipe::run_in_a_shell;
use crate::harness::{Endpoint, Reply, Sale, Service, single_redis, until};

const SECRET: &str = "a secret of thirty-two characters";
const OF_THE_SHOP: [&str; 4] = ["--jwt-issuer", "https://id.example", "--jwt-client-id", "web"];

/// A service with a product on sale.
struct Counter {
    service: Service,
    product: String,
}

impl Counter {
    async fn open(redis: &RedisServer, flags: &[&str]) -> Self {
        let service = Service::start(&redis.url(), flags).await;
        Self { product: Sale::create(slice::from_ref(&service), json!({"stock": 9_999})).await.id, service }
    }

    async fn with_key_set(redis: &RedisServer, place: &str) -> Self {
        Self::open(redis, &[&["--jwt-jwks", place][..], &OF_THE_SHOP].concat()).await
    }

    async fn buy(&self, token: &str) -> Reply {
        let body = json!({"product_id": self.product});
        Reply::to(self.service.request("POST /purchase").bearer_auth(token).json(&body)).await
    }

    async fn readiness(&self) -> u16 {
        self.service.call("GET /readyz", Value::Null).await.status
    }
}

fn token(key: &EncodingKey, header: &Header, mut claims: Value) -> String {
    (claims["sub"], claims["exp"]) = (json!("ann"), json!(4_000_000_000_u64));
    jsonwebtoken::encode(header, &claims, key).unwrap()
}

fn shops_token(key: &EncodingKey, algorithm: Algorithm, kid: &str) -> String {
    let header = Header { kid: Some(kid.into()), ..Header::new(algorithm) };
    token(key, &header, json!({"iss": "https://id.example", "client_id": "web"}))
}

fn signed_by(key: &KeyPair, algorithm: Algorithm, kid: &str) -> String {
    shops_token(&EncodingKey::from_ec_pem(key.serialize_pem().as_bytes()).unwrap(), algorithm, kid)
}

fn key_set(key: &KeyPair, kid: &str) -> Option<String> {
    let [x, y] = [1..33, 33..65].map(|part| BASE64URL_NOPAD.encode(&key.der_bytes()[part]));
    Some(json!({"keys": [{"kty": "EC", "crv": "P-256", "kid": kid, "x": x, "y": y}]}).to_string())
}

/// Serves the document as it then stands. With `None`, it never answers.
async fn provider_of(document: Option<String>) -> (Endpoint, Arc<Mutex<Option<String>>>) {
    let document = Arc::new(Mutex::new(document));
    let served = Arc::clone(&document);
    (Endpoint::start(move |_| served.lock().clone().map(IntoResponse::into_response)).await, document)
}

#[tokio::test]
async fn only_access_tokens_of_the_shops_own_apps_and_accounts_buy() {
    let flags = "--jwt-audience shop,api --jwt-client-id web,ios --jwt-require-claim is_anonymous=false \
        --jwt-require-claim scp=buy --jwt-secret";
    let redis = single_redis().await;
    let counter = Counter::open(&redis, &flags.split(' ').chain([SECRET]).collect::<Vec<_>>()).await;
    let buy = async |typ: Option<&str>, changes: Value| {
        let mut claims = json!({"aud": "shop", "client_id": "web", "is_anonymous": false, "scp": "read buy"});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let header = Header { typ: typ.map(Into::into), ..Header::default() };
        counter.buy(&token(&EncodingKey::from_secret(SECRET.as_bytes()).unwrap(), &header, claims)).await
    };
    for changes in [json!({"aud": ["bank", "api"]}), json!({"client_id": null, "azp": "ios"}), json!({"scp": ["buy"]})]
    {
        buy(None, changes).await.expect("created");
    }
    for (changes, cause) in [
        (json!({"aud": "bank"}), "`aud`"),
        (json!({"aud": "shop,api"}), "`aud`"),
        (json!({"client_id": "other", "azp": "web"}), "`client_id`"),
        (json!({"client_id": null, "azp": "other"}), "`azp`"),
        (json!({"client_id": null}), "`client_id`"),
        (json!({"is_anonymous": true}), "`is_anonymous`"),
        (json!({"is_anonymous": null}), "`is_anonymous`"),
        (json!({"scp": "read buyer"}), "`scp`"),
    ] {
        assert!(buy(None, changes.clone()).await.expect("unauthorized").text.contains(cause), "{changes}");
    }
    for (typ, outcome) in [("jwt", "created"), ("AT+JWT", "created"), ("logout+jwt", "unauthorized")] {
        buy(Some(typ), json!({})).await.expect(outcome);
    }
}

#[tokio::test]
async fn every_key_of_a_pem_file_is_used_and_one_that_cannot_be_is_refused() {
    let (redis, file) = (single_redis().await, NamedTempFile::new().unwrap());
    let kinds = [
        &rcgen::PKCS_ECDSA_P256_SHA256,
        &rcgen::PKCS_ECDSA_P256_SHA256,
        &rcgen::PKCS_ECDSA_P384_SHA384,
        &rcgen::PKCS_ED25519,
    ];
    let keys = kinds.map(|kind| KeyPair::generate_for(kind).unwrap());
    let flags = ["--jwt-public-key", file.path().to_str().unwrap()];
    std::fs::write(&file, keys.iter().map(KeyPair::public_key_pem).collect::<String>()).unwrap();
    assert!(Service::refusal(&redis.url(), &flags).await.contains("key number 4"));

    // The certificate is of a P-384 key, and has P-256's identifier elsewhere in it.
    let mut certificate = rcgen::CertificateParams::default();
    certificate.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::Other(vec![1, 2, 840, 10045, 3, 1, 7])];
    let blocks = [keys[0].public_key_pem(), keys[1].public_key_pem(), certificate.self_signed(&keys[2]).unwrap().pem()];
    std::fs::write(&file, format!("\u{feff}{}", blocks.concat().replace('\n', "\r\n"))).unwrap();
    let counter = Counter::open(&redis, &flags).await;
    for (key, algorithm) in keys.iter().zip([Algorithm::ES256, Algorithm::ES256, Algorithm::ES384]) {
        counter.buy(&signed_by(key, algorithm, "any")).await.expect("created");
    }
}

#[tokio::test]
async fn an_rsa_key_works_in_every_form_and_with_pss_unless_it_names_its_algorithm() {
    let (redis, file) = (single_redis().await, NamedTempFile::new().unwrap());
    let (private, path) = (run_in_a_shell("openssl genrsa 2048", &[]).await, file.path().to_str().unwrap());
    let export =
        async |form: &str| run_in_a_shell(&format!(r#"echo "$KEY" | openssl rsa {form}"#), &[("KEY", &private)]).await;
    let key = EncodingKey::from_rsa_pem(private.as_bytes()).unwrap();
    let outcomes = async |counter: &Counter, kid: &str| {
        let [plain, pss] = [Algorithm::RS256, Algorithm::PS256].map(|algorithm| shops_token(&key, algorithm, kid));
        [counter.buy(&plain).await.status, counter.buy(&pss).await.status]
    };
    for form in ["-pubout", "-RSAPublicKey_out"] {
        std::fs::write(&file, export(form).await).unwrap();
        assert_eq!(
            outcomes(&Counter::open(&redis, &["--jwt-public-key", path]).await, "any").await,
            [201; 2],
            "{form}"
        );
    }

    let modulus =
        HEXUPPER.decode(export("-noout -modulus").await.trim().split('=').nth(1).unwrap().as_bytes()).unwrap();
    let keys = json!({"keys": [
        {"kty": "RSA", "kid": "padded", "e": "AQAB", "n": BASE64URL.encode(&modulus)},
        {"kty": "RSA", "kid": "signed", "e": "AQAB", "n": BASE64URL.encode(&[&[0], &modulus[..]].concat())},
        {"kty": "RSA", "kid": "named", "e": "AQAB", "n": BASE64URL_NOPAD.encode(&modulus), "alg": "RS256"},
    ]});
    std::fs::write(&file, keys.to_string()).unwrap();
    let counter = Counter::with_key_set(&redis, path).await;
    for (kid, statuses) in [("padded", [201, 201]), ("signed", [201, 201]), ("named", [201, 401])] {
        assert_eq!(outcomes(&counter, kid).await, statuses, "{kid}");
    }
}

#[tokio::test]
async fn known_keys_outlast_a_provider_that_hangs_and_a_withdrawn_one_stops_working() {
    let redis = single_redis().await;
    let [old, new] = [(); 2].map(|()| KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap());
    let (provider, document) = provider_of(Some("x".repeat(300_000))).await;
    let counter = Counter::with_key_set(&redis, &provider.url).await;
    let (of_old, of_new) = (signed_by(&old, Algorithm::ES256, "old"), signed_by(&new, Algorithm::ES256, "new"));
    counter.buy(&of_old).await.expect("unavailable");
    *document.lock() = key_set(&old, "old");
    until("the first keys", || async { counter.buy(&of_old).await.status == 201 }).await;

    *document.lock() = None;
    until("a third read", || async { counter.buy(&of_new).await.status == 401 && provider.requests().len() == 3 })
        .await;
    counter.buy(&signed_by(&old, Algorithm::ES256, "old")).await.expect("created");
    *document.lock() = key_set(&new, "new");
    until("the new key", || async { counter.buy(&of_new).await.status == 201 }).await;
    counter.buy(&of_old).await.expect("unauthorized");
    let log = counter.service.instance.process.log();
    assert!(log.contains("over 262144 bytes") && log.contains("no answer") && !log.contains("hunter"), "{log}");
    assert!(provider.requests().len() <= 5);
}

#[tokio::test]
async fn an_instance_is_ready_once_it_has_read_keys_and_an_empty_set_withdraws_them_all() {
    let redis = single_redis().await;
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let (provider, document) = provider_of(Some(String::new())).await;
    let counter = Counter::with_key_set(&redis, &provider.url).await;
    until("a first try", || async { !provider.requests().is_empty() }).await;
    assert_eq!(counter.readiness().await, 503);
    *document.lock() = key_set(&key, "only");
    until("readiness", || async { counter.readiness().await == 200 }).await;
    let [known, unknown] = ["only", "other"].map(|kid| signed_by(&key, Algorithm::ES256, kid));
    counter.buy(&known).await.expect("created");

    *document.lock() = Some(json!({"keys": []}).to_string());
    // An unknown key has the set read again.
    until("the key to go", || async {
        [counter.buy(&unknown).await.status, counter.buy(&known).await.status] == [401; 2]
    })
    .await;
    assert_eq!(counter.readiness().await, 200);
}
