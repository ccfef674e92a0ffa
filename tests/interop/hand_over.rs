//! Tells a wake-up from a poll. A waiter on either side subscribes, asks once more and sleeps.
//! The holder lets go only once `MONITOR` has shown that, so only a message or a timer can follow.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::future::{join_all, select_all};
use futures_util::{FutureExt, StreamExt};
use redis::aio::Monitor;
use seckill::lock::{Client, Error};
use tokio::time::timeout;

use crate::peer::Actor;
use crate::stage::Stage;

/// At the default lease, our waiter's first poll comes no sooner than this after it began.
const FIRST_POLL: Duration = Duration::from_secs(1);
/// A busy machine can make a wake-up late, but nothing makes a poll early. So one round in time is proof.
const ROUNDS: usize = 8;
/// Redisson's waiter has no poll. It sleeps out the holder's lease, of which 20 s or more are left.
const BEFORE_THE_LEASE_ENDS: Duration = Duration::from_secs(10);
const TO_FALL_ASLEEP: Duration = Duration::from_secs(30);

impl Stage {
    /// Java does each of `hold`. Then `wait` must last until Java has done each of `release`, and
    /// end by a message.
    pub async fn java_wakes_rust<T>(
        &self,
        java: &Actor,
        (hold, release): (&[&str], &[&str]),
        wait: impl AsyncFn(Client) -> Result<T, Error>,
    ) -> T {
        let mut times = Vec::new();
        while times.len() < ROUNDS {
            // A new client has to subscribe, which shows where it stands.
            let client = self.client().await;
            do_each(java, hold).await;
            let (monitors, began) = (self.monitors().await, Instant::now());
            let granted = self.hand_over(monitors, wait(client), do_each(java, release)).await.unwrap();
            match began.elapsed() {
                time if time < FIRST_POLL => return granted,
                time => times.push(time),
            }
        }
        panic!("Rust was not woken before its first poll: {times:?}");
    }

    /// Java's `wait` must last until `release`, and end by a message. Returns Java's answer.
    pub async fn rust_wakes_java(
        &self,
        java: &Actor,
        wait: &str,
        release: impl Future<Output = Result<(), Error>>,
    ) -> String {
        self.hand_over(self.monitors().await, java.ask(wait), release.map(Result::unwrap)).await
    }

    async fn hand_over<T>(
        &self,
        monitors: Vec<Monitor>,
        wait: impl Future<Output = T>,
        release: impl Future<Output = ()>,
    ) -> T {
        let asleep = select_all(monitors.into_iter().map(|monitor| falls_asleep(monitor, &self.name).boxed()));
        let mut wait = pin!(wait);
        tokio::select! {
            _ = &mut wait => panic!("the waiter got in beside the holder"),
            asleep = timeout(TO_FALL_ASLEEP, asleep) => drop(asleep.expect("the waiter never subscribed")),
        }
        tokio::join!(release, soon(wait)).1
    }

    async fn monitors(&self) -> Vec<Monitor> {
        let open = async |url| redis::Client::open(url).unwrap().get_async_monitor().await.unwrap();
        join_all(self.primaries().iter().map(|primary| open(primary.url()))).await
    }
}

pub async fn soon<T>(wait: impl Future<Output = T>) -> T {
    timeout(BEFORE_THE_LEASE_ENDS, wait).await.expect("the waiter was not woken")
}

async fn do_each(java: &Actor, verbs: &[&str]) {
    for verb in verbs {
        java.ask(verb).await;
    }
}

async fn falls_asleep(monitor: Monitor, name: &str) {
    let mut lines = monitor.into_on_message::<String>();
    for step in [&["subscribe", "ssubscribe"][..], &["eval", "evalsha", "get"]] {
        loop {
            let line = lines.next().await.expect("Redis ended MONITOR").to_lowercase();
            let command = line.split('"').nth(1).unwrap_or_default();
            if line.contains(name) && step.contains(&command) && !line.contains(" lua] ") {
                break;
            }
        }
    }
}
