use std::time::Duration;

use futures_util::future::try_join_all;
use seckill::lock::postgres::Client;
use seckill::lock::{Error, Lock};
use serde_json::json;

use crate::harness::{Certificate, LockServer, Postgres, Sql, until};
use seckill::sandbox::Proxy;

const LONG: Duration = Duration::from_secs(30);

/// The URL of a new database.
async fn database(server: &Postgres, name: &str) -> String {
    server.execute(&format!("CREATE DATABASE {name}")).await;
    format!("{}{name}", server.url().strip_suffix("postgres").unwrap())
}

async fn execute(url: &str, sql: &str) {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute(sql).await.unwrap();
}

#[tokio::test]
async fn a_fixed_lease_ends_though_its_guard_lives() {
    let server = Postgres::shared().await;
    let lock = server.lock("fixed", LONG).await;
    let old = lock.clone().with_fixed_lease(Duration::from_millis(300)).try_acquire().await.unwrap().unwrap();
    let new = lock.acquire_within(LONG).await.unwrap();
    old.lost().await;
    assert!(new.token() > old.token() && matches!(old.release().await, Err(Error::Lost)));
}

#[tokio::test]
async fn a_lost_reply_costs_neither_the_grant_nor_the_release() {
    let server = Postgres::shared().await;
    let proxy = Proxy::start(server.port).await.unwrap();
    let lock = Postgres::lock_at(proxy.port, "lost-reply", LONG).await.unwrap();
    proxy.lose_reply_to(Postgres::ACQUIRE);
    let guard = lock.acquire_within(LONG / 3).await.unwrap();
    assert!(proxy.has_lost_it());
    proxy.lose_reply_to("pg_notify");
    guard.release().await.unwrap();

    // With no time to ask again, the grant that it never heard of is given back.
    proxy.lose_reply_to(Postgres::ACQUIRE);
    assert!(matches!(lock.try_acquire().await, Err(Error::Unavailable(_))));
    assert!(lock.acquire_within(LONG / 3).await.is_ok());
}

#[tokio::test]
async fn a_hold_its_token_and_the_listener_outlive_a_crash() {
    let mut server = Postgres::start().await.unwrap();
    server.execute("ALTER ROLE shop SET synchronous_commit = off").await;
    server.execute("ALTER SYSTEM SET wal_writer_delay = '10s'").await;
    server.execute("SELECT pg_reload_conf()").await;
    let lock = server.lock("job", 2 * LONG).await;
    let guard = lock.try_acquire().await.unwrap().unwrap();
    server.crash();
    assert!(matches!(lock.try_acquire().await, Err(Error::Unavailable(_))));
    server.run().await.unwrap();

    assert!(lock.try_acquire().await.unwrap().is_none());
    guard.release().await.unwrap();
    assert_eq!(lock.try_acquire().await.unwrap().unwrap().token().get(), 2);
    let listeners = "SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN seckill_locks'";
    until("the client to listen again", || async { server.rows(listeners).await == [json!({"count": 1})] }).await;
}

#[tokio::test]
async fn clients_that_start_together_make_the_tables_once_and_a_later_format_is_refused() {
    let server = Postgres::shared().await;
    let url = database(&server, "formats").await;
    try_join_all((0..4).map(|_| Client::connect(&url))).await.unwrap();
    execute(&url, "UPDATE seckill_lock_format SET version = 2").await;
    let refusal = Client::connect(&url).await.unwrap_err().to_string();
    assert!(refusal.contains("the tables have format 2, and this seckill writes format 1"), "{refusal}");
}

#[tokio::test]
async fn a_role_needs_only_the_documented_rights() {
    let server = Postgres::shared().await;
    let url = database(&server, "rights").await;
    Client::connect(&url).await.unwrap();
    let role = format!(
        "CREATE ROLE clerk LOGIN PASSWORD '{}'; GRANT SELECT ON seckill_lock_format TO clerk;
        GRANT SELECT, INSERT, UPDATE ON seckill_locks TO clerk",
        Postgres::PASSWORD
    );
    execute(&url, &role).await;
    let lock = Client::connect(&url.replace("shop:", "clerk:")).await.unwrap().fenced_lock("job").unwrap();
    lock.try_acquire().await.unwrap().unwrap().release().await.unwrap();
}

#[tokio::test]
async fn a_certificate_is_checked() {
    let (ours, other) = (Certificate::of("127.0.0.1"), Certificate::of("127.0.0.1"));
    let server = Postgres::with_tls(&ours.with_key()).await.unwrap();
    let url = |trusted: &Certificate| format!("{}?sslmode=verify-full&sslrootcert={}", server.url(), trusted.path());
    assert!(Client::connect(&url(&other)).await.unwrap_err().to_string().contains("certificate"));
    let lock = Client::connect(&url(&ours)).await.unwrap().fenced_lock("job").unwrap();
    lock.try_acquire().await.unwrap().unwrap().release().await.unwrap();
}

#[tokio::test]
async fn bad_input_is_named_and_the_password_never_is() {
    let server = Postgres::shared().await;
    assert!(matches!(Client::connect("redis://127.0.0.1").await, Err(Error::InvalidInput(_))));
    let refusal =
        Client::connect(&server.url().replace(Postgres::PASSWORD, "swordfish")).await.unwrap_err().to_string();
    assert!(refusal.contains("password authentication failed") && !refusal.contains("swordfish"), "{refusal}");

    let client = Client::connect(&server.url()).await.unwrap();
    assert!(!format!("{:?}", client.fenced_lock("job")).contains(Postgres::PASSWORD));
    for name in ["a\0", &"a".repeat(1_001)] {
        assert!(matches!(client.fenced_lock(name), Err(Error::InvalidInput(_))));
    }
}

#[tokio::test]
async fn of_several_servers_the_primary_is_found_behind_a_silent_one_and_a_standby() {
    let mut primary = Postgres::start().await.unwrap();
    let standby = primary.start_standby(primary.port).await.unwrap();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hosts = format!("@{},127.0.0.1:{},", silent.local_addr().unwrap(), standby.port);
    for options in ["connect_timeout=1", "connect_timeout=1&target_session_attrs=primary"] {
        let client = Client::connect(&format!("{}?{options}", primary.url().replace('@', &hosts))).await.unwrap();
        client.fenced_lock("found").unwrap().acquire_within(LONG).await.unwrap().release().await.unwrap();
    }
    let refusal = async |attributes: &str| {
        Client::connect(&format!("{}?target_session_attrs={attributes}", standby.url())).await.unwrap_err()
    };
    assert!(matches!(refusal("primary").await, Error::Unavailable(cause) if cause.contains("does not allow writes")));
    assert!(matches!(refusal("standby").await, Error::InvalidInput(cause) if cause.contains("has to write")));
}
