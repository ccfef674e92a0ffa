//! Measurements of the real service, over real HTTP.

mod chart;
pub mod compare;
mod cpu;
mod load;
pub mod report;
