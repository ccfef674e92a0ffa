//! Changes that span segments: creating a product, changing its rules and deleting it.
//!
//! No script reaches more than one segment. So each change is first stored in the product's record as a phase, and
//! then carried to the segments by [`finish`]. If the instance dies in between, any other finds the phase and finishes.
//!
//! The loops here repeat only when the record or the sinks changed meanwhile, and the request timeout ends them.

mod creation;
mod deletion;
mod phases;
mod rules;

pub use creation::create;
pub use deletion::{Deletion, delete};
pub use phases::{erase_calls, finish};
pub use rules::{advance_line, change_rules, migrate, note_no_spares};
