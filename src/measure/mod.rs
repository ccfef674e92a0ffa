//! Measurements of the real service, over real HTTP.

mod chart;
pub mod compare;
mod cpu;
pub mod crowd;
mod load;
pub mod report;
