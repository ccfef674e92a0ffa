//! What happened in the run that is on this thread.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash};

use tokio::time::Instant;

/// A point in a run. No two are equal, so what happens within one millisecond has an order too.
pub type Moment = u64;
pub const MILLISECOND: Moment = 1_000_000;

/// Adds a line to the trace. It is formatted only if the trace is kept.
macro_rules! note {
    ($($text:tt)*) => { $crate::trace::add_line(|| format!($($text)*)) };
}

/// Records that a promise was broken, unless the condition holds.
macro_rules! demand {
    ($condition:expr, $promise:expr, $($detail:tt)*) => {
        if !$condition {
            $crate::trace::violate($promise, format!($($detail)*));
        }
    };
}

pub(crate) use {demand, note};

/// A promise, and how it was broken.
pub type Violation = (&'static str, String);

#[derive(Default)]
pub struct Trace {
    pub lines: Option<Vec<String>>,
    /// By heading and name.
    pub counts: BTreeMap<(&'static str, String), u64>,
    /// The first.
    pub violation: Option<Violation>,
    /// Of all the traffic and its timing, to show that a seed gives the same run.
    pub digest: DefaultHasher,
    pub elapsed_ms: u64,
    started: Option<Instant>,
    moments: u64,
}

thread_local! {
    static TRACE: RefCell<Trace> = RefCell::default();
}

pub fn begin(keeps_lines: bool) {
    TRACE.set(Trace { lines: keeps_lines.then(Vec::new), started: Some(Instant::now()), ..Trace::default() });
}

pub fn end() -> Trace {
    Trace { elapsed_ms: elapsed_ms(), ..TRACE.take() }
}

pub fn elapsed_ms() -> u64 {
    TRACE.with_borrow(|trace| trace.started.map_or(0, |started| started.elapsed().as_millis() as u64))
}

pub fn moment() -> Moment {
    let count = TRACE.with_borrow_mut(|trace| {
        trace.moments += 2;
        trace.moments
    });
    elapsed_ms() * MILLISECOND + count
}

pub fn add_line(line: impl FnOnce() -> String) {
    if TRACE.with_borrow(|trace| trace.lines.is_some()) {
        let line = format!("{:>6} ms  {}", elapsed_ms(), line());
        TRACE.with_borrow_mut(|trace| trace.lines.get_or_insert_default().push(line));
    }
}

pub fn digest(traffic: impl Hash) {
    let now = elapsed_ms();
    TRACE.with_borrow_mut(|trace| (now, traffic).hash(&mut trace.digest));
}

pub const FAULTS: &str = "faults";

pub fn fault(name: &str) {
    count(FAULTS, name);
}

pub const RARE_PATHS: &str = "rare paths";
/// A campaign reports those of these that none of its runs reached.
pub const KNOWN_RARE_PATHS: [&str; 22] = [
    "Redis said ASK",
    "Redis said LATE",
    "Redis said LOADING",
    "Redis said MOVED",
    "Redis said NOSCRIPT",
    "Redis said OOM",
    "Redis said READONLY",
    "Redis said TRYAGAIN",
    "WAIT fell short",
    "a halt",
    "a loss that was healed",
    "a release reported a loss",
    "a restore that accepted a loss",
    "a restore that lost nothing",
    "an objection",
    "commit declined",
    "commit lost",
    "commits replayed",
    "guess declined",
    "guess done",
    "guess taken",
    "release lost",
];

pub fn reached(path: &str) {
    count(RARE_PATHS, path);
}

pub fn count(heading: &'static str, name: &str) {
    TRACE.with_borrow_mut(|trace| *trace.counts.entry((heading, name.to_owned())).or_default() += 1);
}

pub fn violate(promise: &'static str, detail: String) {
    note!("BROKEN: {promise}: {detail}");
    TRACE.with_borrow_mut(|trace| _ = trace.violation.get_or_insert((promise, detail)));
}

pub fn is_broken() -> bool {
    TRACE.with_borrow(|trace| trace.violation.is_some())
}
