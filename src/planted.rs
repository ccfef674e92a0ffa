//! Bugs that the simulator switches on, one at a time, to show that its search would find them.

/// Whether the simulator has switched on the bug of this name, which `simulator/planted.rs` lists.
/// It is `false` in every build but the tests' and the simulator's, so read on as if it were not there.
#[cfg(not(feature = "sandbox"))]
macro_rules! planted {
    ($name:literal) => {
        false
    };
}

#[cfg(feature = "sandbox")]
macro_rules! planted {
    ($name:literal) => {
        $crate::planted::BUG.get() == Some($name)
    };
}

#[cfg(feature = "sandbox")]
thread_local! {
    /// A simulated run has one thread, so runs with different bugs can go on side by side.
    pub static BUG: std::cell::Cell<Option<&'static str>> = const { std::cell::Cell::new(None) };
}
