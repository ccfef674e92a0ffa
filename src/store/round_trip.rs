//! One round trip to one primary: the calls, then the barrier and `WAIT` that they need.

use redis::{Cmd, ServerError, Value};
use tokio::time::Instant;

use super::{Ack, Call, Durability, Node, ServerId, Slot, Store, StoreError};

const BARRIER: &str = include_str!("barrier.lua");

/// Where one call stands.
#[derive(Clone)]
pub enum Progress {
    Unsent,
    /// Redis did not have the script.
    NeedsScript,
    /// Our picture of the servers or of their clocks is out of date.
    Outdated(StoreError),
    /// The slot's keys are split between two primaries until its move ends.
    Migrating(StoreError),
    /// The server is new, and has yet to be checked for lost writes.
    Unadmitted(StoreError),
    /// The call ran, but the barrier behind it did not, so it is run again.
    NeedsBarrier(StoreError),
    Final(Result<Value, StoreError>),
}

impl Progress {
    pub fn is_pending(&self) -> bool {
        !matches!(self, Self::Final(_))
    }

    pub fn into_result(self) -> Result<Value, StoreError> {
        match self {
            Self::Final(result) => result,
            Self::Outdated(error) | Self::Migrating(error) | Self::Unadmitted(error) | Self::NeedsBarrier(error) => {
                Err(error)
            }
            Self::Unsent | Self::NeedsScript => Err(StoreError::not_applied("Redis keeps forgetting its scripts")),
        }
    }
}

/// Sends the calls, which are all for this node, and updates the progress of each.
pub async fn send(store: &Store, node: &Node, mut calls: Vec<(&Call, &mut Progress)>, ack: Ack) {
    let started = Instant::now();
    match round_trip(store, node, &calls, ack).await {
        Ok(news) => calls.iter_mut().zip(news).for_each(|((_, progress), new)| **progress = new),
        Err(failure) => calls.iter_mut().for_each(|(_, progress)| **progress = failure.clone()),
    }
    let failed = calls.iter().any(|(_, progress)| matches!(progress, Progress::Final(Err(_))));
    node.record_round_trip(started.elapsed(), failed);
}

async fn round_trip(
    store: &Store,
    node: &Node,
    calls: &[(&Call, &mut Progress)],
    asked_for: Ack,
) -> Result<Vec<Progress>, Progress> {
    let (policy, failed) = (store.policy, |error| Progress::Final(Err(error)));
    let (health, clock) = node.health_and_clock().ok_or_else(|| Progress::Outdated(node.not_yet_a_primary()))?;
    let healthy_replicas = health.map_err(failed)?;
    let healthy_replicas = if planted!("one-replica-is-enough") { healthy_replicas.min(1) } else { healthy_replicas };
    let server = policy.server_to_use(node).map_err(Progress::Unadmitted)?;
    if asked_for == Ack::Replicas {
        policy.check_takes_writes(node, healthy_replicas).map_err(failed)?;
    }
    let ack = if healthy_replicas == 0 || policy.durability == Durability::Primary { Ack::Primary } else { asked_for };

    let mut commands = script_loads(calls);
    let loads = commands.len();
    commands.extend(calls.iter().map(|(call, _)| call.command(server.as_ref(), &clock)));
    if ack == Ack::Barrier {
        commands.push(barrier(calls));
    }
    let pipeliner = if calls[0].0.is_urgent { &node.urgent_calls } else { &node.calls };
    let replicas = if ack == Ack::Primary { 0 } else { healthy_replicas };
    let unsent =
        |error: StoreError| if error.is_of_another_server() { Progress::Outdated(error) } else { failed(error) };
    let mut replies = pipeliner.send(commands, replicas, server.as_ref()).await.map_err(unsent)?;

    let acknowledgement = replies.split_off(loads + calls.len());
    let own_replies = replies.split_off(loads);
    let shortfall = check_replicated(node, &acknowledgement, healthy_replicas).err();
    let server = server.filter(|_| asked_for != Ack::Primary);
    let progress = |(reply, (call, _)): (Value, &(&Call, _))| {
        // WAIT succeeds after a failed script, so the call's own reply comes first.
        if let Value::ServerError(error) = &reply {
            return refusal(node, first_error(&replies).unwrap_or(error));
        }
        call.receipt.iter().for_each(|receipt| drop(receipt.set(reply.clone())));
        let doubt = shortfall.clone().or_else(|| doubt_if_replaced(store, call.slot, server.as_ref()?, asked_for));
        doubt.unwrap_or(Progress::Final(Ok(reply)))
    };
    Ok(own_replies.into_iter().zip(calls).map(progress).collect())
}

