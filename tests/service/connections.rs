//! How long connections are kept, and which give way.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::harness::{BINARY, Program, Sale, Service, free_port, key_of, single_redis, until};

const PATIENCE: Duration = Duration::from_secs(30);

struct Connection(TcpStream);

impl Connection {
    async fn to(address: SocketAddr) -> Self {
        Self(TcpStream::connect(address).await.unwrap())
    }

    /// The status of a request whose head has this many bytes, or `None` if the connection is closed.
    async fn ask(&mut self, bytes: usize) -> Option<u16> {
        let head = format!("{:x<1$}\r\n\r\n", "GET /healthz HTTP/1.1\r\ncookie: ", bytes - 4);
        self.0.write_all(head.as_bytes()).await.ok()?;
        let mut answer = [0; 1_024];
        let length = timeout(PATIENCE, self.0.read(&mut answer)).await.expect("no answer").ok()?;
        str::from_utf8(&answer[..length]).ok()?.split(' ').nth(1)?.parse().ok()
    }

    async fn until_closed(&mut self) {
        let _reset_or_ended = timeout(PATIENCE, self.0.read_to_end(&mut Vec::new())).await.expect("it is still open");
    }

    fn is_closed(&self) -> bool {
        self.0.peek(&mut [0]).now_or_never().is_some()
    }
}

#[tokio::test]
async fn an_idle_connection_outlives_an_unfinished_head() {
    let redis = single_redis().await;
    let service = Service::start(&redis.url(), &[]).await;
    let connect = || Connection::to(service.instance.address);
    let (mut used, mut unused, mut refused) = (connect().await, connect().await, connect().await);
    assert_eq!(used.ask(100).await, Some(200));
    // A body that comes after its refusal is not the start of a head.
    refused.0.write_all(b"PUT /products/1 HTTP/1.1\r\ncontent-length: 2\r\n\r\n").await.unwrap();
    assert!(refused.0.read(&mut [0; 1_024]).await.unwrap() > 0);
    refused.0.write_all(b"{}").await.unwrap();

    let mut dripping = connect().await;
    dripping.0.write_all(b"GET /").await.unwrap();
    until("the slow head's end", || async { dripping.is_closed() || dripping.0.try_write(b"x").is_err() }).await;
    for idle in [&mut used, &mut unused, &mut refused] {
        assert_eq!(idle.ask(100).await, Some(200));
    }
}

#[tokio::test]
async fn a_head_may_have_32_kib_and_no_more() {
    let redis = single_redis().await;
    let service = Service::start(&redis.url(), &[]).await;
    let mut connection = Connection::to(service.instance.address).await;
    for (bytes, status) in [(20_000, 200), (32 * 1024, 200), (32 * 1024 + 1, 431)] {
        assert_eq!(connection.ask(bytes).await, Some(status), "{bytes}");
    }
}

#[tokio::test]
async fn the_longest_idle_connections_give_way_when_open_files_run_out() {
    let (redis, address) = (single_redis().await, format!("127.0.0.1:{}", free_port()));
    let settings =
        [("SECKILL_REDIS", &*redis.url()), ("SECKILL_LISTEN", &address), ("SECKILL_ADMIN_TOKEN", "0123456789abcdef")];
    let service = Program::start("sh", &["-ec", r#"ulimit -n 100; exec "$0" serve"#, BINARY], &settings);
    service.says("Listening").await;
    let (mut slow, mut connections) = (Connection::to(address.parse().unwrap()).await, Vec::new());
    slow.0.write_all(b"GET /healthz HTTP/1.1\r\nunfinished: ").await.unwrap();
    for _ in 0..120 {
        let mut connection = Connection::to(address.parse().unwrap()).await;
        assert_eq!(connection.ask(100).await, Some(200));
        connections.push(connection);
    }
    connections[0].until_closed().await;
    assert_eq!(connections[119].ask(100).await, Some(200));
    assert_eq!(slow.ask(100).await, Some(200), "a head that had begun was cut off");
    assert!(service.log().contains("takes 50 connections") && !service.log().contains("could not be accepted"));
}

#[tokio::test]
async fn idle_connections_give_back_the_memory_of_their_large_requests() {
    let redis = single_redis().await;
    let service = Service::start(&redis.url(), &[]).await;
    let connect = || Connection::to(service.instance.address);
    let (mut small, mut large) = (connect().await, Vec::new());
    assert_eq!(small.ask(100).await, Some(200));
    // Each keeps 44 KiB of the 32 MiB, so 744 would fit.
    let head = "POST /purchase HTTP/1.1\r\ncontent-length: 16384\r\ncookie: ";
    let request = format!("{head:x<32764}\r\n\r\n{:x<16384}", "");
    for _ in 0..700 {
        let mut connection = connect().await;
        connection.0.write_all(request.as_bytes()).await.unwrap();
        assert!(connection.0.read(&mut [0; 1_024]).await.unwrap() > 0);
        large.push(connection);
    }
    large[0].until_closed().await;
    assert_eq!((connect().await.ask(30_000).await, small.ask(100).await), (Some(200), Some(200)));
}

#[tokio::test]
async fn an_export_over_http_1_0_ends_in_a_reset_unless_it_is_whole() {
    let redis = single_redis().await;
    let services = [Service::start(&redis.url(), &[]).await];
    let (sale, service) = (Sale::create(&services, json!({"stock": 200, "segments": 2})).await, &services[0]);
    sale.a_user_of_each_segment().await;
    let route = format!("GET /products/{}/orders", sale.id);
    let export = async || {
        let (Connection(mut stream), mut answer) = (Connection::to(service.instance.address).await, String::new());
        let request = format!("{route} HTTP/1.0\r\nauthorization: Bearer {}\r\n\r\n", service.instance.admin_token);
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.read_to_string(&mut answer).await.map(|_| answer).map_err(|error| error.kind())
    };
    assert!(export().await.unwrap().ends_with(&service.admin(&route, Value::Null).await.text));
    redis.ask::<()>(&["DEL", &key_of(&sale.segments().await[1], "orders")]).await.unwrap();
    sale.until_halted().await;
    assert_eq!(export().await, Err(ErrorKind::ConnectionReset));
}
