//! The command line: one file for each command.

mod access_flags;
mod admin;
mod flags;
mod jwt_flags;
mod log;
mod redis_flags;
mod secrets;
mod serve;
mod signals;
mod sink;
#[cfg(feature = "tools")]
mod tools;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tokio::runtime;

/// A flash-sale service on Redis, with segmented stock and a lock for each segment.
#[derive(Parser)]
#[command(name = "seckill", version)]
enum Command {
    /// Run the service on your Redis
    Serve(serve::Flags),
    /// Create, watch and change products on a running service
    Product(admin::product::Flags),
    /// Find, show, confirm, cancel and change orders on a running service
    Order(admin::order::Flags),
    /// Block and unblock users on a running service
    User(admin::user::Flags),
    /// Copy every product's orders to PostgreSQL, or post their events to a webhook
    Sink(sink::Flags),
    /// List the sinks that a running service knows, or forget one
    Sinks(admin::sinks::Flags),
    #[cfg(feature = "tools")]
    #[command(flatten)]
    Tool(tools::Tool),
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
        #[cfg(feature = "tools")]
        Command::Tool(tool) => tool.logging(),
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
    let mut runtime = match &command {
        #[cfg(feature = "tools")]
        Command::Tool(tool) if tool.wants_one_thread() => runtime::Builder::new_current_thread(),
        _ => runtime::Builder::new_multi_thread(),
    };
    runtime.enable_all().build()?.block_on(async {
        match command {
            Command::Serve(flags) => serve::run(flags).await,
            Command::Product(flags) => admin::product::run(flags).await,
            Command::Order(flags) => admin::order::run(flags).await,
            Command::User(flags) => admin::user::run(flags).await,
            Command::Sink(flags) => sink::run(flags).await,
            Command::Sinks(flags) => admin::sinks::run(flags).await,
            #[cfg(feature = "tools")]
            Command::Tool(tool) => tool.run().await,
        }
    })
}
