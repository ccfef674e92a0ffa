//! A product's stock as a whole: proving that it has run out, and moving it to the segments that need it.

mod attempt;
mod proof;
mod proofs;
mod transfers;

pub use attempt::{Attempt, Ending};
pub use proof::Proof;
pub use proofs::{PROOF_LIFETIME, Proofs, prove_all};
pub use transfers::Transfers;
