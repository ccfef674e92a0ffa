//! What a product is, apart from its stock: a blueprint that never changes, and rules that do.

mod blueprint;
mod format;
mod known_rules;

pub use blueprint::Blueprint;
pub use format::{FORMAT, check_format};
pub use known_rules::{KnownRules, encode_rules};
