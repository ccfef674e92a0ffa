//! Delivers one order's messages, each until it is taken and before the next.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rand::RngExt;
use tokio::sync::{Notify, Semaphore};
use tokio::time::sleep;

use super::brake::Brake;
use super::endpoint::{Failure, Receiver};
use super::outbox::Outbox;
use crate::ledger::OrderId;
use crate::random;
use crate::sale::sinks::Message;
use crate::sink::Progress;

/// Retries have places of their own, so that failing orders cannot keep the others waiting.
const FIRST_ATTEMPTS_AT_ONCE: usize = 64;
const RETRIES_AT_ONCE: usize = 16;
/// After this, a first attempt that hangs moves to a retry's place, if it can get one.
const PROMPT_ANSWER: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

/// What the couriers and the reader share, while this sink is the one that posts.
pub struct Post {
    pub outbox: Mutex<Outbox>,
    /// Told when a deletion waits for the place to be saved.
    pub save_now: Notify,
    pub progress: Progress,
    brake: Brake,
    receiver: Arc<dyn Receiver>,
    first_attempts: Semaphore,
    retries: Semaphore,
}

impl Post {
    pub fn new(outbox: Outbox, receiver: &Arc<dyn Receiver>, progress: &Progress) -> Self {
        Self {
            outbox: outbox.into(),
            save_now: Notify::new(),
            progress: progress.clone(),
            brake: Brake::default(),
            receiver: Arc::clone(receiver),
            first_attempts: Semaphore::new(FIRST_ATTEMPTS_AT_ONCE),
            retries: Semaphore::new(RETRIES_AT_ONCE),
        }
    }

    /// Runs until the order has no more messages.
    pub async fn deliver_all(&self, order: OrderId) {
        let mut next = self.outbox.lock().first_of(order);
        while let Some(message) = next {
            self.deliver(&message).await;
            self.progress.events.increment(1);
            let mut outbox = self.outbox.lock();
            next = outbox.note_delivery(order);
            self.progress.lag.set_undelivered(outbox.events as u64);
        }
    }

    async fn deliver(&self, message: &Message) {
        let mut pause = FIRST_PAUSE;
        for attempt in 1_u64.. {
            let result = if attempt == 1 { self.first_attempt(message).await } else { self.retry(message).await };
            let Err(cause) = result else { return };
            self.progress.failures.increment(1);
            self.outbox.lock().note_failure(message.order);
            if attempt.is_power_of_two() {
                tracing::warn!(webhook_id = message.id(), order = %message.order, attempt, "a webhook failed: {cause}");
            }
            // Those that failed together do not come back together.
            sleep(pause.mul_f64(random::draw(|random| random.random_range(1.0..1.2))).min(LONGEST_PAUSE)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn first_attempt(&self, message: &Message) -> Result<(), Failure> {
        let place = self.first_attempts.acquire().await;
        self.brake.released().await;
        let mut posting = pin!(self.post(message));
        let _other_place = tokio::select! {
            biased;
            result = &mut posting => return result,
            other_place = async { sleep(PROMPT_ANSWER).await; self.retries.acquire().await } => other_place,
        };
        drop(place);
        posting.await
    }

    async fn retry(&self, message: &Message) -> Result<(), Failure> {
        let _place = self.retries.acquire().await;
        self.brake.released().await;
        self.post(message).await
    }

    async fn post(&self, message: &Message) -> Result<(), Failure> {
        let result = self.receiver.post(message).await;
        match result {
            Ok(()) => self.brake.note_delivery(),
            Err(Failure::SlowDown { status, retry_after }) => self.brake.apply(status, retry_after),
            Err(Failure::Plain(_)) => {}
        }
        result
    }
}
