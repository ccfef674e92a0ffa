//! What a sale is made of: ids, units, times, orders and counters. Each type refuses a wrong value when it is made.

pub mod cart;
pub mod counters;
pub mod metadata;
pub mod order;
pub mod order_id;
pub mod refusal;
pub mod text;
pub mod time;
pub mod units;
pub mod whole;
