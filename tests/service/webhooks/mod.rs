//! `seckill sink --webhook`. Its signatures are checked in `tests/ecosystem/test_webhooks.py`, and it is killed in a drill.

mod deletion;
mod delivery;
mod place;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use seckill::sandbox::RedisServer;
use serde_json::Value;

use crate::harness::{BINARY, Endpoint, Program, Service, http_client};

const SECRET: &str = "whsec_aHVudGVyMiBodW50ZXIyIGh1bnRlcjIgaHVudGVyMg==";
const LAG: &str = r#"seckill_sink_lag{sink="webhook"}"#;

fn sink(redis: &RedisServer, endpoint: &Endpoint, flags: &[&str]) -> Program {
    sink_through(&redis.url(), endpoint, flags)
}

fn sink_through(redis: &str, endpoint: &Endpoint, flags: &[&str]) -> Program {
    let fixed = ["sink", "--redis", redis, "--webhook", &endpoint.url, "--metrics-listen", "127.0.0.1:0"];
    Program::start(BINARY, &[&fixed, flags].concat(), &[("SECKILL_WEBHOOK_SECRET", SECRET)])
}

async fn posting(sink: Program) -> Program {
    sink.says("posting events").await;
    sink
}

async fn metric(sink: &Program, series: &str) -> Option<f64> {
    let url = sink.log().split_once("Listening on ")?.1.lines().next()?.to_owned();
    let text = http_client().get(url + "/metrics").send().await.ok()?.text().await.ok()?;
    text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
}

fn taken() -> Option<Response> {
    Some(StatusCode::NO_CONTENT.into_response())
}

/// The types that came for one user, with each attempt.
fn types_for(endpoint: &Endpoint, user: &str) -> Vec<String> {
    let own = endpoint.requests().into_iter().filter(|(_, body)| body["data"]["user_id"] == user);
    own.map(|(_, body)| body["type"].as_str().unwrap().replace("order.", "")).collect()
}

fn refused() -> Option<Response> {
    Some(StatusCode::NOT_FOUND.into_response())
}

async fn known_sinks(service: &Service) -> Vec<Value> {
    service.admin("GET /sinks", Value::Null).await.expect("ok").body["sinks"].as_array().unwrap().clone()
}
