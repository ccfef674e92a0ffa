//! The inside of A and B: what a recipe has to work with.

use std::collections::HashSet;
use std::fmt::Display;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use redis::{FromRedisValue, Value};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Recipe;
use super::connections::Connections;
use super::event::{Event, Kind};
use super::stock::Stock;

/// Carries the [`Part`], which may hold a password.
pub(super) const PART_VARIABLE: &str = "SECKILL_LAB_PART";
/// The step between reading the stock and writing it.
pub(super) const READ: &str = "read";
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Part {
    pub recipe: Recipe,
    pub name: String,
    /// Names both the lock and the stock.
    pub key: String,
    pub lock_server: String,
    pub stock_server: String,
    pub lease: Duration,
    pub clock_ahead: Duration,
    /// After this step it waits for SIGUSR1. Its background work goes on.
    pub halt_after: Option<String>,
}

pub(super) struct Instance {
    pub part: Part,
    pub servers: Connections,
    /// Without one it neither speaks nor sells, and only locks and unlocks.
    role: Option<Role>,
}

struct Role {
    said: Mutex<HashSet<String>>,
    go_on: Mutex<Option<Signal>>,
}

/// The whole life of a process that the lab started.
pub async fn run() -> Result<()> {
    let part = std::env::var(PART_VARIABLE).context("only `seckill lab` runs this command")?;
    let role = Role { said: Mutex::default(), go_on: Mutex::new(Some(signal(SignalKind::user_defined1())?)) };
    let me = Instance { role: Some(role), ..Instance::idle(serde_json::from_str(&part)?) };
    me.note("asks for the lock");
    me.part.recipe.run(&me).await?;
    me.say(Kind::Finished, "is done");
    Ok(())
}

impl Instance {
    pub fn idle(part: Part) -> Self {
        Self { servers: Connections::to(&part.lock_server), part, role: None }
    }

    /// The lock's key, this instance's name, and the lease in milliseconds.
    pub fn terms(&self) -> (&str, &str, String) {
        (&self.part.key, &self.part.name, self.part.lease.as_millis().to_string())
    }

    /// This instance's wall clock, in milliseconds.
    pub fn clock(&self) -> u128 {
        (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + self.part.clock_ahead).as_millis()
    }

    pub async fn wait(&self) {
        tokio::time::sleep(RETRY_PAUSE).await;
    }

    /// What every recipe guards. Without a token, the stock takes any write.
    pub async fn sell(&self, token: Option<u64>) -> Result<()> {
        if self.role.is_none() {
            return Ok(());
        }
        let stock = Stock::new(&self.part.stock_server, &self.part.key);
        let left = stock.read(token).await?;
        self.step(READ, format_args!("reads the stock: {left} left")).await;
        if left > 0 {
            let is_taken = stock.write_sale(left - 1, token).await?;
            let news = if is_taken { "sells a unit" } else { "is refused: the stock has seen a higher token" };
            self.step("write", format_args!("writes {} and {news}", left - 1)).await;
        }
        Ok(())
    }

    /// One command, as a step.
    pub async fn redis<T: FromRedisValue>(&self, words: &[&str]) -> Result<T> {
        let reply: Value = self.servers.redis(words).await?;
        if self.role.is_some() {
            let shown = Option::<String>::from_redis_value_ref(&reply)?.unwrap_or("nil".into());
            // A deadline differs at each attempt, so repeats are told by the command and its reply.
            if self.is_new(format!("{} {shown}", words[0])) {
                self.step(words[0], format_args!("{} -> {shown}", words.join(" "))).await;
            }
        }
        Ok(T::from_redis_value(reply)?)
    }

    /// A blind `DEL`. It is sent as `GETDEL`, so that the timeline can say whose lock went.
    pub async fn del(&self, mine: &str) -> Result<()> {
        let found = self.servers.redis(&["GETDEL", &self.part.key]).await?;
        self.deleted("DEL", found, mine).await;
        Ok(())
    }

    pub async fn deleted(&self, command: &str, found: Option<String>, mine: &str) {
        match found {
            None => self.step(command, format_args!("{command} finds no lock")).await,
            Some(owner) if owner == mine => self.step(command, format_args!("{command} removes its own lock")).await,
            Some(_) => self.say(Kind::DeletedAnothersLock, format_args!("{command} removes ANOTHER'S lock")),
        }
    }

    /// A moment at which the lab may strike.
    pub async fn step(&self, name: &str, text: impl Display) {
        let Some(role) = &self.role else { return };
        self.say(Kind::Step(name.into()), text);
        let go_on = role.go_on.lock().take_if(|_| self.part.halt_after.as_deref() == Some(name));
        if let Some(mut go_on) = go_on {
            self.say(Kind::Halted, "");
            go_on.recv().await;
        }
    }

    pub fn note(&self, text: impl Display) {
        self.say(Kind::Note, text);
    }

    /// Leaves out repeats, which a waiter has many of.
    pub fn say(&self, kind: Kind, text: impl Display) {
        if self.role.is_some() && self.is_new(text.to_string()) {
            println!("{}", serde_json::json!(Event::now(&self.part.name, kind, text)));
        }
    }

    fn is_new(&self, saying: String) -> bool {
        self.role.as_ref().is_some_and(|role| role.said.lock().insert(saying))
    }
}
