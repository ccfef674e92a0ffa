//! What a batch of commands does to a segment. Start at [`decide`].

pub mod change;
pub mod command;
pub mod decide;
pub mod guess;
pub mod snapshot;
