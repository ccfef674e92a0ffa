//! What a shop sets for a product, and what that allows at a given moment.

pub mod in_force;
pub mod pools;
pub mod presale;
pub mod settings;
pub mod variants;
