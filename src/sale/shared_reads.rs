//! Serves many callers with one read of Redis. Each caller is answered by a read that began after the caller asked.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::error::SaleError;
use super::queue::Queue;
use super::resources::Resources;

/// Within what Lua's `unpack` takes.
const MAX_BATCH: usize = 1_000;
/// A read takes no lock, so this drains in milliseconds.
const MAX_WAITING: usize = 16 * MAX_BATCH;

/// Answers many questions of one kind with one read.
pub trait Reader<Q>: Send + Sync + 'static {
    type Answer: Send + 'static;

    fn shared_reads(&self) -> &SharedReads<Q, Self::Answer>;

    /// One answer for each question, in order.
    fn read_all(&self, questions: Vec<Q>) -> impl Future<Output = Result<Vec<Self::Answer>, SaleError>> + Send;
}

pub struct SharedReads<Q, A>(Queue<(Q, oneshot::Sender<Result<A, SaleError>>)>);

impl<Q, A> SharedReads<Q, A> {
    pub fn new(resources: &Arc<Resources>) -> Self {
        Self(Queue::new(MAX_WAITING, resources))
    }
}

pub async fn ask<Q: Send + 'static, R: Reader<Q>>(reader: &Arc<R>, question: Q) -> Result<R::Answer, SaleError> {
    let (reply, answer) = oneshot::channel();
    reader.shared_reads().0.push((question, reply), || serve(Arc::clone(reader)))?;
    answer.await.unwrap_or(Err(SaleError::TOO_LATE))
}

async fn serve<Q, R: Reader<Q>>(reader: Arc<R>) {
    let queue = &reader.shared_reads().0;
    while queue.has_work() {
        queue.let_fill(MAX_BATCH).await;
        let (questions, replies): (Vec<_>, Vec<_>) = queue.take_up_to(MAX_BATCH).into_iter().unzip();
        match reader.read_all(questions).await {
            Ok(answers) => replies.into_iter().zip(answers).for_each(|(reply, answer)| drop(reply.send(Ok(answer)))),
            Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
        }
    }
}
