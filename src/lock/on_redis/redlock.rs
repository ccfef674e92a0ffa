use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use tokio::time::{Instant, sleep, timeout};

use super::hold::{Answer, Hold, Released};
use super::waiter::{Mark, Waiter};
use super::{Client, RedisLock};
use crate::lock::guard::Held;
use crate::lock::lease::Lease;
use crate::lock::watchdog::Watchdog;
use crate::lock::{Error, Guard, Lock};
use crate::store::StoreError;

/// One server gets a tenth of the lease to answer, and at most this.
const LONGEST_ANSWER: Duration = Duration::from_millis(500);
/// Contenders that split the vote each wait up to this long, so that one goes first next time.
const LONGEST_BACK_OFF: Duration = Duration::from_millis(5);

/// An exclusive lock on a majority of independent Redis servers, shared with Redisson's
/// `RedissonRedLock`.
///
/// It needs no replicas and outlives any minority of its servers. It has no fencing token, since
/// their counters cannot be compared, and its waiters have no order. It assumes that the clocks'
/// rates differ by under 1%, and that a server which lost its data stays away for one lease.
///
/// ```no_run
/// # use std::time::Duration;
/// # use seckill::lock::{Client, Error, Lock, Redlock};
/// # async fn example() -> Result<(), Error> {
/// let mut servers = Vec::new();
/// for url in ["redis://one", "redis://two", "redis://three"] {
///     servers.push(Client::builder(url).connect_lazily()?);
/// }
/// let guard = Redlock::new(&servers, "payout")?.acquire_within(Duration::from_secs(5)).await?;
/// guard.release().await
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Redlock {
    parts: Vec<RedisLock>,
}

/// A hold on each server, granted or not.
struct Holds(Vec<Hold>);

impl Redlock {
    /// The lock `name` on each of `servers`: usually three or five.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for a bad name, no client, or one client twice.
    pub fn new(servers: &[Client], name: &str) -> Result<Self, Error> {
        let distinct: HashSet<_> = servers.iter().map(|client| client.id).collect();
        if servers.is_empty() || distinct.len() < servers.len() {
            return Err(Error::InvalidInput("a Redlock needs one client for each of its servers".into()));
        }
        Ok(Self { parts: servers.iter().map(|client| client.fenced_lock(name)).collect::<Result<_, _>>()? })
    }

    /// As [`RedisLock::with_lease`]. The guard counts on 99% of it, less 2 ms, from before it asked.
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self { parts: self.parts.into_iter().map(|part| part.with_lease(lease)).collect() }
    }

    /// As [`RedisLock::with_fixed_lease`].
    #[must_use]
    pub fn with_fixed_lease(self, lease: Duration) -> Self {
        Self { parts: self.parts.into_iter().map(|part| part.with_fixed_lease(lease)).collect() }
    }

    /// The lease, less what the servers' clocks may gain on ours.
    fn validity(&self) -> Lease {
        let lease = self.parts[0].terms.lease;
        Lease { length: lease.length - lease.length / 100 - Duration::from_millis(2), ..lease }
    }

    fn guard(&self, holds: Holds, asked_at: Instant) -> Guard<()> {
        let validity = self.validity();
        let stakes: Vec<_> = holds.0.iter().map(|hold| (Arc::clone(&hold.terms), Arc::clone(&hold.owner))).collect();
        let renew = move || {
            let renewals = stakes.iter().cloned().map(|(terms, owner)| in_time(terms.lease, terms.renew(owner)));
            join_all(renewals).map(|votes| majority(&votes, |renewed| *renewed))
        };
        Guard::new(holds, Watchdog::leased(validity, asked_at, renew), ())
    }
}

impl Lock for Redlock {
    type Token = ();

    fn name(&self) -> &str {
        self.parts[0].name()
    }

    async fn acquire_within(&self, wait: Duration) -> Result<Guard<()>, Error> {
        let validity = self.validity();
        let waiter = Waiter::new(wait, validity.poll_interval());
        loop {
            let mut holds = Holds(self.parts.iter().map(|part| Hold::begin(&part.terms)).collect());
            let marks = self.parts.iter().map(|part| Mark::new(&part.terms.client.store, &part.terms.keys.channel));
            let (marks, asked_at): (Vec<Mark>, _) = (marks.collect(), Instant::now());
            let answers = join_all(holds.0.iter_mut().map(ask)).await;
            let won = majority(&answers, |answer| matches!(answer, Answer::Granted { .. }));
            if matches!(won, Ok(true)) && asked_at.elapsed() < validity.length {
                return Ok(self.guard(holds, asked_at));
            }

            let _left_to_the_leases = Box::new(holds).release().await;
            let failures = answers.iter().filter(|answer| answer.is_err()).count();
            let rival = marks.into_iter().zip(answers).find_map(|(mark, answer)| match answer {
                Ok(Answer::Taken { lease_left, .. }) => Some((mark, lease_left)),
                _ => None,
            });
            match (won, rival) {
                (Err(error), _) if error.is_wrong_type() => return Err(Error::of_store(&error, self.name())),
                (Err(error), _) if waiter.time_left().is_zero() && 2 * failures >= self.parts.len() => {
                    return Err(Error::unavailable(error));
                }
                _ if waiter.time_left().is_zero() => return Err(Error::TimedOut),
                (_, Some((mark, lease_left))) => waiter.listen(mark, 1, lease_left).await,
                (_, None) => waiter.pause().await,
            }
            sleep(rand::random_range(Duration::ZERO..LONGEST_BACK_OFF).min(waiter.time_left())).await;
        }
    }
}

impl Held for Holds {
    fn release(self: Box<Self>) -> BoxFuture<'static, Result<(), Error>> {
        let releases = join_all(self.0.into_iter().map(|hold| in_time(hold.terms.lease, hold.end())));
        let judge = |votes: Vec<_>| match majority(&votes, |released| *released == Released::Done) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::Lost),
            Err(error) => Err(Error::unavailable(error)),
        };
        releases.map(judge).boxed()
    }
}

async fn ask(hold: &mut Hold) -> Result<Answer, StoreError> {
    let call = hold.terms.call(&hold.terms.kind.acquire);
    in_time(hold.terms.lease, hold.ask(call, Duration::ZERO)).await
}

async fn in_time<T>(lease: Lease, call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    let patience = LONGEST_ANSWER.min(lease.length / 10);
    let late = |_| Err(StoreError::unknown(format!("a server of the Redlock did not answer in {patience:?}")));
    timeout(patience, call).await.unwrap_or_else(late)
}

/// Fails only if the servers that failed could have tipped the vote.
fn majority<T>(votes: &[Result<T, StoreError>], is_for: impl Fn(&T) -> bool) -> Result<bool, StoreError> {
    let in_favour = votes.iter().flatten().filter(|vote| is_for(vote)).count();
    let failures: Vec<&StoreError> = votes.iter().filter_map(|vote| vote.as_ref().err()).collect();
    match (2 * in_favour > votes.len(), 2 * (in_favour + failures.len()) > votes.len()) {
        (false, true) => Err(failures[0].clone()),
        (won, _) => Ok(won),
    }
}
