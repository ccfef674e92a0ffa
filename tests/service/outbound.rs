//! Key sets and webhooks, from a network whose way out is a proxy.

use std::slice;
use std::sync::Arc;

use axum::response::IntoResponse;
use parking_lot::Mutex;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::harness::{BINARY, Certificate, Endpoint, Program, Sale, Service, single_redis, until};

/// Its URL, and the first line of each request. Every tunnel leads to this one port.
async fn proxy_to(port: u16) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, asked) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let (url, noted) = (format!("http://{}", listener.local_addr().unwrap()), Arc::clone(&asked));
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while client.read_line(&mut head).await.unwrap() > 2 {}
            noted.lock().extend(head.lines().next().map(Into::into));
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
    (url, asked)
}

#[tokio::test]
async fn https_goes_through_the_proxy_unless_its_host_is_exempt_and_plain_http_never() {
    let certificate = Certificate::of("localhost");
    for (scheme, exempt, is_proxied) in
        [("https", "shop.example", true), ("https", "localhost", false), ("http", "", false)]
    {
        let redis = single_redis().await;
        let service = Service::start(&redis.url(), &[]).await;
        let shop = Endpoint::start(|_| Some(r#"{"keys": []}"#.into_response())).await;
        let mut port = reqwest::Url::parse(&shop.url).unwrap().port().unwrap();
        if scheme == "https" {
            port = certificate.serve_in_front_of(port).await;
        }
        let ((proxy, asked), url) = (proxy_to(port).await, format!("{scheme}://localhost:{port}"));
        let settings = [
            ("HTTPS_PROXY", &*proxy),
            ("HTTP_PROXY", &proxy),
            ("NO_PROXY", exempt),
            ("SSL_CERT_FILE", certificate.path()),
            ("SECKILL_REDIS", &redis.url()),
            ("SECKILL_ADMIN_TOKEN", "0123456789abcdef"),
            ("SECKILL_WEBHOOK_SECRET", "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5"),
        ];
        let start = |words: String| Program::start(BINARY, &words.split(' ').collect::<Vec<_>>(), &settings);
        let reader = start(format!("serve --listen 127.0.0.1:0 --jwt-jwks {url} --jwt-issuer id --jwt-audience shop"));
        reader.says("read the identity provider's keys").await;
        let _sink = start(format!("sink --webhook {url} --webhook-from start"));
        Sale::create(slice::from_ref(&service), json!({"stock": 1})).await.buy("ann", 1).await.expect("created");
        until("the webhook", || async { shop.requests().iter().any(|(_, body)| body["data"]["user_id"] == "ann") })
            .await;
        let tunnels = vec![format!("CONNECT localhost:{port} HTTP/1.1"); if is_proxied { 2 } else { 0 }];
        assert_eq!(*asked.lock(), tunnels);
    }
}
