//! What every product of an instance shares.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime;
use tokio::task::yield_now;

use super::blocked_users::BlockedUsers;
use super::recent_orders::RecentOrders;
use super::witness::Witness;
use crate::lock;
use crate::store::Store;
use crate::threads::Threads;

/// Calls to Redis need about a quarter of the CPU that HTTP does.
const CORES_FOR_EACH_THREAD: usize = 4;

/// A script that reads this much of a line takes about 1 ms.
pub const SCRIPT_PAGE: usize = 600;

#[derive(Clone)]
pub struct Options {
    /// Every write is answered within this.
    pub request_timeout: Duration,
    /// A sleep inside the lock for each order, for benchmarks.
    pub simulated_work: Duration,
    /// Whether to expire holds and finish abandoned changes, which a mere reader need not.
    pub does_upkeep: bool,
    /// How many bytes of its latest commits the instance keeps, to put back what Redis loses.
    pub journal_size: usize,
    /// About how many entries of a line, totals of transfers, or blocks, one script reads.
    pub script_page: usize,
    /// The threads that send the requests, if they are not the store's.
    pub callers: Option<Threads>,
}

pub struct Resources {
    pub store: Store,
    pub locks: lock::Client,
    pub witness: Arc<Witness>,
    pub recent_orders: RecentOrders,
    pub blocked: BlockedUsers,
    pub options: Options,
}

impl Resources {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.store.threads().spawn(task);
    }

    /// Completes once the callers' threads have run all that was ready to run.
    pub async fn let_callers_catch_up(&self) {
        let after_the_others = async {
            yield_now().await;
            // Yields the core too, so that a client on this machine can send its next requests.
            std::thread::yield_now();
            yield_now().await;
        };
        if let Some(callers) = &self.options.callers {
            let _stopping = callers.spawn(after_the_others).await;
        }
    }
}

/// Threads for the work on Redis alone, for the life of the process. On the threads that serve
/// HTTP, a lock's holder would wait behind thousands of ready connections at each step.
pub fn start_redis_threads() -> io::Result<Threads> {
    let count = std::thread::available_parallelism()?.get().div_ceil(CORES_FOR_EACH_THREAD);
    let runtime =
        runtime::Builder::new_multi_thread().worker_threads(count).thread_name("redis").enable_all().build()?;
    Ok(Threads::of(Box::leak(Box::new(runtime)).handle().clone()))
}
