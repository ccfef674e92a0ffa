//! Contenders for one lock of the library, whose futures are cancelled at any await.

mod judge;
mod latch;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use seckill::lock::{Client, Error, FencingToken, Guard, Lock, MultiLock, Redlock, Reentrant};
use seckill::sandbox::simulation::{self, Threads};
use tokio::time::timeout;

use crate::dice;
use crate::stage::Stage;
use crate::storm::{Fault, Storm};
use crate::trace::{self, demand, note};
use crate::world::Deployment;
use judge::{Holder, Judge, Share, WHOLE};

/// No run lasts as long, so a lock that is left to its lease is never free again.
const ENDLESS: Duration = Duration::from_hours(1);

type Clients = Vec<Client>;

pub struct Program {
    threads: Threads,
    /// One, or for Redlock one for each server.
    clients: Clients,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Fenced,
    Plain,
    Fair,
    ReadWrite,
    Semaphore,
    ExpiringSemaphore,
    Multi,
    Reentrant,
    Redlock,
    Latch,
}

#[derive(Clone)]
struct Contest {
    kind: Kind,
    lease: Duration,
    is_renewed: bool,
    /// Whether nothing in this run can take a lock from its holder, or keep a released one from its next.
    is_flawless: bool,
    judge: Arc<Mutex<Judge>>,
}

pub async fn run() {
    use Kind::*;
    let kind = dice::pick(&[
        Fenced,
        Fenced,
        Plain,
        Fair,
        ReadWrite,
        Semaphore,
        ExpiringSemaphore,
        Multi,
        Reentrant,
        Redlock,
        Latch,
    ]);
    let lease = if kind == Semaphore || dice::chance(0.4) { ENDLESS } else { dice::ms(300..2_000) };
    let usual = dice::pick(&[Deployment::Single, Deployment::Replicated, Deployment::Cluster]);
    let deployment = if kind == Redlock { Deployment::Independent } else { usual };
    // These faults leave a lock to its lease. Only a semaphore's release waits for the replicas.
    let allows = |fault: &Fault| match fault {
        Fault::Ambush => false,
        Fault::Crash | Fault::Clocks => lease != ENDLESS,
        Fault::Promotion => lease != ENDLESS || kind == Semaphore,
        _ => true,
    };
    let launch = move |threads: &Threads, urls: &[String]| {
        let urls = if kind == Redlock { urls.to_vec() } else { vec![urls.join(",")] };
        Program {
            threads: threads.clone(),
            clients: urls.iter().map(|urls| simulation::lock_client(threads, urls)).collect(),
        }
    };
    let mut storm = Storm::draw(&[]);
    storm.faults.retain(allows);
    let has_tokens = matches!(kind, Fenced | Fair | ReadWrite | Multi | Reentrant);
    let forgets = has_tokens && lease != ENDLESS && !storm.has(Fault::Clocks) && dice::chance(0.3);
    storm.faults.extend(forgets.then_some(Fault::OldSnapshot));
    let stage = Stage::new(deployment, storm, Box::new(launch));
    trace::count("locks", &format!("{kind:?}"));
    note!("a {kind:?} with a lease of {lease:?}");
    if kind == Latch {
        return latch::run(&stage).await;
    }
    let mut judge = Judge::default();
    judge.trusts_leases = !stage.has(Fault::Clocks) && !forgets;
    judge.redis_forgets = forgets;
    let contest = Contest {
        kind,
        lease,
        is_renewed: dice::chance(0.7),
        is_flawless: lease == ENDLESS,
        judge: Arc::new(judge.into()),
    };
    contest.run(&stage).await;
}

impl Contest {
    async fn run(&self, stage: &Stage<Program>) {
        let permits = || stage.any_process().1.clients[0].semaphore("job").expect("a valid name");
        while matches!(self.kind, Kind::Semaphore | Kind::ExpiringSemaphore)
            && permits().try_set_permits(WHOLE).await.is_err()
        {
            dice::sleep(10..11).await;
        }
        let contend = async |_| {
            while !stage.is_calm() {
                let (program, contest) = (stage.any_process().1, self.clone());
                let (clients, share) = (program.clients.clone(), dice::pick(&[1, 2, 3, WHOLE]));
                let visit = program.threads.spawn(async move { contest.visit(&clients, share, false).await });
                // Its machine may have crashed.
                let _ended = timeout(Duration::from_secs(3), visit).await;
                dice::sleep(0..200).await;
            }
        };
        tokio::join!(biased; join_all((0..dice::range(2..6)).map(contend)), stage.storm());
        let clients = stage.any_process().1.clients.clone();
        demand!(
            self.visit(&clients, WHOLE, true).await,
            "every lock can be taken",
            "the {:?} is still taken",
            self.kind
        );
    }

