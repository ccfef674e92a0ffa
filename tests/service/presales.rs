//! Codes and claims that open one product's presale.

use serde_json::{Value, json};

use crate::harness::{Reply, Sale, Shop, in_seconds};

fn presale(mut more: Value) -> Value {
    (more["stock"], more["opens_at"], more["priority_opens_at"]) =
        (json!(9), json!(in_seconds(600)), json!(in_seconds(-1)));
    more
}

#[tokio::test]
async fn a_code_opens_its_own_presale_until_it_is_withdrawn() {
    let shop = Shop::open().await;
    let sale = shop.sale(presale(json!({"priority_codes": ["FANS2027", 123_456]}))).await;
    let with = |code: Value| sale.order("ann", json!({"code": code, "idempotency_key": code.to_string()}));
    with(json!("")).await.expect("not_open");
    for code in [json!(" fans2027 "), json!(123_456)] {
        with(code).await.expect("created");
    }
    assert!(!with(json!("OTHERS")).await.expect("code_invalid").text.contains("OTHERS"));
    let public = sale.service().call(&format!("GET /products/{}", sale.id), Value::Null).await;
    assert!(public.body["takes_codes"] == true && !public.text.contains("FANS"), "{}", public.text);
    assert_eq!(sale.read("").await["priority_codes"], json!(["123456", "FANS2027"]));

    sale.admin("PATCH", "", json!({"priority_codes": ["short"]})).await.expect_invalid("code number 1");
    sale.admin("PATCH", "", json!({"priority_codes": null})).await.expect("ok");
    with(json!("FANS2027")).await.expect("code_invalid");
    with(json!(123_456)).await.expect("ok");
}

#[tokio::test]
async fn wrong_codes_count_toward_the_users_rate() {
    let shop = Shop::with_flags(&["--user-rate", "1"]).await;
    let sale = Sale::create(&shop.services[..1], presale(json!({"priority_codes": ["FANS2027"]}))).await;
    let guesses =
        futures_util::future::join_all((0..9).map(|it| sale.order("bot", json!({"code": format!("GUESS-{it}")}))));
    assert!(guesses.await.iter().any(|reply| reply.outcome() == "rate_limited"));
}

#[tokio::test]
async fn one_bands_fans_do_not_get_into_anothers_presale() {
    const SECRET: &str = "0123456789abcdef0123456789abcdef";
    let shop = Shop::with_flags(&["--jwt-secret", SECRET, "--jwt-priority-claim", "groups=gold"]).await;
    let buy = async |sale: &Sale<'_>, group: &str| {
        let claims = json!({"sub": "ann", "exp": 4_000_000_000_u64, "groups": ["staff", group]});
        let key = jsonwebtoken::EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
        let token = jsonwebtoken::encode(&jsonwebtoken::Header::default(), &claims, &key).unwrap();
        Reply::to(sale.service().request("POST /purchase").bearer_auth(token).json(&json!({"product_id": sale.id})))
            .await
    };
    let (usual, own) =
        (shop.sale(presale(json!({}))).await, shop.sale(presale(json!({"priority_claim": "owls"}))).await);
    buy(&usual, "owls").await.expect("not_open");
    buy(&usual, "gold").await.expect("created");
    buy(&own, "gold").await.expect("not_open");
    buy(&own, "owls").await.expect("created");
}
