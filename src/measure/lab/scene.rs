//! One run: the script that A, B and the fault follow.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::actor::Actor;
use super::event::{Event, Kind};
use super::failover::Failover;
use super::instance::{Part, READ};
use super::servers::Servers;
use super::stock::Stock;
use super::{Recipe, Run};
use crate::sandbox::Signal;

/// For the faults that outlast a lease.
const SHORT_LEASE: Duration = Duration::from_millis(1_500);
/// For the others, so that time is not what ends it.
const LONG_LEASE: Duration = Duration::from_secs(60);
/// How long B may try while the fault lasts, and again once it is over.
const CHANCE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// Contention alone: B asks while A holds the lock
    TwoInstances,
    /// A is killed, after each of its steps in turn
    Crash,
    /// A's work outlasts the lease, while its process runs on
    SlowWork,
    /// A's process is stopped for longer than the lease, after each of its steps in turn
    Pause,
    /// B's wall clock is two leases ahead
    ClockSkew,
    /// The lock's server dies while A holds the lock, and its replica takes over
    Failover,
}

pub struct Scene<'a> {
    servers: &'a Servers,
    recipe: Recipe,
    lock_server: String,
}

impl<'a> Scene<'a> {
    /// Fails if the recipe's server is not installed.
    pub fn new(servers: &'a Servers, recipe: Recipe) -> Result<Self> {
        Ok(Self { servers, recipe, lock_server: servers.address_of(recipe.server())? })
    }

    /// A's, on a lock and a stock that no other run uses.
    pub fn part(&self) -> Part {
        Part {
            recipe: self.recipe,
            name: "A".into(),
            key: self.servers.new_key(),
            lock_server: self.lock_server.clone(),
            stock_server: self.servers.stock.url(),
            lease: LONG_LEASE,
            clock_ahead: Duration::ZERO,
            halt_after: None,
        }
    }

    /// The steps that A takes when nothing goes wrong, but for the last, after which nothing can.
    pub async fn rehearse(&self) -> Result<Vec<String>> {
        let part = self.part();
        let stock = Stock::new(&part.stock_server, &part.key);
        stock.offer_one_unit().await?;
        let mut a = Actor::start(part).await?;
        a.reaches(&[Kind::Finished], Duration::MAX).await?;
        ensure!(stock.sold().await? == 1, "the recipe sold nothing even alone");
        let step_of = |event: Event| if let Kind::Step(name) = event.kind { Some(name) } else { None };
        let mut steps: Vec<String> = a.events().into_iter().filter_map(step_of).collect();
        steps.pop();
        Ok(steps)
    }

    pub async fn play(&self, fault: Fault, moment: &str) -> Result<Run> {
        let mut events = Vec::new();
        let mut tell = |text: &str| events.push(Event::now("lab", Kind::Note, text));
        let (mut part, mut failover) = (self.part(), None);
        match fault {
            Fault::Crash | Fault::SlowWork | Fault::Pause => part.lease = SHORT_LEASE,
            Fault::TwoInstances | Fault::ClockSkew => {}
            Fault::Failover => {
                let failover = failover.insert(Failover::prepare(self.servers, self.recipe.server()).await?);
                part.lock_server.clone_from(&failover.address);
                tell(failover.cut_replication());
            }
        }
        let stock = Stock::new(&part.stock_server, &part.key);
        stock.offer_one_unit().await?;

        let mut a = Actor::start(Part { halt_after: Some(moment.into()), ..part.clone() }).await?;
        let stops: &[Kind] = if failover.is_some() { &[Kind::Halted, Kind::Unconfirmed] } else { &[Kind::Halted] };
        a.reaches(stops, Duration::MAX).await?;
        tell(&strike(fault, &mut a, &mut part, failover.as_mut()).await?);

        // B stops between its read and its write, which is the worst moment for A to come back.
        let mut b = Actor::start(Part { name: "B".into(), halt_after: Some(READ.into()), ..part }).await?;
        b.reaches(&[Kind::Halted], CHANCE).await?;
        if fault != Fault::Crash {
            if a.has(&[Kind::Halted]) {
                tell("lets A go on");
            }
            a.process.signal(Signal::USR1).and(a.process.signal(Signal::CONT))?;
            a.reaches(&[Kind::Finished], CHANCE).await?;
        }
        b.process.signal(Signal::USR1)?;
        let had_lock = b.reaches(&[Kind::Halted], CHANCE).await?;
        if had_lock {
            b.reaches(&[Kind::Finished], Duration::MAX).await?;
        }
        if had_lock && fault != Fault::Crash {
            a.reaches(&[Kind::Finished], Duration::MAX).await?;
        }

        let sold = stock.sold().await?;
        tell(&format!("counts {sold} sold of 1{}", if had_lock { "" } else { ", and B never got the lock" }));
        events.extend(a.events().into_iter().chain(b.events()));
        Ok(Run::new(moment, sold, had_lock, events))
    }
}

/// Says what it did. `part` is B's.
async fn strike(fault: Fault, a: &mut Actor, part: &mut Part, failover: Option<&mut Failover>) -> Result<String> {
    if let Some(failover) = failover {
        return failover.strike().await.map(Into::into);
    }
    Ok(match fault {
        Fault::Crash => {
            a.process.kill();
            "kills A with SIGKILL".into()
        }
        Fault::Pause => {
            a.process.signal(Signal::STOP)?;
            format!("stops A with SIGSTOP; a lease lasts {:?}", part.lease)
        }
        Fault::SlowWork => format!("makes A's work drag on; a lease lasts {:?}", part.lease),
        Fault::ClockSkew => {
            part.clock_ahead = 2 * part.lease;
            format!("sets B's clock {:?} ahead; a lease lasts {:?}", part.clock_ahead, part.lease)
        }
        Fault::TwoInstances | Fault::Failover => "starts B while A is at work".into(),
    })
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::spell(self, f)
    }
}
