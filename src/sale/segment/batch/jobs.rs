//! The jobs that are served by one commit.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::job::Job;
use super::limits::BatchLimits;
use crate::ledger::{Command, Credit, OrderKey, Outcome, Reads, Snapshot, Timestamp, VariantIndex, Variants};
use crate::sale::error::SaleError;
use crate::sale::queue::Queue;
use crate::sale::segment::stored::PAGE;
use crate::store::StoreError;

/// After Redis has said that it is full, new orders are refused for this long before one is tried again.
const FULL_FOR: Duration = Duration::from_millis(250);

/// The jobs that the worker has taken from the queue. A job stays here until it is answered, so a commit that
/// fails, or whose outcome is unknown, is followed by another try of the same jobs.
#[derive(Default)]
pub struct Batch {
    jobs: Vec<Job>,
    /// The last refill left jobs in the queue.
    pub is_full: bool,
    /// When Redis last refused a commit for lack of memory.
    found_redis_full: Option<Instant>,
    /// Counts the jobs that have had their outcome.
    pub answered: usize,
    /// Variants that its orders turned out to have, beyond those that its commands name.
    unforeseen: BTreeSet<VariantIndex>,
    /// The other entries that its winners turned out to have.
    spares: BTreeSet<OrderKey>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Takes what is waiting, and drops what would be too late.
    pub fn refill(&mut self, queue: &Queue<Job>, limits: BatchLimits) {
        let orders_in = |job: &Job| usize::from(job.command.is_purchase());
        let (now, backlog) = (Instant::now(), self.jobs.iter().map(orders_in).sum::<usize>() + queue.ordinary_len());
        let in_time = |job: &Job| {
            let is_crowded_out = job.command.is_purchase() && !job.is_in_doubt() && backlog > limits.batch;
            let needed = limits.time_for(backlog.min(limits.batch).max(orders_in(job)));
            !job.is_abandoned() && now + needed + limits.spare_time * u32::from(is_crowded_out) < job.deadline
        };
        self.jobs.retain(in_time);

        let mut orders: usize = self.jobs.iter().map(orders_in).sum();
        let mut weight: usize = self.commands().map(Command::weight).sum();
        self.is_full = queue.take_while(
            |next| {
                if in_time(next) {
                    (orders, weight) = (orders + orders_in(next), weight + next.command.weight());
                }
                orders <= limits.batch && weight <= PAGE
            },
            |next| self.jobs.extend(Some(next).filter(in_time)),
        );
    }

    /// A job whose caller may have been answered already must not begin a commit.
    pub fn drop_overdue(&mut self) {
        let now = Instant::now();
        self.jobs.retain(|job| now < job.deadline);
    }

    /// Only the lock's holder moves stock, or settles a commit whose outcome is unknown.
    pub fn needs_the_lock(&self) -> bool {
        self.is_in_doubt() || self.credits().next().is_some() || self.commands().any(Command::needs_the_lock)
    }

    pub fn is_in_doubt(&self) -> bool {
        self.jobs.iter().any(Job::is_in_doubt)
    }

    pub fn reads(&self, variants: &Variants) -> Reads {
        let mut reads = Reads::default();
        self.jobs.iter().for_each(|job| reads.add(&job.command, job.credits()));
        reads.variants.add(self.unforeseen.iter().copied());
        reads.variants.add_pools(variants);
        reads.orders.extend(&self.spares);
        reads
    }

    /// Whether the snapshot lacks the counters of a variant that its orders have, an account that a change turns out
    /// to need, or a winner's other entries. The next read will have them.
    pub fn must_read_again(&mut self, snapshot: &Snapshot) -> bool {
        let mut lacks_an_account = false;
        for job in &mut self.jobs {
            if let Command::Change(change) = &mut job.command
                && let (None, Some(order)) = (&change.seen, snapshot.orders.get(&change.key))
                && !change.needs_no_account(order, &snapshot.rules, snapshot.now)
                && !planted!("late-confirm-skips-the-account")
            {
                (change.seen, lacks_an_account) = (Some(order.clone()), true);
            }
        }
        let unread = snapshot.unread_variants();
        self.unforeseen.extend(&unread);
        let winners = self.jobs.iter().flat_map(|job| job.command.ends_spares_of(&snapshot.rules));
        let spares_before = self.spares.len();
        self.spares.extend(winners.flat_map(|user| snapshot.unread_entries(user)));
        lacks_an_account || !unread.is_empty() || self.spares.len() > spares_before
    }

    pub fn earliest_deadline(&self) -> Option<Instant> {
        self.jobs.iter().map(|job| job.deadline).min()
    }

    pub fn waiting_since(&self) -> Option<Instant> {
        self.jobs.iter().map(|job| job.queued_at).min()
    }

    pub fn commands(&self) -> impl ExactSizeIterator<Item = &Command> + Clone {
        self.jobs.iter().map(|job| &job.command)
    }

    pub fn credits(&self) -> impl Iterator<Item = &Credit> {
        self.jobs.iter().flat_map(Job::credits)
    }

    pub fn enter_commit(&mut self) {
        self.jobs.retain(Job::enter_commit);
    }

    pub fn commit_was_not_applied(&self) {
        self.jobs.iter().for_each(Job::commit_was_not_applied);
    }

    /// Redis did not run the commit. If it is full, the batch is left to be run again, for the sake
    /// of the confirms and cancels in it.
    pub fn commit_was_refused(&mut self, error: StoreError) -> Result<(), SaleError> {
        self.commit_was_not_applied();
        if !error.is_out_of_memory() || self.redis_is_full() {
            return Err(error.into());
        }
        self.found_redis_full = Some(Instant::now());
        Ok(())
    }

    pub fn redis_is_full(&self) -> bool {
        self.found_redis_full.is_some()
    }

    pub fn commit_is_unknown(&mut self, decided: &[Outcome], may_land_until: Timestamp) {
        self.jobs.iter_mut().zip(decided).for_each(|(job, outcome)| job.commit_is_unknown(outcome, may_land_until));
    }

    /// Answers each job, unless an earlier guess that is still on its way could give the job another outcome.
    /// `now` is when these outcomes were decided.
    pub fn answer(&mut self, outcomes: Vec<Outcome>, now: Timestamp) {
        self.unforeseen.clear();
        self.spares.clear();
        self.found_redis_full.take_if(|found| found.elapsed() > FULL_FOR);
        for (job, outcome) in std::mem::take(&mut self.jobs).into_iter().zip(outcomes) {
            if job.is_settled_by(&outcome, now) {
                self.answered += 1;
                job.answer(Ok(outcome));
            } else {
                self.jobs.push(job);
            }
        }
    }

    /// Fails the jobs that surely did nothing. Those in doubt stay, to be run again until they learn their outcome.
    pub fn fail(&mut self, error: &SaleError) {
        let certain = self.jobs.extract_if(.., |job| !job.is_in_doubt());
        certain.for_each(|job| job.answer(Err(error.clone())));
        self.spares.clear();
    }
}
