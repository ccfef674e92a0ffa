//! The queue in front of a segment, and the worker that serves a whole batch of it with each commit.
//!
//! Start at [`worker`]. A batch is committed on a guess if it can be ([`guessed`]), and otherwise under the
//! segment's lock ([`locked`]).

mod guessed;
mod job;
mod jobs;
mod limits;
mod locked;
mod overload;
mod simulated_work;
mod worker;

pub use job::{Delivery, Served};
pub use worker::{MAX_WAITING, Worker};
