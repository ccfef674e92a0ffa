//! A deterministic simulator. It runs the real service, locks and Lua on one thread, in virtual
//! time, against a model of Redis, and searches the orders in which things can go wrong.
//!
//! | here | what it is |
//! |---|---|
//! | `redis/` | One server: its commands, its Lua, its view of the cluster |
//! | `world/` | The network and replication |
//! | `machine.rs` | What an instance runs on |
//! | `storm.rs`, `stage.rs`, `redis_faults.rs`, `forgetting.rs`, `world/aim.rs` | The faults |
//! | `sale/`, `locks/` | The workloads, each with its judge |
//! | `planted.rs` | Bugs that it must be able to find |

mod dice;
mod forgetting;
mod locks;
mod machine;
mod planted;
mod redis;
mod redis_faults;
mod run;
mod sale;
mod stage;
mod storm;
mod trace;
mod world;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use clap::Parser;
use seckill::sandbox::simulation;

use planted::Bug;
use run::{VARIATION, Workload, run};
use trace::{Trace, Violation};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PROGRESS_EVERY: Duration = Duration::from_secs(10);

/// Runs sales and locks under faults, and checks the promises. It exits 1 at the first that is broken.
#[derive(Parser)]
#[command(name = "simulate")]
struct Flags {
    /// The first run's seed. Each run after it has the next [default: a random one]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..u64::MAX / 2))]
    seed: Option<u64>,

    /// How many runs
    #[arg(long, value_name = "M", default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,

    /// Skip the seeds of the other workload
    #[arg(long, value_enum)]
    only: Option<Workload>,

    /// Skip the seeds of other themes: those whose name lacks this text
    #[arg(long, value_name = "TEXT")]
    theme: Option<String>,

    /// Runs at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,

    /// Print the first seed's trace, even if it breaks no promise
    #[arg(long)]
    trace: bool,

    /// Switch on this planted bug
    #[arg(long, value_name = "BUG", value_parser = planted::named)]
    plant: Option<Bug>,

    /// Search for each of these planted bugs in turn, and exit 1 if one is missed. Without --seed, each search
    /// begins at the seed that is listed with the bug [default: all]
    #[arg(long, value_name = "BUG", value_parser = planted::named, num_args = 0.., conflicts_with_all = ["plant", "only", "theme", "trace"])]
    find: Option<Vec<Bug>>,
}

