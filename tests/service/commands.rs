use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use rustix::process::{Pid, kill_process};
use serde_json::{Value, json};

use crate::harness::{BINARY, Endpoint, Program, Reply, Sale, Service, http_client, single_redis, until};
use seckill::sandbox::Signal;

fn seckill(arguments: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments.split(' '));
    command
}

#[track_caller]
fn expect_failure(output: &Output, status: i32, cause: &str) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && stderr.contains(cause), "{}: {stderr}", output.status);
}

/// Kills the demo should the test fail.
struct Demo(Child);

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The ports of the Redis servers whose folders are in `folder`.
fn redis_ports(folder: &Path) -> Vec<u16> {
    let logs = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path().join("redis.log"));
    let port = |log: String| log.split_once("port=").unwrap().1.split('.').next().unwrap().parse().unwrap();
    logs.map(|log| port(std::fs::read_to_string(log).unwrap())).collect()
}

#[tokio::test]
async fn the_demo_sells_with_the_curl_that_it_prints_and_leaves_no_redis_behind() {
    for stop in [Signal::INT, Signal::TERM, Signal::KILL] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = seckill("demo --listen 127.0.0.1:0");
        let mut demo =
            Demo(command.env("TMPDIR", folder.path()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let lines = BufReader::new(demo.0.stdout.take().unwrap()).lines().map(Result::unwrap);
        let welcome: Vec<String> = lines.take_while(|line| !line.starts_with("Ctrl-C")).collect();
        let curl = welcome.iter().find_map(|line| line.trim().strip_prefix("curl ")).unwrap();
        let (url, body) = curl.split_once(" -d ").unwrap();
        let http = http_client();
        Reply::to(http.post(url).body(body.trim_matches('\'').to_owned())).await.expect("created");
        Reply::to(http.get(url.replace("purchase", "metrics"))).await.expect("ok");
        let product = Reply::to(http.get(url.replace("purchase", "products/101"))).await.body;
        assert_eq!((&product["total"], &product["segments"]), (&json!(100), &json!(5)));

        let ports = redis_ports(folder.path());
        assert_eq!(ports.len(), 6);
        kill_process(Pid::from_child(&demo.0), stop).unwrap();
        assert_eq!(demo.0.wait().unwrap().success(), stop != Signal::KILL);
        until("Redis to end", || async { ports.iter().all(|port| TcpStream::connect(("127.0.0.1", *port)).is_err()) })
            .await;
        assert!(stop == Signal::KILL || redis_ports(folder.path()).is_empty());
    }
}

#[test]
fn a_demo_that_cannot_start_says_why() {
    expect_failure(
        &seckill("demo --listen 127.0.0.1:0").env("PATH", "/nowhere").output().unwrap(),
        1,
        "apt install redis-server",
    );
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    expect_failure(
        &seckill(&format!("demo --listen {}", taken.local_addr().unwrap())).output().unwrap(),
        1,
        "--listen",
    );
}

#[test]
fn wrong_usage_exits_2_with_its_cause_and_no_password() {
    let cases = [
        ("serve", "--redis"),
        ("serve --redis http://shop:hunter2@127.0.0.1", "Redis URL 1"),
        ("serve --redis redis://127.0.0.1:1 --listen 0.0.0.0:0", "--admin-token"),
        ("serve --redis redis://127.0.0.1:1 --admin-token=", "--admin-token"),
        ("serve --redis redis://127.0.0.1:1 --request-timeout 5", "250ms"),
        ("compare --seconds 0", "--seconds"),
    ];
    for (arguments, cause) in cases {
        let output = seckill(arguments).output().unwrap();
        expect_failure(&output, 2, cause);
        assert!(!String::from_utf8_lossy(&output.stderr).contains("hunter2"));
    }
}

#[tokio::test]
async fn what_is_unsafe_or_can_never_work_does_not_start() {
    let (redis, provider) = (single_redis().await, Endpoint::start(|_| None).await);
    let mut without_a_token =
        Program::start(BINARY, &["serve", "--redis", &redis.url(), "--listen", "127.0.0.1:0"], &[]);
    assert!(without_a_token.exit_status().await == Some(2) && without_a_token.log().contains("--admin-token"));
    let (key_set, secret) = (format!("--jwt-jwks {}", provider.url), format!("--jwt-secret {}", "hunter2-".repeat(4)));
    for (flags, cause) in [
        ("--admin-token hunter2-hunter2", "16 characters"),
        (&secret[..secret.len() - 1], "32 bytes"),
        ("--jwt-secret=-----BEGIN_PUBLIC_KEY-----hunter2", "--jwt-public-key"),
        (&key_set, "needs --jwt-issuer"),
        (&format!("{key_set} --jwt-issuer id"), "--jwt-audience or"),
        (&format!("{key_set} --jwt-audience shop"), "needs --jwt-issuer"),
        (&format!("{key_set} --jwt-issuer= --jwt-audience shop"), "empty"),
        (&format!("{secret} --jwt-audience shop,"), "empty"),
        (&format!("{secret} --jwt-require-claim email"), "NAME=VALUE"),
        ("--cors-origin https://*.shop.example", "list each origin"),
        ("--cors-origin localhost:3000", "https://shop.example"),
        ("--cors-origin wss://shop.example", "https://shop.example"),
        ("--cors-origin https://shop.example/sale", "no path"),
    ] {
        let said = Service::refusal(&redis.url(), &flags.split(' ').collect::<Vec<_>>()).await;
        assert!(said.contains("status: 2") && said.contains(cause) && !said.contains("hunter2"), "{flags}: {said}");
    }
}

#[test]
fn what_primary_durability_loses_in_a_failover_is_healed() {
    let folder = tempfile::tempdir().unwrap();
    let mut drill = seckill("drill stale-replica --durability primary --seed 1 --json out.json");
    let output = drill.current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let results: Value = serde_json::from_slice(&std::fs::read(folder.path().join("out.json")).unwrap()).unwrap();
    assert!(results["rows"][0]["own_check_ok"] == true && results["rows"][0]["lost"] == 0, "{results}");
}

#[tokio::test]
async fn compare_audits_every_arm_and_leaves_other_products_alone() {
    let (redis, folder) = (single_redis().await, tempfile::tempdir().unwrap());
    let services = [Service::start(&redis.url(), &[]).await];
    let theirs = Sale::create(&services, json!({"stock": 3})).await;
    let flags =
        format!("compare --seconds 0.6 --connections 8 --json out.json --report out.html --redis {}", redis.url());
    let output = seckill(&flags).current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let rows = serde_json::from_str::<Value>(&read("out.json")).unwrap()["rows"].as_array().unwrap().clone();
    let arms: Vec<Value> = rows.iter().map(|row| json!([row["segments"], row["batch"], row["work_ms"]])).collect();
    let expected = [[1, 1, 0], [2, 1, 0], [1, 256, 0], [2, 256, 0], [1, 1, 1], [4, 1, 1], [16, 1, 1], [64, 1, 1]];
    assert_eq!(json!(arms), json!(expected));
    assert!(rows.iter().all(|row| row["audit_ok"] == true && row["acknowledged"].as_u64() > Some(0)));
    assert!(read("out.html").contains("<svg") && !read("out.html").contains("src="));
    let products = services[0].admin("GET /products", Value::Null).await.body;
    assert_eq!(products["products"].as_array().unwrap().len(), 1);
    theirs.check_stock(json!({"available": 3})).await;
}
