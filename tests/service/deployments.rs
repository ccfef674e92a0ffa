//! The ways that Redis is deployed. Sentinel's failover is a drill.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{BINARY, Certificate, Endpoint, Postgres, Program, Sale, Service, Sql, tally, until};
use seckill::sandbox::{Cluster, RedisServer, SENTINEL_MASTER, primary_and_replica, sentinels_of};

const LEAST_ACL: &str = include_str!("../../deploy/seckill.acl");
const LEAST_SENTINEL_ACL: &str = include_str!("../../deploy/sentinel.acl");

/// Uses every script and command that the service has, from two instances.
async fn run_a_whole_sale(redis: &str, flags: &[&str]) {
    let services = [Service::start(redis, flags).await, Service::start(redis, flags).await];
    let sale = Sale::create(&services, json!({"stock": 30, "segments": 4, "hold_seconds": 2})).await;
    let first = sale.buy_with_key("ann", 10, "k").await.expect("created");
    sale.confirm(&first, Value::Null).await.expect("ok");
    assert_eq!(tally(&join_all((0..40).map(|user| sale.buy(user, 1))).await), [("created", 20), ("sold_out", 20)]);
    sale.until_count("held", 0).await;
    sale.restock(5, "truck").await.expect("ok");
    sale.admin("PATCH", "", json!({"paused": true})).await.expect("ok");
    assert_eq!(sale.read("/users/ann/orders").await["orders"][0]["quantity"], 10);
    assert_eq!(sale.read("/events").await["events"].as_array().unwrap().len(), 42);
    sale.check_stock(json!({"sold": 10, "available": 25})).await;
    assert_eq!(services[0].admin("GET /products", Value::Null).await.body["products"][0]["id"], sale.id);
    sale.admin("DELETE", "?force=true", Value::Null).await.expect("ok");
    run_a_line_with_both_sinks(&services, redis, flags).await;
    assert!(services.iter().all(|service| !service.instance.process.log().contains("hunter")));
}

async fn run_a_line_with_both_sinks(services: &[Service], redis: &str, flags: &[&str]) {
    let (postgres, endpoint) = (Postgres::start().await.unwrap(), Endpoint::start(|_| Some(Default::default())).await);
    let fixed = ["sink", "--redis", redis, "--postgres", &postgres.url(), "--webhook", &endpoint.url];
    let of_redis = flags.chunks(2).filter(|flag| flag[0] != "--min-replicas").flatten().copied();
    let sink = Program::start(
        BINARY,
        &[&fixed[..], &of_redis.collect::<Vec<_>>()].concat(),
        &[("SECKILL_WEBHOOK_SECRET", &"a".repeat(32))],
    );
    sink.says("posting events").await;
    let sale = Sale::create(services, json!({"stock": 1, "limit_per_user": 1, "line": {}})).await;
    sale.until_status(&sale.buy("ann", 1).await, "confirmed").await;
    let is_copied = async || postgres.rows("SELECT FROM seckill_orders WHERE status = 'confirmed'").await.len() == 1;
    until("both sinks", || async { is_copied().await && endpoint.requests().len() == 1 }).await;
    assert!(!sink.log().contains("hunter"));
}

/// Returns the URLs with the user's name and password.
async fn add_user(servers: &[RedisServer], acl: &str) -> String {
    let rules = acl.split_whitespace();
    let command: Vec<&str> = ["ACL", "SETUSER", "shop", "on", ">hunter@2"].into_iter().chain(rules).collect();
    for server in servers {
        server.ask::<()>(&command).await.unwrap();
    }
    RedisServer::urls(servers).replace("//", "//shop:hunter%402@")
}

async fn denied_commands(server: &RedisServer) -> Vec<String> {
    let log: Vec<std::collections::HashMap<String, redis::Value>> = server.ask(&["ACL", "LOG", "100"]).await.unwrap();
    let denied = log.iter().map(|entry| redis::from_redis_value_ref::<String>(&entry["object"]).unwrap());
    // The client library offers its name, and does without.
    denied.filter(|command| command != "client|setinfo").collect()
}

#[tokio::test]
async fn the_published_acl_is_enough_on_a_cluster_and_on_a_primary_with_a_replica() {
    let (cluster, pair) = (Cluster::start(3, &[]).await.unwrap(), primary_and_replica(&[]).await.unwrap());
    for servers in [&cluster.servers[..], &pair] {
        run_a_whole_sale(&add_user(servers, LEAST_ACL).await, &[]).await;
        assert_eq!(join_all(servers.iter().map(denied_commands)).await.concat(), [""; 0]);
    }
}