#[derive(Default)]
struct Totals {
    runs: u64,
    simulated_ms: u64,
    counts: BTreeMap<(&'static str, String), u64>,
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    let first = flags.seed.unwrap_or_else(|| rand::random::<u32>().into());
    let threads =
        flags.threads.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    run::count_panics();
    if let Some(bugs) = flags.find {
        let bugs = if bugs.is_empty() { planted::all().collect() } else { bugs };
        return find(&bugs, flags.seed, flags.runs, threads);
    }
    simulation::plant(flags.plant.map(|bug| bug.name));
    if flags.trace {
        print_trace(first);
    }
    let is_wanted = |seed: &u64| {
        let has_the_theme = |text: &str| Workload::of(*seed) == Workload::Sale && sale::theme_of(*seed).contains(text);
        flags.only.is_none_or(|only| only == Workload::of(*seed)) && flags.theme.as_deref().is_none_or(has_the_theme)
    };
    if !(0..10_000).any(|seed| is_wanted(&seed)) {
        eprintln!("No run has such a theme. simulator/sale/themes.rs and themes/narrow.rs list them.");
        return ExitCode::FAILURE;
    }
    let seeds = (first..).filter(is_wanted);
    let started = Instant::now();
    let (totals, failure) = search(seeds.take(flags.runs as usize), threads);
    if let Some((seed, (promise, detail))) = failure {
        print_trace(seed);
        println!("\nSeed {seed} broke a promise, in run {}: {promise}.\n{detail}", totals.runs);
        let plant = flags.plant.map(|bug| format!(" --plant {}", bug.name)).unwrap_or_default();
        println!("\nTo replay it: make simulate ARGS=\"--seed {seed} --runs 1{plant}\"");
        return ExitCode::FAILURE;
    }
    totals.print(first, started.elapsed() * threads as u32);
    ExitCode::SUCCESS
}

fn find(bugs: &[Bug], first_seed: Option<u64>, most_runs: u32, threads: usize) -> ExitCode {
    let mut exit = ExitCode::SUCCESS;
    for &Bug { name, workload, seed: listed } in bugs {
        simulation::plant(Some(name));
        // A change of the source gives the listed seed another run, but its setting and its theme still suit the bug.
        let is_apt = |seed: &u64| {
            first_seed.is_some()
                || listed == 0
                || workload == Workload::Locks
                || sale::theme_of(*seed) == sale::theme_of(listed)
        };
        let fresh = (first_seed.unwrap_or(0)..).filter(|seed| Workload::of(*seed) == workload).filter(is_apt);
        let variation = |number: u64| first_seed.is_none().then_some(listed + number * VARIATION);
        let seeds = fresh.zip(0..).flat_map(|(seed, number)| variation(number).into_iter().chain([seed]));
        match search(seeds.take(most_runs as usize), threads) {
            (_, Some((seed, _))) if breaks_a_promise_unplanted(seed) => {
                println!("{name:36} seed {seed} BREAKS A PROMISE WITHOUT THE BUG");
                exit = ExitCode::FAILURE;
            }
            (totals, Some((seed, (promise, _)))) => {
                println!("{name:36} run {:<5} seed {seed:<6} {promise}", totals.runs)
            }
            (totals, None) => {
                println!("{name:36} MISSED in {} runs", totals.runs);
                exit = ExitCode::FAILURE;
            }
        }
    }
    exit
}

fn breaks_a_promise_unplanted(seed: u64) -> bool {
    simulation::plant(None);
    run(seed, false).violation.is_some()
}

/// Stops at the first violation, and returns it with its seed.
fn search(seeds: impl Iterator<Item = u64> + Send, threads: usize) -> (Totals, Option<(u64, Violation)>) {
    let (seeds, (finished, traces)) = (&Mutex::new(seeds), mpsc::channel::<(u64, Trace)>());
    std::thread::scope(|scope| {
        for finished in vec![finished; threads] {
            let next = || seeds.lock().ok()?.next();
            let bug = simulation::planted_bug();
            scope.spawn(move || {
                simulation::plant(bug);
                std::iter::from_fn(next).all(|seed| finished.send((seed, run(seed, false))).is_ok())
            });
        }
        let (mut totals, mut last_progress) = (Totals::default(), Instant::now());
        for (seed, trace) in traces {
            totals.runs += 1;
            if let Some(violation) = trace.violation {
                return (totals, Some((seed, violation)));
            }
            totals.simulated_ms += trace.elapsed_ms;
            trace.counts.into_iter().for_each(|(name, count)| *totals.counts.entry(name).or_default() += count);
            if last_progress.elapsed() > PROGRESS_EVERY {
                eprintln!("{} runs, {} faults, at seed {seed}", totals.runs, totals.faults());
                last_progress = Instant::now();
            }
        }
        (totals, None)
    })
}

fn print_trace(seed: u64) {
    run(seed, true).lines.iter().flatten().for_each(|line| println!("{line}"));
}

impl Totals {
    fn faults(&self) -> u64 {
        self.counts.iter().filter(|((heading, _), _)| *heading == trace::FAULTS).map(|(_, count)| count).sum()
    }

    fn print(&self, first_seed: u64, thread_time: Duration) {
        let mut last_heading = "";
        for ((heading, name), count) in &self.counts {
            if std::mem::replace(&mut last_heading, heading) != *heading {
                println!("\n{heading}");
            }
            println!("{count:>12}  {name}");
        }
        let unreached = trace::KNOWN_RARE_PATHS
            .iter()
            .filter(|path| !self.counts.contains_key(&(trace::RARE_PATHS, path.to_string())));
        unreached.for_each(|path| println!("{:>12}  {path}, which no run reached", 0));
        let (hours, speed) = (self.simulated_ms as f64 / 3_600_000.0, self.runs as f64 / thread_time.as_secs_f64());
        println!("\n{} runs from seed {first_seed}, at {speed:.1} a second on each thread.", self.runs);
        println!("{hours:.2} simulated hours and {} faults broke no promise.", self.faults());
    }
}
