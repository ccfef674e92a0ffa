//! Where the work on Redis runs. On the threads that serve HTTP, a lock's holder would wait
//! behind thousands of ready connections at each step, just when the service is busiest.

use std::io;
use std::sync::OnceLock;

use tokio::runtime::{self, Handle, Runtime};
use tokio::task::{JoinHandle, yield_now};

/// The work on Redis is about this much less than the work on HTTP.
const CORES_FOR_EACH_THREAD: usize = 4;

static OWN_RUNTIME: OnceLock<Runtime> = OnceLock::new();
static CALLERS: OnceLock<Handle> = OnceLock::new();

/// From here on, [`spawn`] uses threads of its own. Call it on the runtime that serves HTTP.
pub fn set_threads_aside() -> io::Result<()> {
    CALLERS.get_or_init(Handle::current);
    let threads = std::thread::available_parallelism()?.get().div_ceil(CORES_FOR_EACH_THREAD);
    let runtime =
        runtime::Builder::new_multi_thread().worker_threads(threads).thread_name("redis").enable_all().build()?;
    if let Err(second) = OWN_RUNTIME.set(runtime) {
        second.shutdown_background();
    }
    Ok(())
}

pub fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    match OWN_RUNTIME.get() {
        Some(runtime) => runtime.spawn(task),
        None => tokio::spawn(task),
    }
}

/// Completes once the threads that serve HTTP have been through all that was ready.
pub async fn let_callers_catch_up() {
    let last_in_line = async {
        yield_now().await;
        // Where the cores are shared, the next requests are waiting in another process.
        std::thread::yield_now();
        yield_now().await;
    };
    if let Some(callers) = CALLERS.get() {
        let _stopping = callers.spawn(last_in_line).await;
    }
}
