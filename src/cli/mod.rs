//! The command line: one file for each command.

mod access_flags;
mod admin;
mod compare;
mod demo;
mod drill;
mod flags;
mod jwt_flags;
mod lab;
mod log;
mod output;
mod redis_flags;
mod secrets;
mod serve;
mod signals;
mod sink;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tokio::runtime;

/// A flash-sale service on Redis, with segmented stock and a lock for each segment.
#[derive(Parser)]
#[command(name = "seckill", version)]
enum Command {
    /// Start a local Redis Cluster and the service, with a product to buy
    Demo(demo::Flags),
    /// Run the service on your Redis
    Serve(serve::Flags),
    /// Create, watch and change products on a running service
    Product(admin::product::Flags),
    /// Show, confirm, cancel and change an order on a running service
    Order(admin::order::Flags),
    /// Copy every product's orders to PostgreSQL, or post their events to a webhook
    Sink(sink::Flags),
    /// Measure segmented stock against the single lock
    Compare(compare::Flags),
    /// Run sales on a local Redis while breaking it, and check the promises
    Drill(drill::Flags),
    /// Run each classic lock recipe under each classic fault
    Lab(lab::Flags),
    /// One of the processes that the lab starts
    #[command(hide = true)]
    LabInstance,
}

/// Flags that cannot be used as given, which only a command can tell.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct UsageError(String);

/// Has an exit status of its own, so that a script can tell it from a violation.
#[derive(Debug, thiserror::Error)]
#[error("the audit could not run")]
struct AuditNotRun;

/// Runs the `seckill` command with this process's arguments.
pub fn run() -> ExitCode {
    let exit_with =
        |usage: &UsageError| Command::command().error(clap::error::ErrorKind::ValueValidation, usage).exit();
    let command =
        Command::parse_from(secrets::arguments(&Command::command()).unwrap_or_else(|usage| exit_with(&usage)));
    let (log, default_filter) = match &command {
        // A demo makes admin writes of its own, whose lines would scroll its link off the screen.
        Command::Demo(flags) => (flags.service.log, "info,seckill::http::trail=warn"),
        Command::Serve(flags) => (flags.service.log, "info"),
        Command::Sink(flags) => (flags.log, "info"),
        _ => (log::LogFlags::default(), "info"),
    };
    log.begin(default_filter);

    let Err(error) = execute(command) else { return ExitCode::SUCCESS };
    if let Some(usage) = error.downcast_ref::<UsageError>() {
        exit_with(usage);
    }
    log.report(&error);
    if error.is::<AuditNotRun>() { ExitCode::from(3) } else { ExitCode::FAILURE }
}

fn execute(command: Command) -> anyhow::Result<()> {
    let mut runtime = match command {
        // The load driver leaves the other cores to what it measures.
        Command::Compare(_) => runtime::Builder::new_current_thread(),
        // The lab starts dozens at once.
        Command::LabInstance => runtime::Builder::new_current_thread(),
        _ => runtime::Builder::new_multi_thread(),
    };
    runtime.enable_all().build()?.block_on(async {
        match command {
            Command::Demo(flags) => demo::run(flags).await,
            Command::Serve(flags) => serve::run(flags).await,
            Command::Product(flags) => admin::product::run(flags).await,
            Command::Order(flags) => admin::order::run(flags).await,
            Command::Sink(flags) => sink::run(flags).await,
            Command::Drill(flags) => drill::run(flags).await,
            Command::Lab(flags) => lab::run(flags).await,
            Command::LabInstance => crate::measure::lab::instance::run().await,
            Command::Compare(flags) => compare::run(flags).await,
        }
    })
}
