//! How long a request may take, and how long its writes may still land.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::error::SaleError;

/// Redis ignores a write that arrives this long after its caller could be told `outcome_unknown`.
/// So a retry after that answer's `Retry-After`, a second, finds the outcome settled.
pub const WRITE_LIFETIME: Duration = Duration::from_millis(900);

/// Gives up at the deadline with `unavailable`, which promises that nothing happened. So it is only for reads.
pub async fn by_deadline<T>(
    deadline: Instant,
    read: impl Future<Output = Result<T, SaleError>>,
) -> Result<T, SaleError> {
    let late = || Err(SaleError::Unavailable("Redis did not answer within the request timeout".into()));
    timeout_at(deadline, read).await.unwrap_or_else(|_| late())
}

/// Gives up at the deadline with `outcome_unknown`.
pub async fn write_by_deadline<T>(
    deadline: Instant,
    write: impl Future<Output = Result<T, SaleError>>,
) -> Result<T, SaleError> {
    let late = || Err(SaleError::OutcomeUnknown("Redis did not finish within the request timeout".into()));
    timeout_at(deadline, write).await.unwrap_or_else(|_| late())
}
