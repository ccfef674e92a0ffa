//! Runs each call of `docs/integrating.md` as it is written there. Only the places differ: hosts, and each `…`.

use axum::Json;
use axum::response::IntoResponse;
use data_encoding::BASE64URL_NOPAD;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::harness::recipe::{blocks_in, commands_in, path_with_seckill, run_in_a_shell};
use crate::harness::{Endpoint, Postgres, Program, Sql, free_port, in_seconds, single_redis, until};

const GUIDE: &str = include_str!("../../docs/integrating.md");
const STAFF_TOKEN: &str = "the-token-of-the-staff";

/// The guide's commands that have not been run yet.
struct Guide(Vec<String>);

impl Guide {
    fn take(&mut self, text: &str) -> String {
        let position = self.0.iter().position(|command| command.contains(text));
        self.0.remove(position.unwrap_or_else(|| panic!("the guide has no command with `{text}`")))
    }
}

/// Its key set, and a token for `ann`.
async fn identity_provider() -> (Endpoint, String) {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let [x, y] = [1..33, 33..65].map(|part| BASE64URL_NOPAD.encode(&key.public_key_raw()[part]));
    let set = json!({"keys": [{"kty": "EC", "crv": "P-256", "x": x, "y": y}]});
    let claims = json!({"sub": "ann", "exp": u32::MAX, "iss": "https://id.example/", "aud": "shop"});
    let key = EncodingKey::from_ec_pem(key.serialize_pem().as_bytes()).unwrap();
    let token = jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &key).unwrap();
    (Endpoint::start(move |_| Some(Json(&set).into_response())).await, token)
}

#[tokio::test]
async fn each_call_of_the_guide_does_what_the_guide_says() {
    let (redis, postgres, (provider, jwt)) =
        (single_redis().await, Postgres::start().await.unwrap(), identity_provider().await);
    let shop = Endpoint::start(|_| Some(().into_response())).await;
    let (mut guide, path, listen) =
        (Guide(commands_in(GUIDE)), path_with_seckill(), format!("127.0.0.1:{}", free_port()));
    let tokens = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&tokens, blocks_in(GUIDE, "")[0].replace('…', "-and-the-rest-of-it")).unwrap();
    let start = |command: String| {
        let command = command
            .replace("--redis …", &format!("--redis {}", redis.url()))
            .replace("https://id.example/.well-known/jwks.json", &format!("'{}'", provider.url))
            .replace("https://shop.example/seckill", &format!("'{}'", shop.url))
            .replace("postgres://shop:PASSWORD@db.example/shop", &postgres.url())
            .replace("seckill s", "exec seckill s");
        let file = tokens.path().to_str().unwrap();
        let settings =
            [("SECKILL_LISTEN", &*listen), ("SECKILL_ADMIN_TOKEN", STAFF_TOKEN), ("SECKILL_ADMIN_TOKENS", file)];
        Program::start("sh", &["-ec", &command], &[&[("PATH", &*path), ("NO_PROXY", "*")], &settings[..]].concat())
    };
    let service = start(guide.take("seckill serve"));
    service.says("Listening").await;
    let webhooks = start(format!("{}\n{}", guide.take("SECKILL_WEBHOOK_SECRET"), guide.take("--webhook")));
    let _table = start(guide.take("--postgres"));
    webhooks.says("posting events").await;

    let (server, until_then) = (format!("http://{listen}"), in_seconds(3_600));
    let create = "seckill product create sneaker --variant 42=9 --hold 15m";
    run_in_a_shell(create, &[("SECKILL_SERVER", &server), ("SECKILL_ADMIN_TOKEN", STAFF_TOKEN)]).await;
    let call_as = async |token: &str, command: &str, order: &Value| -> Value {
        let order = order["order_id"].as_str().unwrap_or_default();
        let environment = [("SECKILL_SERVER", &*server), ("TOKEN", token), ("ORDER", order), ("UNTIL", &until_then)];
        serde_json::from_str(&run_in_a_shell(command, &environment).await).unwrap()
    };
    let call = async |command: &str, order: &Value| call_as("5c1e-and-the-rest-of-it", command, order).await;

    let (purchase, confirm, give_up) = (guide.take("/purchase"), guide.take("/confirm"), guide.take("-X POST"));
    let order = call_as(&jwt, &purchase, &Value::Null).await;
    assert_eq!(order["status"], "held", "{order}");
    assert_eq!(call(&guide.take("/users/ann/orders"), &order).await["orders"], json!([order]));
    assert_eq!(call(&guide.take("expires_at"), &order).await["version"], 2);
    for _ in 0..2 {
        assert_eq!(call(&confirm, &order).await["status"], "confirmed");
    }
    assert_eq!(call(&confirm.replace("pi_1", "pi_2"), &order).await["code"], "order_confirmed");
    assert_eq!(call(&give_up, &order).await["code"], "order_confirmed");
    assert_eq!(call(&guide.take("refund"), &order).await["refunded"], true);
    let another = call(&purchase.replace("cart-9", "cart-10"), &Value::Null).await;
    assert_eq!(call(&give_up, &another).await["status"], "cancelled");
    assert_eq!(call(&confirm, &another).await["code"], "order_cancelled");
    assert_eq!(guide.0, [""; 0], "these were not run");

    until("each event", || async { shop.requests().len() == 6 }).await;
    let poll = blocks_in(GUIDE, "sql")[0].trim().trim_end_matches(';').replace("$1", "0");
    let is_cancelled = |row: &&Value| row["status"] == "cancelled";
    until("both orders", || async { postgres.rows(&poll).await.iter().filter(is_cancelled).count() == 2 }).await;
}
