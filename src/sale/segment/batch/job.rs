//! A command in a segment's queue, and what its caller may be told if time runs out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use crate::ledger::{Command, Credit, Outcome, Timestamp};
use crate::sale::error::SaleError;

/// Credits to apply in the same commit as a command.
pub struct Delivery {
    credits: Vec<Credit>,
    /// The round of transfers waits for this to be dropped, which happens once the command is served.
    _receipt: Option<mpsc::Sender<()>>,
}

impl Delivery {
    pub fn new(credits: Vec<Credit>, receipt: Option<&mpsc::Sender<()>>) -> Self {
        Self { credits, _receipt: receipt.cloned() }
    }
}

#[derive(Debug)]
pub struct Served {
    pub outcome: Outcome,
    /// On the way, the command was in a commit whose outcome is unknown.
    pub was_in_doubt: bool,
}

/// A command, as the segment's worker sees it.
pub struct Job {
    pub command: Command,
    pub deadline: Instant,
    pub queued_at: Instant,
    delivery: Option<Delivery>,
    /// Set by the worker before a commit, or by the caller as it gives up. The first to set it decides which happens.
    is_claimed: Arc<AtomicBool>,
    /// The job was in a commit whose outcome is unknown.
    in_doubt: bool,
    /// The `created_at` that each such commit gave its order, to recognise that order as this request's own.
    maybe_created_at: Vec<Timestamp>,
    /// A guess that the job was in can still arrive and commit before this, by Redis's clock.
    may_land_until: Timestamp,
    reply: oneshot::Sender<Result<Served, SaleError>>,
}

/// What the job's caller waits on.
pub struct JobHandle {
    deadline: Instant,
    is_claimed: Arc<AtomicBool>,
    answer: oneshot::Receiver<Result<Served, SaleError>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum GaveUp {
    /// The command did nothing, and now never will.
    BeforeAnyCommit,
    InDoubt,
}

impl Job {
    pub fn new(command: Command, delivery: Option<Delivery>, deadline: Instant) -> (Self, JobHandle) {
        let (reply, answer) = oneshot::channel();
        let is_claimed = Arc::new(AtomicBool::new(false));
        let handle = JobHandle { deadline, is_claimed: Arc::clone(&is_claimed), answer };
        let (queued_at, (in_doubt, maybe_created_at, may_land_until)) = (Instant::now(), Default::default());
        (
            Self {
                command,
                deadline,
                queued_at,
                delivery,
                is_claimed,
                in_doubt,
                maybe_created_at,
                may_land_until,
                reply,
            },
            handle,
        )
    }

    pub fn credits(&self) -> &[Credit] {
        self.delivery.as_ref().map_or(&[], |delivery| &delivery.credits)
    }

    pub fn is_abandoned(&self) -> bool {
        self.reply.is_closed()
    }

    pub fn is_in_doubt(&self) -> bool {
        self.in_doubt
    }

    /// False if the caller has already been told that the command did nothing.
    pub fn enter_commit(&self) -> bool {
        self.in_doubt || !self.is_claimed.swap(true, Ordering::AcqRel)
    }

    pub fn commit_was_not_applied(&self) {
        self.is_claimed.store(self.in_doubt, Ordering::Release);
    }

    pub fn commit_is_unknown(&mut self, decided: &Outcome, may_land_until: Timestamp) {
        (self.in_doubt, self.may_land_until) = (true, self.may_land_until.max(may_land_until));
        match (decided, &mut self.command) {
            (Outcome::Created(order), _) => self.maybe_created_at.push(order.created_at),
            (Outcome::Changed(order), Command::Change(change)) => change.pinned = Some(order.version - 1),
            _ => {}
        }
    }

    /// Whether no late guess can change this outcome any more. Either the guess has expired, or the order now
    /// exists or has moved on, which fails the guess's checks.
    pub fn is_settled_by(&self, outcome: &Outcome, now: Timestamp) -> bool {
        match (outcome, &self.command) {
            _ if now >= self.may_land_until => true,
            (Outcome::Unchanged(order), Command::Change(change)) => Some(order.version) > change.pinned,
            _ => matches!(outcome, Outcome::Created(_) | Outcome::Replayed(_) | Outcome::Changed(_)),
        }
    }

    pub fn answer(self, answer: Result<Outcome, SaleError>) {
        let answer = answer.map(|outcome| match outcome {
            // The order that it finds is its own, from a commit that did go through.
            Outcome::Replayed(order) if self.maybe_created_at.contains(&order.created_at) => Outcome::Created(order),
            outcome => outcome,
        });
        let _caller_left = self.reply.send(answer.map(|outcome| Served { outcome, was_in_doubt: self.in_doubt }));
    }
}

impl JobHandle {
    /// Gives up at the deadline, or as soon as the worker drops the job.
    pub async fn outcome(self) -> Result<Result<Served, SaleError>, GaveUp> {
        match timeout_at(self.deadline, self.answer).await {
            Ok(Ok(answer)) => Ok(answer),
            _ if planted!("refused-request-still-commits") && !self.is_claimed.load(Ordering::Acquire) => {
                Err(GaveUp::BeforeAnyCommit)
            }
            _ if self.is_claimed.swap(true, Ordering::AcqRel) => Err(GaveUp::InDoubt),
            _ => Err(GaveUp::BeforeAnyCommit),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overdue() -> (Job, JobHandle) {
        Job::new(Command::ApplyCredits, None, Instant::now())
    }

    #[tokio::test]
    async fn a_request_that_was_told_it_did_nothing_enters_no_commit() {
        let (job, handle) = overdue();
        assert_eq!(handle.outcome().await.unwrap_err(), GaveUp::BeforeAnyCommit);
        assert!(!job.enter_commit());
    }

    #[tokio::test]
    async fn a_request_that_times_out_during_its_commit_is_in_doubt() {
        let (job, handle) = overdue();
        assert!(job.enter_commit());
        assert_eq!(handle.outcome().await.unwrap_err(), GaveUp::InDoubt);
    }

    #[tokio::test]
    async fn a_refused_commit_does_not_clear_the_doubt_of_an_earlier_one() {
        let (mut job, handle) = overdue();
        assert!(job.enter_commit());
        job.commit_is_unknown(&Outcome::Done, Timestamp::default());
        assert!(job.enter_commit());
        job.commit_was_not_applied();
        assert_eq!(handle.outcome().await.unwrap_err(), GaveUp::InDoubt);
    }
}
