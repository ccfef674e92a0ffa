//! Stock across segments: the arithmetic of a proof, and the plan of transfers.

pub mod proof;
pub mod transfer;