    /// Takes the lock, works, and lets it go. Returns whether it was granted.
    async fn visit(&self, clients: &Clients, share: Share, is_last: bool) -> bool {
        let client = &clients[0];
        let (token, no_token) = (|token: FencingToken| Some(token.get()), |()| None);
        macro_rules! leased {
            ($lock:expr) => {{
                let lock = $lock.expect("a valid name");
                if self.is_renewed { lock.with_lease(self.lease) } else { lock.with_fixed_lease(self.lease) }
            }};
        }
        macro_rules! visit {
            ($lock:expr, $share:expr, $token:expr) => {
                Box::pin(self.visit_lock(&$lock, $share, $token, is_last)).await
            };
        }
        match self.kind {
            Kind::Fenced => visit!(leased!(client.fenced_lock("job")), WHOLE, token),
            Kind::Plain => visit!(leased!(client.lock("job")), WHOLE, no_token),
            Kind::Fair => visit!(leased!(client.fair_lock("job")), WHOLE, token),
            Kind::ReadWrite if share == WHOLE => visit!(leased!(client.rw_lock("job")).write().clone(), WHOLE, token),
            Kind::ReadWrite => visit!(leased!(client.rw_lock("job")).read().clone(), 0, no_token),
            Kind::Semaphore => {
                visit!(leased!(client.semaphore("job").and_then(|it| it.permits(share))), share, no_token)
            }
            Kind::ExpiringSemaphore => {
                visit!(leased!(client.expiring_semaphore("job").and_then(|it| it.permits(share))), share, no_token)
            }
            Kind::Multi => {
                let both = MultiLock::new(["job", "other"].map(|name| leased!(client.fenced_lock(name))));
                visit!(both.expect("two locks"), WHOLE, |tokens: Vec<FencingToken>| Some(tokens[0].get()))
            }
            Kind::Reentrant => visit!(Reentrant::new(leased!(client.fenced_lock("job"))), WHOLE, token),
            Kind::Redlock => visit!(leased!(Redlock::new(clients, "job")), WHOLE, no_token),
            Kind::Latch => unreachable!("a latch has no holders"),
        }
    }

    async fn visit_lock<L: Lock>(
        &self,
        lock: &L,
        share: Share,
        token_of: fn(L::Token) -> Option<u64>,
        is_last: bool,
    ) -> bool {
        let asked_at = trace::moment();
        let acquired = match is_last {
            true => Some(lock.acquire_within(Duration::from_secs(20)).await),
            false => sometimes_cancelled(lock.acquire_within(dice::ms(0..dice::pick(&[1, 300, 2_500])))).await,
        };
        let Some(Ok(guard)) = acquired else { return false };
        let (token, guard) = (token_of(guard.token()), Arc::new(guard));
        let watched = Arc::clone(&guard);
        let id =
            self.judge.lock().granted(asked_at, Holder { share, token, is_lost: Box::new(move || watched.is_lost()) });

        let value = token.map(|token| self.judge.lock().read(token));
        dice::sleep(0..dice::pick(&[5, 100, 900])).await;
        token.zip(value).into_iter().for_each(|(token, value)| self.judge.lock().write(token, value + 1));

        let was_overtaken = self.judge.lock().releasing(id);
        self.release(Arc::into_inner(guard).expect("the judge has let go of it"), was_overtaken).await;
        true
    }

    async fn release<T: Clone>(&self, guard: Guard<T>, was_overtaken: bool) {
        if dice::chance(0.2) {
            return drop(guard);
        }
        match sometimes_cancelled(guard.release()).await {
            Some(Ok(())) => demand!(!was_overtaken, "a loss is reported", "a release was Ok after another's grant"),
            Some(Err(Error::Lost)) => {
                trace::reached("a release reported a loss");
                demand!(!self.is_flawless, "only a loss is reported as one", "nothing can have taken the lock");
            }
            _ => {}
        }
    }
}

/// Drops the future at one of its first awaits, or a little later, or not at all.
async fn sometimes_cancelled<T>(future: impl Future<Output = T>) -> Option<T> {
    let (mut future, mut polls_left) =
        (pin!(future), dice::pick(&[1, 2, 3, u32::MAX, u32::MAX, u32::MAX, u32::MAX, u32::MAX]));
    let polled = poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Pending if polls_left == 1 => Poll::Ready(None),
        progress => {
            polls_left -= 1;
            progress.map(Some)
        }
    });
    let output = timeout(if dice::chance(0.1) { dice::ms(0..1_200) } else { ENDLESS }, polled).await.ok().flatten();
    output.is_none().then(|| trace::fault("future cancelled"));
    output
}