/// A whole sale leaves many scripts, and many of their branches, unused.
#[test]
fn the_published_acl_has_every_command_of_the_sales_scripts() {
    let (mut paths, mut commands) = (vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("src/sale")], Vec::new());
    while let Some(path) = paths.pop() {
        paths.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        let calls = fs::read_to_string(path).unwrap_or_default().to_lowercase();
        commands.extend(calls.split("redis.call('").skip(1).map(|it| format!("+{}", it.split('\'').next().unwrap())));
    }
    assert!(commands.len() > 50);
    commands.retain(|command| !LEAST_ACL.split_whitespace().any(|allowed| allowed == command));
    assert_eq!(commands, [""; 0]);
}

#[tokio::test]
async fn sentinels_without_a_password_lead_to_a_primary_with_one() {
    let pair = primary_and_replica(&[]).await.unwrap();
    let sentinels = sentinels_of(&pair[0]).await.unwrap();
    add_user(&pair, LEAST_ACL).await;
    let urls = RedisServer::urls(&sentinels).replace("//", "//shop:hunter%402@");
    run_a_whole_sale(&urls, &["--sentinel-master", SENTINEL_MASTER, "--min-replicas", "1"]).await;

    let misnamed = Service::start(&urls, &["--sentinel-master", "other"]).await;
    misnamed.call("GET /readyz", Value::Null).await.expect("unavailable");
}

#[tokio::test]
async fn the_published_acl_is_enough_on_a_sentinel() {
    let pair = primary_and_replica(&[]).await.unwrap();
    let sentinels = sentinels_of(&pair[0]).await.unwrap();
    add_user(&pair, LEAST_ACL).await;
    let urls = add_user(&sentinels, LEAST_SENTINEL_ACL).await;
    // Or an instance that is refused as `shop` would get in without a name.
    for sentinel in &sentinels {
        sentinel.ask::<()>(&["ACL", "SETUSER", "default", "-sentinel|master"]).await.unwrap();
    }
    let services = [Service::start(&urls, &["--sentinel-master", SENTINEL_MASTER]).await];
    until("readiness", || async { services[0].call("GET /readyz", Value::Null).await.status == 200 }).await;
    Sale::create(&services, json!({"stock": 1})).await.buy("ann", 1).await.expect("created");
}

#[tokio::test]
async fn tls_works_with_the_given_authority_and_no_other() {
    let (folder, port) =
        (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    let file = |name: &str, pem: String| {
        std::fs::write(folder.path().join(name), pem).unwrap();
        folder.path().join(name).display().to_string()
    };
    let [ours, other] =
        ["127.0.0.1", "other.example"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    let (certificate, key) = (file("ours.pem", ours.cert.pem()), file("ours.key", ours.signing_key.serialize_pem()));
    let tls = format!(
        "--tls-port {port} --tls-auth-clients no --tls-cert-file {certificate} --tls-key-file {key} --requirepass hunter2"
    );
    let _redis = RedisServer::start(&tls.split(' ').collect::<Vec<_>>()).await.unwrap();

    let url = format!("rediss://:hunter2@127.0.0.1:{port}");
    run_a_whole_sale(&url, &["--redis-ca", &certificate]).await;
    let distrustful = Service::start(&url, &["--redis-ca", &file("other.pem", other.cert.pem())]).await;
    assert!(distrustful.call("GET /readyz", Value::Null).await.expect("unavailable").text.contains("certificate"));
}

#[tokio::test]
async fn tls_shows_a_client_certificate_and_expects_the_given_name() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (server, client) = (Certificate::of("redis.internal"), Certificate::of("shop"));
    let [server_key, client_key] = [&server, &client].map(|certificate| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, certificate.with_key()).unwrap();
        file
    });
    let [server_key, client_key] = [&server_key, &client_key].map(|file| file.path().to_str().unwrap());
    let tls = format!(
        "--tls-port {port} --tls-cert-file {} --tls-key-file {server_key} --tls-ca-cert-file {}",
        server.path(),
        client.path()
    );
    let _redis = RedisServer::start(&tls.split(' ').collect::<Vec<_>>()).await.unwrap();

    let url = format!("rediss://127.0.0.1:{port}");
    let (trust, name) = (["--redis-ca", server.path()], ["--redis-server-name", "redis.internal"]);
    let identity = ["--redis-cert", client.path(), "--redis-key", client_key];
    run_a_whole_sale(&url, &[&trust[..], &name, &identity].concat()).await;
    for too_few in [[&trust[..], &name].concat(), [&trust[..], &identity].concat()] {
        Service::start(&url, &too_few).await.call("GET /readyz", Value::Null).await.expect("unavailable");
    }
    assert!(Service::refusal(&url, &identity[..2]).await.contains("it holds no private key"));
}

