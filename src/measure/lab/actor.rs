use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::event::{Event, Kind};
use super::instance::{PART_VARIABLE, Part};
use crate::sandbox::{Process, until};

/// A or B from the outside: a process of this same program.
pub struct Actor {
    pub process: Process,
    name: String,
    _log: NamedTempFile,
}

impl Actor {
    /// Returns once it can take a signal.
    pub async fn start(part: Part) -> Result<Self> {
        let mut command = Process::command(std::env::current_exe()?);
        command.arg("lab-instance").env(PART_VARIABLE, serde_json::to_string(&part)?);
        let log = tempfile::Builder::new().prefix("seckill-lab-").tempfile()?;
        let mut actor = Self { process: Process::spawn(&mut command, log.path())?, name: part.name, _log: log };
        actor.reaches(&[Kind::Note], Duration::MAX).await?;
        Ok(actor)
    }

    pub fn events(&self) -> Vec<Event> {
        self.process.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn has(&self, kinds: &[Kind]) -> bool {
        self.events().iter().any(|event| kinds.contains(&event.kind))
    }

    /// Whether it reports one of these in time. It is an error if it dies first.
    pub async fn reaches(&mut self, kinds: &[Kind], within: Duration) -> Result<bool> {
        let began = Instant::now();
        let is_settled = || {
            // In this order, since it may report and end in between.
            let (running, is_there) = (self.process.check_running(), self.has(kinds));
            std::future::ready(if is_there { Ok(true) } else { running.map(|()| began.elapsed() > within) })
        };
        until("its next step", is_settled).await.with_context(|| format!("instance {} failed", self.name))?;
        Ok(self.has(kinds))
    }
}
