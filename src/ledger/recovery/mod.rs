//! What is decided when Redis forgets: how far a segment had come, whether its product is halted, and how a
//! restore makes one product of several sources.

pub mod halt;
pub mod mark;
pub mod merge;
pub mod settle;
