use crate::store::StoreError;

/// Why a lock was not taken or not released.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A URL or a lock's name cannot be used. The text says why.
    #[error("{0}")]
    InvalidInput(String),
    /// Others held the lock for all of the wait.
    #[error("the lock was not free in time")]
    TimedOut,
    /// The hold ended before its release, so another holder may have overlapped with it.
    #[error("the lock was lost before its release")]
    Lost,
    /// Redis or its replicas did not answer. A hold that this leaves behind ends with its lease.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    // Not `From`, which would put the store's error in the public API.
    pub(super) fn unavailable(error: StoreError) -> Self {
        Self::Unavailable(error.to_string())
    }
}
