//! The queue in front of a segment, a round of transfers or a shared read.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::timeout;

use super::error::SaleError;
use super::resources::Resources;

/// With fewer arrivals than this around each batch, waiting for more costs more than it saves.
const CROWD: usize = 3;
const LONGEST_FILL: Duration = Duration::from_millis(4);

/// A bounded queue with one worker, which runs only while there is work.
pub struct Queue<T> {
    state: Mutex<State<T>>,
    limit: usize,
    resources: Arc<Resources>,
}

struct State<T> {
    /// Served first, and with room of its own.
    urgent: VecDeque<T>,
    waiting: VecDeque<T>,
    has_worker: bool,
    /// Since [`Queue::let_fill`] was last called.
    arrivals: usize,
}

impl<T> Queue<T> {
    pub fn new(limit: usize, resources: &Arc<Resources>) -> Self {
        Self {
            state: Mutex::new(State {
                urgent: VecDeque::new(),
                waiting: VecDeque::new(),
                has_worker: false,
                arrivals: 0,
            }),
            limit,
            resources: Arc::clone(resources),
        }
    }

    /// `worker` is spawned if none is running. It must go on until [`Self::has_work`] says no.
    pub fn push<W>(&self, item: T, worker: impl FnOnce() -> W) -> Result<(), SaleError>
    where
        W: Future<Output = ()> + Send + 'static,
    {
        self.push_to(|state| &mut state.waiting, item, worker)
    }

    /// Like [`Self::push`], but the item is served before every ordinary one.
    pub fn push_urgent<W>(&self, item: T, worker: impl FnOnce() -> W) -> Result<(), SaleError>
    where
        W: Future<Output = ()> + Send + 'static,
    {
        self.push_to(|state| &mut state.urgent, item, worker)
    }

    fn push_to<W: Future<Output = ()> + Send + 'static>(
        &self,
        part: fn(&mut State<T>) -> &mut VecDeque<T>,
        item: T,
        worker: impl FnOnce() -> W,
    ) -> Result<(), SaleError> {
        let mut state = self.state.lock();
        if part(&mut state).len() >= self.limit {
            return Err(SaleError::QUEUE_FULL);
        }
        part(&mut state).push_back(item);
        state.arrivals += 1;
        self.ensure_worker(&mut state, worker);
        Ok(())
    }

    /// For work that has already waited in another bounded queue, so it is never refused.
    pub fn push_front<W>(&self, item: T, worker: impl FnOnce() -> W)
    where
        W: Future<Output = ()> + Send + 'static,
    {
        let mut state = self.state.lock();
        state.urgent.push_front(item);
        self.ensure_worker(&mut state, worker);
    }

    /// Only the worker calls this. It must stop when this returns false, and the next push starts another.
    pub fn has_work(&self) -> bool {
        let mut state = self.state.lock();
        state.has_worker = !state.urgent.is_empty() || !state.waiting.is_empty();
        state.has_worker
    }

    /// While a crowd is arriving, waits until the queue has `enough` or stops growing. A round trip
    /// costs as much as dozens of requests, so fuller batches leave more time for all of them.
    pub async fn let_fill(&self, enough: usize) {
        if std::mem::take(&mut self.state.lock().arrivals) < CROWD {
            return;
        }
        let fill = async {
            let mut seen = 0;
            while (seen + 1..enough).contains(&self.len()) {
                seen = self.len();
                self.resources.let_callers_catch_up().await;
            }
        };
        let _long_enough = timeout(LONGEST_FILL, fill).await;
    }

    pub fn len(&self) -> usize {
        let state = self.state.lock();
        state.urgent.len() + state.waiting.len()
    }

    /// Without the urgent ones.
    pub fn ordinary_len(&self) -> usize {
        self.state.lock().waiting.len()
    }

    pub fn take_up_to(&self, count: usize) -> Vec<T> {
        let (mut room, mut taken) = (0..count, Vec::new());
        self.take_while(|_| room.next().is_some(), |item| taken.push(item));
        taken
    }

    /// Hands the items over in order, until one does not fit. Returns whether any is left.
    pub fn take_while(&self, mut fits: impl FnMut(&T) -> bool, mut take: impl FnMut(T)) -> bool {
        let State { urgent, waiting, .. } = &mut *self.state.lock();
        [urgent, waiting].into_iter().any(|part| {
            std::iter::from_fn(|| part.pop_front_if(|next| fits(next))).for_each(&mut take);
            !part.is_empty()
        })
    }

    fn ensure_worker<W: Future<Output = ()> + Send + 'static>(&self, state: &mut State<T>, worker: impl FnOnce() -> W) {
        if !std::mem::replace(&mut state.has_worker, true) {
            self.resources.spawn(worker());
        }
    }
}
