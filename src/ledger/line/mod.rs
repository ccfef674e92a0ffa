//! A line: its settings and draw, where an entry stands, and who is served next.

pub mod commands;
pub mod entry;
pub mod places;
pub mod polls;
pub mod room;
pub mod serving;
pub mod settings;
