//! The catalog's keys. They share a hash tag, so one script can change them together.

/// Hash: each product's record, by its id.
pub const PRODUCTS: &str = "seckill:{catalog}:products";
/// Hash: each product's id, by its creation.
pub const CREATIONS: &str = "seckill:{catalog}:creations";
/// A number that rises with each change of a record.
pub const REVISION: &str = "seckill:{catalog}:revision";
/// Sorted set: the creations that are in use, by when that ends.
pub const ACTIVE: &str = "seckill:{catalog}:active";
/// Sorted set: the creations that were deleted, each with the era that it had come to.
pub const DELETED: &str = "seckill:{catalog}:deleted";
/// Sorted set: the sinks, by the time until which deletions wait for each.
pub const SINKS: &str = "seckill:{catalog}:sinks";
/// Hash: the creations whose deletion waits for the sinks.
pub const AWAITED: &str = "seckill:{catalog}:awaited";
/// Hash: each user's latest block or unblocking, as its stamp, a space and JSON.
pub const BLOCKS: &str = "seckill:{catalog}:blocks";
/// Sorted set: those users, by their stamps.
pub const BLOCK_LOG: &str = "seckill:{catalog}:block_log";
/// Sorted set: those of them who are unblocked, by their stamps.
pub const UNBLOCKED: &str = "seckill:{catalog}:unblocked";
/// The sum of the blocked users' stamps, by which an instance tells whether it has the same set.
pub const BLOCK_SUM: &str = "seckill:{catalog}:block_sum";