/// The server's successor may have been checked for lost writes while this reply was on its way, and so without it.
fn doubt_if_replaced(store: &Store, slot: Slot, server: &ServerId, ack: Ack) -> Option<Progress> {
    let successor = store.topology().owner(slot)?.server().filter(|present| present != server);
    let unknown = successor.map(|_| StoreError::unknown("the Redis that answered has since been replaced"))?;
    Some(if ack == Ack::Barrier { Progress::NeedsBarrier(unknown) } else { Progress::Final(Err(unknown)) })
}

fn script_loads(calls: &[(&Call, &mut Progress)]) -> Vec<Cmd> {
    let missing = calls.iter().filter(|(_, progress)| matches!(progress, Progress::NeedsScript));
    let mut sources: Vec<&str> = missing.filter_map(|(call, _)| Some(call.script?.source.as_str())).collect();
    sources.dedup();
    sources.iter().map(|source| redis::cmd("SCRIPT").arg("LOAD").arg(source).take()).collect()
}

/// A write in any of the node's slots will do, but not in one that is moving away.
fn barrier(calls: &[(&Call, &mut Progress)]) -> Cmd {
    let staying = calls.iter().find(|(_, progress)| !matches!(progress, Progress::Migrating(_)));
    let slot: Slot = staying.unwrap_or(&calls[0]).0.slot;
    redis::cmd("EVAL").arg(BARRIER).arg(1).arg(format!("seckill:{{{}}}:barrier", slot.tag())).take()
}

fn check_replicated(node: &Node, replies: &[Value], wanted: u32) -> Result<(), Progress> {
    let address = node.address();
    if let Some(error) = first_error(replies) {
        let unknown = StoreError::unknown(format!("Redis at {address} did not replicate: {error}"));
        let is_passing = refusal(node, error).is_pending();
        return Err(if is_passing { Progress::NeedsBarrier(unknown) } else { Progress::Final(Err(unknown)) });
    }
    match replies.last() {
        Some(Value::Int(confirmed)) if *confirmed < i64::from(wanted) && !planted!("short-wait-is-success") => {
            let cause = format!("only {confirmed} of the {wanted} replicas of Redis at {address} confirmed in time");
            Err(Progress::Final(Err(StoreError::unknown(cause))))
        }
        _ => Ok(()),
    }
}

fn first_error(replies: &[Value]) -> Option<&ServerError> {
    replies.iter().find_map(|reply| match reply {
        Value::ServerError(error) => Some(error),
        _ => None,
    })
}

fn refusal(node: &Node, error: &ServerError) -> Progress {
    let cause = format!("Redis at {} said {} {}", node.address(), error.code(), error.details().unwrap_or_default());
    match error.code() {
        // Scripts do not roll back, so one that failed half-way may have written.
        _ if cause.contains("@user_script") => Progress::Final(Err(StoreError::unknown(cause))),
        "NOSCRIPT" => Progress::NeedsScript,
        "ASK" | "TRYAGAIN" => Progress::Migrating(StoreError::not_applied(cause)),
        "READONLY" => {
            node.disconnect();
            Progress::Outdated(StoreError::not_applied(cause))
        }
        // Our own scripts say LATE. If we are still here to read that, the server's clock has jumped.
        "MOVED" | "CLUSTERDOWN" | "LATE" => Progress::Outdated(StoreError::not_applied(cause)),
        "OOM" | "LOADING" | "BUSY" | "MASTERDOWN" | "MISCONF" | "NOREPLICAS" | "NOAUTH" | "NOPERM" => {
            Progress::Final(Err(StoreError::not_applied(cause)))
        }
        _ => Progress::Final(Err(StoreError::unknown(cause))),
    }
}
