use std::collections::VecDeque;

use parking_lot::Mutex;

use super::SaleError;
use crate::store;

/// A bounded queue with one worker, which runs only while there is work.
pub struct Queue<T> {
    state: Mutex<State<T>>,
    limit: usize,
}

struct State<T> {
    waiting: VecDeque<T>,
    has_worker: bool,
}

impl<T> Queue<T> {
    pub fn new(limit: usize) -> Self {
        Self { state: Mutex::new(State { waiting: VecDeque::new(), has_worker: false }), limit }
    }

    /// `worker` is spawned if none is running. It must go on until [`Self::has_work`] says no.
    pub fn push<W>(&self, item: T, worker: impl FnOnce() -> W) -> Result<(), SaleError>
    where
        W: Future<Output = ()> + Send + 'static,
    {
        let mut state = self.state.lock();
        if state.waiting.len() >= self.limit {
            return Err(SaleError::QUEUE_FULL);
        }
        state.waiting.push_back(item);
        state.ensure_worker(worker);
        Ok(())
    }

    /// For work that has already waited in another bounded queue, so it is never refused.
    pub fn push_front<W>(&self, item: T, worker: impl FnOnce() -> W)
    where
        W: Future<Output = ()> + Send + 'static,
    {
        let mut state = self.state.lock();
        state.waiting.push_front(item);
        state.ensure_worker(worker);
    }

    /// For the worker alone, which is dismissed when this returns false.
    pub fn has_work(&self) -> bool {
        let mut state = self.state.lock();
        state.has_worker = !state.waiting.is_empty();
        state.has_worker
    }

    pub fn take_up_to(&self, count: usize) -> Vec<T> {
        self.with_waiting(|waiting| waiting.drain(..count.min(waiting.len())).collect())
    }

    pub fn with_waiting<R>(&self, look: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
        look(&mut self.state.lock().waiting)
    }
}

impl<T> State<T> {
    fn ensure_worker<W: Future<Output = ()> + Send + 'static>(&mut self, worker: impl FnOnce() -> W) {
        if !std::mem::replace(&mut self.has_worker, true) {
            store::spawn(worker());
        }
    }
}
