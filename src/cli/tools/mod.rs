//! The commands that start servers of their own, which a shop's server has no use for.

mod compare;
mod demo;
mod drill;
mod lab;
mod output;

use super::log::LogFlags;

#[derive(clap::Subcommand)]
pub enum Tool {
    /// Start a local Redis Cluster and the service, with a product to buy
    Demo(Box<demo::Flags>),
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

impl Tool {
    /// How to log, and what to log unless `RUST_LOG` says otherwise.
    pub fn logging(&self) -> (LogFlags, &'static str) {
        match self {
            // A demo makes admin writes of its own, whose lines would scroll its link off the screen.
            Self::Demo(flags) => (flags.service.log, "info,seckill::http::trail=warn"),
            _ => (LogFlags::default(), "info"),
        }
    }

    /// The load driver leaves the other cores to what it measures, and the lab starts dozens of
    /// instances at once.
    pub fn wants_one_thread(&self) -> bool {
        matches!(self, Self::Compare(_) | Self::LabInstance)
    }

    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Demo(flags) => demo::run(*flags).await,
            Self::Compare(flags) => compare::run(flags).await,
            Self::Drill(flags) => drill::run(flags).await,
            Self::Lab(flags) => lab::run(flags).await,
            Self::LabInstance => crate::measure::lab::instance::run().await,
        }
    }
}
