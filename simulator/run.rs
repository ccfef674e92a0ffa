//! One run, which its seed decides whole.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Poll;

use futures_util::FutureExt;
use seckill::sandbox::simulation;
use tokio::runtime::Builder;
use tokio::task::LocalSet;

use crate::trace::{self, Trace};
use crate::{dice, locks, sale};

/// Seeds that differ by a multiple of this draw the same setting. Only the product's own randomness differs, which soon
/// gives the messages another order.
pub const VARIATION: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Workload {
    Sale,
    Locks,
}

impl Workload {
    pub fn of(seed: u64) -> Self {
        if seed % 4 == 3 { Self::Locks } else { Self::Sale }
    }
}

/// A panic in any task is a violation. Tokio would swallow it, where the real service aborts.
pub fn count_panics() {
    std::panic::set_hook(Box::new(|panic| trace::violate("nothing panics", panic.to_string())));
}

pub fn run(seed: u64, keeps_lines: bool) -> Trace {
    dice::seed(seed % VARIATION);
    simulation::seed(seed);
    // The clock stands still while any task is ready, and then jumps to the next timer.
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().expect("a runtime starts");
    let tasks = LocalSet::new();
    let whole_run = async {
        trace::begin(keeps_lines);
        let mut workload = match Workload::of(seed) {
            Workload::Sale => sale::run(seed % VARIATION).boxed_local(),
            Workload::Locks => locks::run().boxed_local(),
        };
        poll_fn(|context| if trace::is_broken() { Poll::Ready(()) } else { workload.poll_unpin(context) }).await;
    };
    let _recorded_by_the_hook = catch_unwind(AssertUnwindSafe(|| tasks.block_on(&runtime, whole_run)));
    let _clock = runtime.enter();
    trace::end()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixed_set_of_seeds_keeps_every_promise() {
        count_panics();
        let broken: Vec<_> = (0..48).filter_map(|seed| Some((seed, run(seed, false).violation?))).collect();
        drop(std::panic::take_hook());
        assert_eq!(broken, []);
    }

    #[test]
    fn one_seed_gives_one_trace() {
        let outcome = |seed| {
            let trace = run(seed, true);
            (std::hash::Hasher::finish(&trace.digest), trace.lines)
        };
        let first: Vec<_> = (100..112).map(outcome).collect();
        // On another thread and in another order, so that nothing carries over.
        let again = std::thread::spawn(move || (100..112).rev().map(outcome).collect::<Vec<_>>()).join().unwrap();
        assert!(first.iter().eq(again.iter().rev()));
        assert_ne!(first[0], first[1]);
    }
}
