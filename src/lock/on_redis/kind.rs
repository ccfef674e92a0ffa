use std::sync::LazyLock;

use crate::store::Script;

pub const EXCLUSIVE_SOURCE: &str = include_str!("exclusive.lua");
const SEMAPHORE_SOURCE: &str = include_str!("semaphore.lua");
pub const EXPIRING_SEMAPHORE_SOURCE: &str = include_str!("expiring_semaphore.lua");
const READ_SOURCE: &str = concat!(include_str!("rw_lock.lua"), include_str!("read.lua"));
const WRITE_SOURCE: &str = concat!(include_str!("rw_lock.lua"), include_str!("write.lua"));

pub static FENCED: LazyLock<Kind> = LazyLock::new(|| Kind::exclusive("with_token", WhenFull::Refuse));
pub static PLAIN: LazyLock<Kind> = LazyLock::new(|| Kind::exclusive("without_token", WhenFull::Refuse));
/// For the sale, which must go on taking payments when Redis is full.
#[cfg(feature = "service")]
pub static PLAIN_EVEN_WHEN_FULL: LazyLock<Kind> = LazyLock::new(|| Kind::exclusive("without_token", WhenFull::Run));
pub static FAIR: LazyLock<Kind> =
    LazyLock::new(|| Kind { has_a_channel_for_each_waiter: true, ..Kind::new(include_str!("fair.lua")) });
pub static READ: LazyLock<Kind> = LazyLock::new(|| Kind::new(READ_SOURCE));
pub static WRITE: LazyLock<Kind> = LazyLock::new(|| Kind::new(WRITE_SOURCE));
pub static SEMAPHORE: LazyLock<Kind> = LazyLock::new(|| Kind { expires: false, ..Kind::new(SEMAPHORE_SOURCE) });
pub static EXPIRING_SEMAPHORE: LazyLock<Kind> = LazyLock::new(|| Kind::new(EXPIRING_SEMAPHORE_SOURCE));

/// All that tells one kind of lock from another. `prelude.lua` gives the scripts' contract.
pub struct Kind {
    pub acquire: Script,
    pub renew: Script,
    pub release: Script,
    pub expires: bool,
    pub has_a_channel_for_each_waiter: bool,
    /// Its waiters count the messages on one channel, to know when they are first.
    pub counts_messages: bool,
}

/// What a script does on a Redis that has reached its `maxmemory`.
#[derive(Clone, Copy)]
pub enum WhenFull {
    Refuse,
    Run,
}

impl WhenFull {
    pub fn shebang(self) -> &'static str {
        match self {
            Self::Refuse => "#!lua",
            Self::Run => "#!lua flags=allow-oom",
        }
    }
}

impl Kind {
    fn exclusive(grant: &str, when_full: WhenFull) -> Self {
        let acquire = script_that(when_full, EXCLUSIVE_SOURCE, &format!("unless_superseded(acquire_by, {grant})"));
        Self { acquire, counts_messages: true, ..Self::new(EXCLUSIVE_SOURCE) }
    }

    fn new(source: &str) -> Self {
        // A holder must be able to renew and release on a Redis that is out of memory.
        let even_out_of_memory = |call| script_that(WhenFull::Run, source, call);
        Self {
            acquire: script(source, "unless_superseded(acquire)"),
            renew: even_out_of_memory("renew()"),
            release: even_out_of_memory("once(release)"),
            expires: true,
            has_a_channel_for_each_waiter: false,
            counts_messages: false,
        }
    }
}

/// Replies with what `call` returns, given the functions of the prelude and of `source`.
pub fn script(source: &str, call: &str) -> Script {
    script_that(WhenFull::Refuse, source, call)
}

pub fn script_that(when_full: WhenFull, source: &str, call: &str) -> Script {
    Script::new(format!("{}\n{}{source}return {call}", when_full.shebang(), include_str!("prelude.lua")))
}
