//! How the sink reaches PostgreSQL: URLs, roles, TLS and poolers.

use futures_util::future::join_all;

use super::{Stack, expect_failure, expect_the_export, running, sale_on, sink, trade};
use crate::harness::{BINARY, Certificate, Pooler, Postgres, Program, Sql, single_redis};
use seckill::sandbox::RedisServer;

#[tokio::test]
async fn once_the_tables_exist_a_role_that_may_neither_create_nor_delete_is_enough() {
    let stack = Stack::start().await;
    drop(stack.sink().await);
    let grant = "GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO clerk";
    stack.postgres.execute(&format!("CREATE ROLE clerk LOGIN PASSWORD 'p@ss/?'; {grant}")).await;
    let _sink = sink(&stack.redis.url(), &stack.postgres.url().replace("shop:hunter2", "clerk:p%40ss%2F%3F"));
    let sale = sale_on(&stack.service).await;
    trade(&sale, 9).await;
    expect_the_export(&stack.postgres, &sale, 9).await;
}

#[tokio::test]
async fn a_wrong_url_or_password_fails_the_start_and_is_not_repeated() {
    let (redis, mut postgres) =
        tokio::join!(RedisServer::start(&["--requirepass", "right"]), async { Postgres::start().await.unwrap() });
    let (server, database) = (redis.unwrap(), postgres.url());
    let redis = server.url().replace("//", "//:right@");
    for (url, status, cause) in [
        (database.replace("postgres://", "mysql://"), 2, "write it as postgres://"),
        (database.replace("hunter2", "p@hunter2"), 2, "write @ as %40"),
        (format!("{database}?sslmode=always"), 2, "sslmode must be"),
        (format!("{database}?colour=red"), 2, "unknown option `colour`"),
        (format!("{database}?sslmode=require"), 1, "does not support TLS"),
        (database.replace("hunter2", "hunter3"), 1, "password authentication failed"),
        (format!("{database}_typo"), 1, r#"database "postgres_typo" does not exist"#),
    ] {
        expect_failure(sink(&redis, &url), status, cause).await;
    }
    expect_failure(sink("http://:hunter2@127.0.0.1", &database), 2, "--redis: ").await;
    expect_failure(sink(&redis.replace("right", "hunter3"), &database), 1, "cannot use Redis").await;
    postgres.crash();
    expect_failure(sink(&redis, &database), 1, "cannot connect to PostgreSQL at 127.0.0.1:").await;
}

#[tokio::test]
async fn tls_checks_as_much_as_sslmode_asks() {
    let (ours, strangers) = (Certificate::of("localhost"), Certificate::of("localhost"));
    let (redis, postgres) = tokio::join!(single_redis(), async { Postgres::with_tls(&ours.with_key()).await.unwrap() });
    let by_address = |options: &str| sink(&redis.url(), &format!("{}?{options}", postgres.url()));
    let by_name = |options: &str| {
        sink(
            &redis.url(),
            &format!("{}?hostaddr=127.0.0.1&{options}", postgres.url().replace("127.0.0.1", "localhost")),
        )
    };
    let trusting = |mode: &str, root: &Certificate| format!("sslmode={mode}&sslrootcert={}", root.path());

    let _sinks = [
        running(by_address("")).await,
        running(by_address("sslmode=require&channel_binding=require")).await,
        running(by_address(&trusting("verify-ca", &ours))).await,
        running(by_name(&trusting("verify-full", &ours))).await,
    ];
    assert_eq!(postgres.rows("SELECT FROM pg_stat_ssl WHERE ssl").await.len(), 4);
    expect_failure(by_address(&trusting("verify-full", &ours)), 1, "not valid for name").await;
    for mode in ["require", "verify-ca", "verify-full"] {
        expect_failure(by_name(&trusting(mode, &strangers)), 1, "invalid peer certificate").await;
    }
}

#[tokio::test]
async fn the_variables_of_psql_fill_in_the_url() {
    let (ours, strangers, home) =
        (Certificate::of("localhost"), Certificate::of("localhost"), tempfile::tempdir().unwrap());
    let pem = ours.with_key();
    let (redis, plain, encrypted) = tokio::join!(single_redis(), Postgres::start(), Postgres::with_tls(&pem));
    let (redis_url, plain, encrypted) = (redis.url(), plain.unwrap(), encrypted.unwrap());
    let sink_in = |url: &str, variables: &[(&str, &str)]| {
        let own = [("SECKILL_REDIS", &*redis_url), ("SECKILL_POSTGRES", url), ("HOME", home.path().to_str().unwrap())];
        Program::start(BINARY, &["sink"], &[&own, variables].concat())
    };
    let strict = [("PGSSLMODE", "verify-full")];
    expect_failure(sink_in(&plain.url(), &strict), 1, "does not support TLS (with PGSSLMODE from the environment)")
        .await;
    running(sink_in(&format!("{}?sslmode=disable", plain.url()), &strict)).await;

    let (port, our_root, their_root) = (encrypted.port.to_string(), ours.path(), strangers.path());
    let place = [("PGHOST", "localhost"), ("PGHOSTADDR", "127.0.0.1"), ("PGPORT", &port), ("PGDATABASE", "postgres")];
    let login = [("PGUSER", "shop"), ("PGPASSWORD", Postgres::PASSWORD), ("PGAPPNAME", "by variables")];
    let with_only = |more: &[(&str, &str)]| sink_in("postgres://", &[&place[..], &login, &strict, more].concat());
    let _sink = running(with_only(&[("PGSSLROOTCERT", our_root)])).await;
    let sessions =
        "SELECT FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE ssl AND application_name = 'by variables'";
    assert!(!encrypted.rows(sessions).await.is_empty());
    expect_failure(with_only(&[("PGSSLROOTCERT", their_root)]), 1, "invalid peer certificate").await;

    std::fs::create_dir(home.path().join(".postgresql")).unwrap();
    std::fs::copy(their_root, home.path().join(".postgresql/root.crt")).unwrap();
    expect_failure(sink_in(&encrypted.url(), &[("PGSSLMODE", "require")]), 1, "invalid peer certificate").await;
}

#[tokio::test]
async fn behind_pgbouncer_the_sink_and_the_lock_work_and_leave_nothing_on_the_session() {
    use seckill::lock::Lock;
    let stack = Stack::start().await;
    let pooler = Pooler::before(&stack.postgres).await;
    let _sinks =
        [running(sink(&stack.redis.url(), &pooler.url)).await, running(sink(&stack.redis.url(), &pooler.url)).await];
    let lock = seckill::lock::postgres::Client::connect(&pooler.url).await.unwrap().fenced_lock("pooled").unwrap();
    let sale = sale_on(&stack.service).await;
    let take = async || lock.acquire_within(std::time::Duration::from_secs(30)).await.unwrap().token().get();
    let (_, mut tokens) = tokio::join!(trade(&sale, 30), join_all([(); 3].map(|()| take())));
    tokens.sort_unstable();
    assert!(tokens.is_sorted_by(|one, next| one < next), "{tokens:?}");
    expect_the_export(&stack.postgres, &sale, 30).await;
    assert_eq!(pooler.leftovers().await, [""; 0]);
}

#[tokio::test]
async fn the_certificates_of_the_manual_of_postgresql_and_the_options_of_psql_are_taken() {
    let (redis, folder) = (single_redis().await, tempfile::tempdir().unwrap());
    // The first is its own authority, and the second is of version 1 where OpenSSL is older than 3.2.
    let script = "openssl req -new -x509 -nodes -subj /CN=localhost -keyout own.key -out own.crt
        openssl req -new -x509 -nodes -subj /CN=root -keyout root.key -out root.crt
        openssl req -new -nodes -subj /CN=localhost -keyout signed.key -out signed.csr
        openssl x509 -req -in signed.csr -CA root.crt -CAkey root.key -CAcreateserial -out signed.crt";
    let made = std::process::Command::new("sh").args(["-ec", script]).current_dir(&folder).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let path = |name: &str| folder.path().join(name).display().to_string();
    for (name, root, stranger) in [("own", "own.crt", "root.crt"), ("signed", "root.crt", "own.crt")] {
        let pem = ["crt", "key"].map(|kind| std::fs::read_to_string(path(&format!("{name}.{kind}"))).unwrap()).concat();
        let postgres = Postgres::with_tls(&pem).await.unwrap();
        let at = |host: &str, options: &str| {
            sink(&redis.url(), &format!("{}?hostaddr=127.0.0.1&{options}", postgres.url().replace("127.0.0.1", host)))
        };
        let trusting = |root| format!("sslmode=verify-full&sslrootcert={}", path(root));
        running(at("other", "sslmode=require&gssencmode=disable&keepalives_count=3&client_encoding=utf8")).await;
        running(at("localhost", &format!("{}&sslcert={}&sslkey={}", trusting(root), path("own.crt"), path("own.key"))))
            .await;
        expect_failure(at("other", &trusting(root)), 1, "invalid peer certificate").await;
        expect_failure(at("localhost", &trusting(stranger)), 1, "invalid peer certificate").await;
        expect_failure(at("localhost", "gssencmode=require"), 2, "not supported").await;
    }
}