#[tokio::test]
async fn a_wrong_password_is_named_and_not_shown() {
    let redis = RedisServer::start(&["--requirepass", "hunter2"]).await.unwrap();
    let service = Service::start(&redis.url().replace("//", "//:hunter3@"), &[]).await;
    let said =
        service.call("GET /readyz", Value::Null).await.expect("unavailable").text + &service.instance.process.log();
    assert!(said.to_lowercase().contains("password") && !said.contains("hunter"), "{said}");
}

#[tokio::test]
async fn a_redis_that_cannot_keep_the_promises_is_refused_with_the_remedy() {
    let evicting = RedisServer::start(&["--maxmemory-policy", "allkeys-lru"]).await.unwrap();
    assert!(Service::refusal(&evicting.url(), &[]).await.contains("noeviction"));

    let without_wait = RedisServer::start(&["--rename-command", "WAIT", "", "--appendonly", "no"]).await.unwrap();
    assert!(Service::refusal(&without_wait.url(), &[]).await.contains("--durability primary"));
    let warned = Service::start(&without_wait.url(), &["--durability", "primary"]).await;
    assert!(warned.instance.process.log().contains("appendonly yes"));
}

#[tokio::test]
async fn a_redis_that_keeps_nothing_is_refused_unless_it_has_lately_had_a_replica() {
    let forgetful = RedisServer::start(&["--appendonly", "no"]).await.unwrap();
    assert!(Service::refusal(&forgetful.url(), &[]).await.contains("CONFIG SET appendonly yes"));

    let flags = ["--appendonly", "no", "--replicaof", "127.0.0.1", &forgetful.port.to_string()];
    let replica = RedisServer::start(&flags).await.unwrap();
    until("the replica", || async { forgetful.has_replica_online().await.unwrap() }).await;
    let _first = Service::start(&forgetful.url(), &[]).await;
    until("the note", || async { replica.ask(&["EXISTS", "seckill:{catalog}:had_a_replica"]).await.unwrap() }).await;
    drop(forgetful);
    replica.ask::<()>(&["REPLICAOF", "NO", "ONE"]).await.unwrap();
    let after_the_failover = [Service::start(&replica.url(), &[]).await];
    Sale::create(&after_the_failover, json!({"stock": 1})).await.buy("ann", 1).await.expect("created");
}

#[tokio::test]
async fn a_redis_that_begins_to_evict_takes_no_writes_but_a_pause() {
    let redis = RedisServer::start(&[]).await.unwrap();
    let services = [Service::start(&redis.url(), &[]).await];
    let sale = Sale::create(&services, json!({"stock": 1_000_000})).await;
    redis.ask::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lfu"]).await.unwrap();
    until("a refusal", || async { sale.buy("ann", 1).await.text.contains("noeviction") }).await;
    sale.restock(1, "k").await.expect("unavailable");
    Sale::named("another", &services).admin("PUT", "", json!({"stock": 1})).await.expect("unavailable");
    sale.admin("PATCH", "", json!({"paused": true})).await.expect("ok");

    redis.ask::<()>(&["CONFIG", "SET", "maxmemory-policy", "noeviction"]).await.unwrap();
    until("the resumption", || async { sale.admin("PATCH", "", json!({"paused": false})).await.status == 200 }).await;
    sale.buy("ann", 1).await.expect("created");
}

#[tokio::test]
async fn a_redis_that_appears_late_is_checked_too() {
    let mut redis = RedisServer::start(&["--maxmemory-policy", "allkeys-lru"]).await.unwrap();
    redis.process.kill();
    let mut service = Service::start(&redis.url(), &[]).await;
    redis.restart().await.unwrap();
    assert_eq!(service.instance.process.exit_status().await.unwrap().code(), Some(1));
}
