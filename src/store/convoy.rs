//! Calls to a busy server that become ready together share a connection, a write and a `WAIT`.
//! System calls are most of what a small call costs, on both sides.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::{Cmd, Pipeline, Value};
use tokio::sync::{Semaphore, oneshot};

use super::StoreError;
use super::pool::Pool;

/// Well inside the reply timeout, so that a slow replica does not cost the connection.
const WAIT_TIMEOUT: Duration = Duration::from_millis(500);
/// While no more calls than this are under way, company is not worth a task of its own.
const LONE_CALLS: usize = 3;

pub struct Convoys {
    pub pool: Pool,
    lone_calls: Semaphore,
    /// Those that wait for no replica, and those that do, since `WAIT` blocks its connection.
    forming: [Mutex<Vec<Rider>>; 2],
}

struct Rider {
    commands: Vec<Cmd>,
    replicas: u32,
    replies: oneshot::Sender<Result<Vec<Value>, StoreError>>,
}

impl Convoys {
    pub fn new(pool: Pool) -> Arc<Self> {
        Arc::new(Self { pool, lone_calls: Semaphore::new(LONE_CALLS), forming: Default::default() })
    }

    /// One reply for each command, and then `WAIT`'s if any replicas are wanted. It never waits for
    /// company, nor for an earlier convoy's replies.
    pub async fn send(self: &Arc<Self>, commands: Vec<Cmd>, replicas: u32) -> Result<Vec<Value>, StoreError> {
        if let Ok(_alone) = self.lone_calls.try_acquire() {
            return self.pool.send(&pipeline_of(commands, replicas)).await;
        }
        let (lane, (sender, replies)) = (usize::from(replicas > 0), oneshot::channel());
        {
            let mut riders = self.forming[lane].lock();
            if riders.is_empty() {
                super::spawn(Arc::clone(self).depart(lane));
            }
            riders.push(Rider { commands, replicas, replies: sender });
        }
        replies.await.unwrap_or_else(|_| Err(StoreError::unknown("the runtime is stopping")))
    }

    async fn depart(self: Arc<Self>, lane: usize) {
        // Lets the tasks that are ready to run join.
        tokio::task::yield_now().await;
        let connection = self.pool.checkout().await;
        let mut riders = std::mem::take(&mut *self.forming[lane].lock());
        // A cancelled acquire must not arrive after the release that its caller has sent since.
        riders.retain(|rider| !rider.replies.is_closed());

        let lengths: Vec<usize> = riders.iter().map(|rider| rider.commands.len()).collect();
        let Some(replicas) = riders.iter().map(|rider| rider.replicas).max() else { return };
        let pipeline = pipeline_of(riders.iter_mut().flat_map(|rider| rider.commands.drain(..)), replicas);

        let mut replies = async { connection?.send(&pipeline).await }.await.map(Vec::into_iter);
        for (rider, length) in riders.into_iter().zip(lengths) {
            let own = replies.as_mut().map_err(|error| error.clone()).map(|rest| {
                let confirmed = rest.as_slice().last().filter(|_| replicas > 0).cloned();
                rest.take(length).chain(confirmed).collect()
            });
            let _caller_left = rider.replies.send(own);
        }
    }
}

fn pipeline_of(commands: impl IntoIterator<Item = Cmd>, replicas: u32) -> Pipeline {
    let mut pipeline = Pipeline::new();
    for command in commands {
        pipeline.add_command(command);
    }
    if replicas > 0 {
        pipeline.cmd("WAIT").arg(replicas).arg(WAIT_TIMEOUT.as_millis());
    }
    pipeline
}
