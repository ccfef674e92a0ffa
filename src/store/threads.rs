//! Where the work on Redis runs. On the threads that serve HTTP, a lock's holder would wait
//! behind thousands of ready connections at each step, just when the service is busiest.

use std::io;
use std::sync::OnceLock;

use tokio::runtime::{self, Runtime};
use tokio::task::JoinHandle;

/// The work on Redis is about this much less than the work on HTTP.
const CORES_FOR_EACH_THREAD: usize = 4;

static OWN_RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// From here on, [`spawn`] uses threads of its own.
pub fn set_threads_aside() -> io::Result<()> {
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
