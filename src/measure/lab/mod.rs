//! The classic lock recipes, each under each classic fault.
//!
//! Two processes, A and B, each try to sell the last unit: lock, read, write, unlock. A is held at one
//! of its steps, the fault strikes, and B tries its luck. Then the sales are counted. A crash and a pause
//! are tried after every step that a rehearsal shows the recipe to take, and the worst run stands.

mod actor;
mod connections;
mod event;
mod failover;
pub mod instance;
mod recipes;
mod run;
mod scene;
mod servers;
mod stock;

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use serde::Serialize;
use tokio::sync::Semaphore;

pub use recipes::Recipe;
pub use run::{Outcome, Run};
pub use scene::Fault;

use instance::Instance;
use recipes::Server;
use scene::Scene;
use servers::Servers;

/// Runs mostly sleep, but each starts two processes, and a starved holder would lose its lease.
const RUNS_AT_ONCE: usize = 24;
const TIMING: Duration = Duration::from_millis(700);

#[derive(Serialize)]
pub struct Cell {
    pub recipe: Recipe,
    pub fault: Fault,
    pub result: Outcome,
    /// Why the result is `n/a`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub deleted_anothers_lock: bool,
    /// One for each moment at which the fault struck, the worst first.
    pub runs: Vec<Run>,
}

pub struct Lab {
    servers: Servers,
    turns: Semaphore,
}

impl Lab {
    /// Starts the servers that these recipes need, as far as they are installed.
    pub async fn open(recipes: &[Recipe]) -> Result<Self> {
        Ok(Self { servers: Servers::start(recipes).await?, turns: Semaphore::new(RUNS_AT_ONCE) })
    }

    /// Fault by fault, so that the servers which a failover starts do not starve the short leases.
    pub async fn observe(&self, recipes: &[Recipe], fault: Fault) -> Result<Vec<Cell>> {
        let cells = recipes.iter().map(async |&recipe| {
            self.cell(recipe, fault).await.with_context(|| format!("{recipe} under {fault} could not be run"))
        });
        try_join_all(cells).await
    }

    async fn cell(&self, recipe: Recipe, fault: Fault) -> Result<Cell> {
        let mut cell = Cell {
            recipe,
            fault,
            result: Outcome::NotApplicable,
            reason: None,
            deleted_anothers_lock: false,
            runs: vec![],
        };
        let scene = match Scene::new(&self.servers, recipe) {
            Err(missing) => return Ok(Cell { reason: Some(missing.to_string()), ..cell }),
            Ok(_) if fault == Fault::Failover && recipe.server() == Server::None => {
                return Ok(Cell { reason: Some(format!("{recipe} has no server to fail over")), ..cell });
            }
            Ok(scene) => scene,
        };
        let moments = match fault {
            Fault::Crash | Fault::Pause => self.in_turn(scene.rehearse()).await?,
            _ => vec![instance::READ.into()],
        };
        cell.runs = try_join_all(moments.iter().map(|moment| self.in_turn(scene.play(fault, moment)))).await?;
        // Among equals, the one that makes the plainest story comes first.
        cell.runs.sort_by_key(|run| Reverse((run.result, run.deleted_anothers_lock, run.after == instance::READ)));
        cell.result = cell.runs.first().context("the recipe took no step")?.result;
        cell.deleted_anothers_lock = cell.runs.iter().any(|run| run.deleted_anothers_lock);
        Ok(cell)
    }

    async fn in_turn<T>(&self, run: impl Future<Output = Result<T>>) -> Result<T> {
        let _turn = self.turns.acquire().await?;
        run.await
    }

    /// How often one client, alone, takes and releases the lock. `None` if its server is missing.
    pub async fn locks_per_second(&self, recipe: Recipe) -> Result<Option<u64>> {
        let Ok(scene) = Scene::new(&self.servers, recipe) else { return Ok(None) };
        let instance = Instance::idle(scene.part());
        // The first connects.
        recipe.run(&instance).await?;
        let (began, mut locks) = (Instant::now(), 0_u32);
        while began.elapsed() < TIMING {
            recipe.run(&instance).await?;
            locks += 1;
        }
        Ok(Some((f64::from(locks) / began.elapsed().as_secs_f64()) as u64))
    }
}

/// As the command line spells it.
fn spell(value: &impl clap::ValueEnum, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
    value.to_possible_value().map_or(Ok(()), |value| f.pad(value.get_name()))
}
