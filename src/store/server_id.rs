//! Telling one server from the next at the same address.

use std::sync::Arc;

use super::info::Info;

/// One run of a server, in one spell as a primary. Redis cannot lose a write to a restart or a failover without
/// this changing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerId(Arc<str>);

impl ServerId {
    /// `None` for a replica. `info` has the sections `server` and `replication`.
    pub(super) fn of(info: &Info) -> Option<Self> {
        let [run, history] = ["run_id", "master_replid"].map(|field| info.get(field).unwrap_or_default());
        (info.get("role") == Some("master")).then(|| Self(format!("{run:.12}-{history:.12}").into()))
    }

    /// The run, a hyphen, and the id of its replication.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
