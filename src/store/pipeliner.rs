//! Automatic pipelining: calls to a busy server that become ready together share a connection, a
//! write and a `WAIT`. System calls are most of what a small call costs, on both sides.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::{Cmd, Pipeline, Value};
use tokio::sync::{Semaphore, oneshot};

use super::pool::Pool;
use super::server::Server;
use super::{ServerId, StoreError};
use crate::threads::{RuntimeGone, Threads};

/// Well inside the reply timeout, so that a slow replica does not cost the connection.
const WAIT_TIMEOUT: Duration = Duration::from_millis(500);
/// Up to this many calls at once are sent directly, since sharing a pipeline costs a task.
const DIRECT_CALLS: usize = 3;

pub struct Pipeliner {
    pub pool: Pool,
    threads: Threads,
    direct_calls: Semaphore,
    /// The requests that wait for no replica, and those that do, since `WAIT` blocks its connection.
    unsent: [Mutex<Vec<Request>>; 2],
}

struct Request {
    commands: Vec<Cmd>,
    replicas: u32,
    server: Option<ServerId>,
    replies: oneshot::Sender<Result<Vec<Value>, StoreError>>,
}

impl Pipeliner {
    pub fn new(server: &Server, connections: usize) -> Arc<Self> {
        let (pool, threads) = (Pool::new(server, connections), server.threads.clone());
        Arc::new(Self { pool, threads, direct_calls: Semaphore::new(DIRECT_CALLS), unsent: Default::default() })
    }

    /// One reply for each command, and then `WAIT`'s if any replicas are wanted. It never waits for
    /// more calls to come, nor for an earlier pipeline's replies.
    pub async fn send(
        self: &Arc<Self>,
        commands: Vec<Cmd>,
        replicas: u32,
        server: Option<&ServerId>,
    ) -> Result<Vec<Value>, StoreError> {
        if let Ok(_permit) = self.direct_calls.try_acquire() {
            return self.pool.checkout_to(server).await?.send(&pipeline_of(commands, replicas)).await;
        }
        let (group, (sender, replies)) = (usize::from(replicas > 0), oneshot::channel());
        {
            let mut requests = self.unsent[group].lock();
            if requests.is_empty() {
                self.threads.spawn(Arc::clone(self).send_group(group));
            }
            requests.push(Request { commands, replicas, server: server.cloned(), replies: sender });
        }
        replies.await.unwrap_or_else(|_| Err(StoreError::unknown(RuntimeGone)))
    }

    async fn send_group(self: Arc<Self>, group: usize) {
        // Lets the tasks that are ready to run add their calls.
        tokio::task::yield_now().await;
        let server = self.unsent[group].lock().last().and_then(|request| request.server.clone());
        let connection = self.pool.checkout_to(server.as_ref()).await;
        let mut requests = std::mem::take(&mut *self.unsent[group].lock());
        requests.retain(|request| !request.replies.is_closed());
        for misdirected in requests.extract_if(.., |request| request.server != server) {
            let _caller_left = misdirected.replies.send(Err(self.pool.another_server()));
        }

        let lengths: Vec<usize> = requests.iter().map(|request| request.commands.len()).collect();
        let Some(replicas) = requests.iter().map(|request| request.replicas).max() else { return };
        let pipeline = pipeline_of(requests.iter_mut().flat_map(|request| request.commands.drain(..)), replicas);

        let mut replies = async { connection?.send(&pipeline).await }.await.map(Vec::into_iter);
        for (request, length) in requests.into_iter().zip(lengths) {
            let own = replies.as_mut().map_err(|error| error.clone()).map(|rest| {
                let confirmed = rest.as_slice().last().filter(|_| replicas > 0).cloned();
                rest.take(length).chain(confirmed).collect()
            });
            let _caller_left = request.replies.send(own);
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
