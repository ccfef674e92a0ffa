//! A caller's Lua, run inside the script that takes or releases a fenced lock.
//!
//! The body sees its own keys and arguments from index 1, and the lock's after its own.
//! It returns its reply, or nothing to decline. It must not write before it declines.

use super::kind::{FENCED_SOURCE, script};
use crate::store::Script;

/// Runs its body once the lock is known to be free for the caller, and before taking it.
pub struct AcquireScript(pub(super) Script);

/// Runs its body only if the hold still owns the lock, and then releases it.
pub struct ReleaseScript(pub(super) Script);

impl AcquireScript {
    pub fn new(body: &str) -> Self {
        Self(script(FENCED_SOURCE, &format!("acquire(function()\n{body}\nend)")))
    }
}

impl ReleaseScript {
    pub fn new(body: &str) -> Self {
        Self(script(FENCED_SOURCE, &format!("release(function()\n{body}\nend)")))
    }
}
