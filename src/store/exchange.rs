//! One round trip to one primary: the calls, then the barrier and `WAIT` that they need.

use std::sync::LazyLock;
use std::time::Instant;

use redis::{ServerError, Value};

use super::{Ack, Call, Durability, Node, Policy, Script, StoreError};

static BARRIER: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("barrier.lua")));

/// Where one call stands.
#[derive(Clone)]
pub enum Answer {
    Unsent,
    /// Redis did not have the script.
    NeedsScript,
    /// The slot is elsewhere or on its way there.
    Misrouted(StoreError),
    Final(Result<Value, StoreError>),
}

impl Answer {
    pub fn is_pending(&self) -> bool {
        !matches!(self, Self::Final(_))
    }

    pub fn is_misrouted(&self) -> bool {
        matches!(self, Self::Misrouted(_))
    }

    pub fn into_result(self) -> Result<Value, StoreError> {
        match self {
            Self::Final(result) => result,
            Self::Misrouted(error) => Err(error),
            Self::Unsent | Self::NeedsScript => Err(StoreError::not_applied("Redis keeps forgetting its scripts")),
        }
    }
}

pub async fn exchange(node: &Node, mut share: Vec<(&Call, &mut Answer)>, ack: Ack, policy: Policy) {
    let started = Instant::now();
    match round_trip(node, &share, ack, policy).await {
        Ok(answers) => share.iter_mut().zip(answers).for_each(|((_, answer), new)| **answer = new),
        Err(failure) => share.iter_mut().for_each(|(_, answer)| **answer = failure.clone()),
    }
    let failed = share.iter().any(|(_, answer)| matches!(answer, Answer::Final(Err(_))));
    node.record_round_trip(started.elapsed(), failed);
}

async fn round_trip(
    node: &Node,
    share: &[(&Call, &mut Answer)],
    ack: Ack,
    policy: Policy,
) -> Result<Vec<Answer>, Answer> {
    let healthy_replicas = match node.health() {
        Ok(replicas) => replicas,
        Err(error) if node.is_new() => return Err(Answer::Misrouted(error)),
        Err(error) => return Err(Answer::Final(Err(error))),
    };
    if ack == Ack::Replicas {
        policy.check_replicas(node, healthy_replicas).map_err(|error| Answer::Final(Err(error)))?;
    }
    let ack = if healthy_replicas == 0 || policy.durability == Durability::Primary { Ack::Primary } else { ack };
    let first = share[0].0;

    let mut missing: Vec<&str> = share
        .iter()
        .filter(|(_, answer)| matches!(answer, Answer::NeedsScript))
        .filter_map(|(call, _)| Some(call.script?.source.as_str()))
        .collect();
    missing.dedup();
    let mut commands: Vec<_> =
        missing.iter().map(|source| redis::cmd("SCRIPT").arg("LOAD").arg(source).take()).collect();
    commands.extend(share.iter().map(|(call, _)| call.command.clone()));
    if ack == Ack::Barrier {
        let key = format!("seckill:{{{}}}:barrier", first.slot.tag());
        commands.push(redis::cmd("EVAL").arg(&BARRIER.source).arg(1).arg(key).take());
    }

    let convoys = if first.urgent { &node.urgent_convoys } else { &node.convoys };
    let replicas = if ack == Ack::Primary { 0 } else { healthy_replicas };
    let mut replies = convoys.send(commands, replicas).await.map_err(|error| Answer::Final(Err(error)))?;
    let acknowledgement = replies.split_off(missing.len() + share.len());
    let calls = replies.split_off(missing.len());
    if let Some(error) = first_error(&replies) {
        return Err(refusal(node, error));
    }
    let shortfall = check_replicated(node, &acknowledgement, healthy_replicas).err();
    let answer = |reply: Value| match (reply, &shortfall) {
        // WAIT succeeds after a failed script, so the call's own reply comes first.
        (Value::ServerError(error), _) => refusal(node, &error),
        (_, Some(shortfall)) => Answer::Final(Err(shortfall.clone())),
        (reply, None) => Answer::Final(Ok(reply)),
    };
    Ok(calls.into_iter().map(answer).collect())
}

fn check_replicated(node: &Node, replies: &[Value], wanted: u32) -> Result<(), StoreError> {
    let address = node.address();
    match (first_error(replies), replies.last()) {
        (Some(error), _) => Err(StoreError::unknown(format!("Redis at {address} did not replicate: {error}"))),
        (None, Some(Value::Int(confirmed))) if *confirmed < i64::from(wanted) => Err(StoreError::unknown(format!(
            "only {confirmed} of the {wanted} replicas of Redis at {address} confirmed in time"
        ))),
        _ => Ok(()),
    }
}

fn first_error(replies: &[Value]) -> Option<&ServerError> {
    replies.iter().find_map(|reply| match reply {
        Value::ServerError(error) => Some(error),
        _ => None,
    })
}

fn refusal(node: &Node, error: &ServerError) -> Answer {
    let cause = format!("Redis at {} said {} {}", node.address(), error.code(), error.details().unwrap_or_default());
    match error.code() {
        // Scripts do not roll back, so one that failed half-way may have written.
        _ if cause.contains("@user_script") => Answer::Final(Err(StoreError::unknown(cause))),
        "NOSCRIPT" => Answer::NeedsScript,
        "MOVED" | "ASK" | "TRYAGAIN" | "CLUSTERDOWN" | "READONLY" => Answer::Misrouted(StoreError::not_applied(cause)),
        "OOM" | "LOADING" | "BUSY" | "MASTERDOWN" | "MISCONF" | "NOREPLICAS" | "NOAUTH" | "NOPERM" => {
            Answer::Final(Err(StoreError::not_applied(cause)))
        }
        _ => Answer::Final(Err(StoreError::unknown(cause))),
    }
}
