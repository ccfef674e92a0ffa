use std::fmt::Display;
use std::sync::Arc;

/// A failed call, by the one thing that its caller must know: whether it may have taken effect.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    NotApplied(Arc<str>),
    #[error("{0}")]
    Unknown(Arc<str>),
}

const ANOTHER_SERVER: &str = "another server has taken the place of Redis at";

impl StoreError {
    pub fn not_applied(cause: impl Display) -> Self {
        Self::NotApplied(cause.to_string().into())
    }

    pub fn unknown(cause: impl Display) -> Self {
        Self::Unknown(cause.to_string().into())
    }

    pub(super) fn another_server(address: &str) -> Self {
        Self::not_applied(format!("{ANOTHER_SERVER} {address}"))
    }

    pub(super) fn is_of_another_server(&self) -> bool {
        matches!(self, Self::NotApplied(cause) if cause.starts_with(ANOTHER_SERVER))
    }

    /// The key holds another type of value, which no retry will mend.
    pub fn is_wrong_type(&self) -> bool {
        self.to_string().contains("WRONGTYPE")
    }

    /// Redis has reached its `maxmemory`, and did not run the call.
    #[cfg(feature = "service")]
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::NotApplied(cause) if cause.contains("said OOM"))
    }

    /// Redis is reading its files after a start, and will answer once it has.
    #[cfg(feature = "service")]
    pub fn is_loading(&self) -> bool {
        self.to_string().contains("LOADING")
    }
}
