//! A caller's Lua, run inside the script that takes or releases the lock.
//!
//! The body sees its own keys and arguments from index 1, and the frame's keys after its own.
//! It returns its reply, or nothing to decline. It must not write before it declines.

use crate::store::Script;

/// Runs its body once the lock is known to be free for the caller, and before taking it.
pub struct AcquireScript(pub(super) Script);

/// Runs its body only if the hold still owns the lock, and then releases it.
pub struct ReleaseScript(pub(super) Script);

impl AcquireScript {
    pub fn new(body: &str) -> Self {
        Self(frame("#!lua", body, include_str!("acquire.lua")))
    }
}

impl ReleaseScript {
    pub fn new(body: &str) -> Self {
        Self(frame("#!lua", body, include_str!("release.lua")))
    }

    /// Only frees memory, so it may run on a Redis that is out of it.
    pub(super) fn plain() -> Self {
        Self(frame("#!lua flags=allow-oom", "return 1", include_str!("release.lua")))
    }
}

fn frame(shebang: &str, body: &str, frame: &str) -> Script {
    Script::new(format!("{shebang}\nlocal function body()\n{body}\nend\n{frame}"))
}
