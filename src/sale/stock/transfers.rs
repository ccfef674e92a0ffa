//! Bringing stock to buyers whose home segment is short.
//!
//! An instance serves all of its short buyers in one round of transfers, from one plan. Instances seldom want the same
//! units, so their rounds run side by side. Once a buyer's units have gone to somebody else, their round takes a
//! lock, so that two instances do not keep splitting the units that one cart needs. Safety rests on escrow and not on
//! that lock, so the transfers go ahead without the lock if they must.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join, join_all};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::proof::Proof;
use super::proofs::Proofs;
use crate::ledger::{
    self, Command, Credit, Demand, Outcome, Scope, SegmentIndex, Snapshot, Transfer, Units, VariantIndex,
};
use crate::lock::{Lock, RedisLock};
use crate::sale::error::SaleError;
use crate::sale::queue::Queue;
use crate::sale::segment::{self, Delivery, Served};
use crate::sale::segments::Segments;
use crate::store::Ack;

/// How long a round waits for the lock. It outlasts the lease of a holder that died.
const LOCK_PATIENCE: Duration = Duration::from_millis(1_200);
/// How long a round waits for its donors, and then for its buyers.
const STEP_PATIENCE: Duration = Duration::from_millis(500);
/// Keeps rounds that find nothing to move from spinning.
const IDLE_PAUSE: Duration = Duration::from_millis(10);

pub enum Supply {
    Delivered(Delivery),
    /// A proof shows that the whole product lacks the units.
    Lacking(Arc<Proof>),
}

/// One product's transfers on this instance. Its task runs rounds for as long as any command waits for units.
pub struct Transfers {
    segments: Arc<Segments>,
    proofs: Arc<Proofs>,
    pub lock: RedisLock<()>,
    waiting: Queue<Waiter>,
    /// Donors that did not give in time. They are passed over until nobody else has the units.
    slow_donors: Mutex<BTreeSet<SegmentIndex>>,
}

struct Waiter {
    segment: SegmentIndex,
    units: Units,
    earlier_deliveries: u32,
    reply: oneshot::Sender<Result<Supply, SaleError>>,
}

impl Waiter {
    /// A single unit that went elsewhere was sold, but several may only have been split, and can be again.
    fn is_contested(&self) -> bool {
        self.earlier_deliveries >= if self.units.total() == 1 { 2 } else { 1 }
    }
}

impl Transfers {
    pub fn new(segments: &Arc<Segments>, proofs: &Arc<Proofs>) -> Self {
        Self {
            segments: Arc::clone(segments),
            proofs: Arc::clone(proofs),
            lock: segment::product_lock(&segments.resources.locks, &segments.blueprint, "transfer_turn"),
            waiting: Queue::new(segment::MAX_WAITING * segments.count(), &segments.resources),
            slow_donors: Mutex::default(),
        }
    }

    /// Waits for the next round to bring these units to the segment, or to prove that there are none.
    pub async fn request(
        self: &Arc<Self>,
        segment: SegmentIndex,
        units: Units,
        is_for_a_purchase: bool,
        earlier_deliveries: u32,
        deadline: Instant,
    ) -> Result<Supply, SaleError> {
        let (reply, supply) = oneshot::channel();
        let (waiter, rounds) = (Waiter { segment, units, earlier_deliveries, reply }, || Arc::clone(self).run_rounds());
        if is_for_a_purchase { self.waiting.push(waiter, rounds) } else { self.waiting.push_urgent(waiter, rounds) }?;
        match timeout_at(deadline, supply).await {
            Ok(Ok(supply)) => supply,
            _ => Err(SaleError::Busy("stock could not be brought to the buyer's segment within the request timeout")),
        }
    }

    async fn run_rounds(self: Arc<Self>) {
        let mut waiters: Vec<Waiter> = Vec::new();
        while !waiters.is_empty() || self.waiting.has_work() {
            waiters.extend(self.waiting.take_up_to(usize::MAX));
            // A line's round holds up a close until its winners have their units, so it does not try its luck first.
            let has_a_line = self.segments.rules.get(|rules| rules.line.is_some());
            let is_contested = has_a_line || waiters.iter().any(Waiter::is_contested);
            let guard = OptionFuture::from(is_contested.then(|| self.lock.acquire_within(LOCK_PATIENCE))).await;
            waiters.retain(|waiter| !waiter.reply.is_closed());
            let (met, unmet, transfers) = self.plan(waiters).await;
            let met_nobody = met.is_empty();
            let delivering = async {
                self.deliver(met, &transfers).await;
                if let Some(Ok(guard)) = guard {
                    let _advisory = guard.release().await;
                }
            };
            let ((), (has_units_left, rest)) = join(delivering, self.answer_if_lacking(unmet)).await;
            waiters = rest;
            if met_nobody && has_units_left {
                // The units exist but were out of reach: in escrow, or with a slow donor.
                self.slow_donors.lock().clear();
                self.settle_escrow().await;
                sleep(IDLE_PAUSE).await;
            }
        }
    }

    /// The waiters whom the free units cover, the others, and the transfers for the former.
    async fn plan(&self, waiters: Vec<Waiter>) -> (Vec<Waiter>, Vec<Waiter>, Vec<Transfer>) {
        let demand = |waiter: &Waiter| Demand { segment: waiter.segment, units: waiter.units.clone() };
        let demands: Vec<Demand> = waiters.iter().map(demand).collect();
        let plan = ledger::plan(self.units_within_reach(variants_of(&waiters)).await, &demands);
        let mut is_met = plan.met.into_iter();
        let (met, unmet) = waiters.into_iter().partition(|_| is_met.next() == Some(true));
        (met, unmet, plan.transfers)
    }

    async fn deliver(&self, waiters: Vec<Waiter>, transfers: &[Transfer]) {
        let (credits, (receipt, mut all_served)) = (self.debit_donors(transfers).await, mpsc::channel(1));
        for waiter in waiters {
            let own = waiter.units.variants().filter_map(|variant| credits.get(&(variant, waiter.segment)));
            let delivery = Delivery::new(own.flatten().copied().collect(), Some(&receipt));
            let _gone = waiter.reply.send(Ok(Supply::Delivered(delivery)));
        }
        drop(receipt);
        // The next round must see these orders, or it would plan with their units.
        let _late = timeout(STEP_PATIENCE, all_served.recv()).await;
    }

    /// Each segment's free units of a variant. They may be out of date, which is safe since a donor
    /// gives only what it has.
    async fn units_within_reach(&self, variants: Scope) -> impl Fn(VariantIndex) -> Vec<u64> + use<> {
        let reads = self.segments.read(variants, Ack::Primary).await;
        let mut segments: Vec<Option<Snapshot>> = reads.into_iter().map(Result::ok).collect();
        self.slow_donors.lock().iter().for_each(|donor| segments[usize::from(*donor)] = None);
        move |variant| {
            segments.iter().map(|read| read.as_ref().map_or(0, |it| it.counters[&variant].available)).collect()
        }
    }

    /// The credits of each variant for each receiver. A donor answers only once its debit is durable.
    async fn debit_donors(&self, transfers: &[Transfer]) -> BTreeMap<(VariantIndex, SegmentIndex), Vec<Credit>> {
        let deadline = Instant::now() + STEP_PATIENCE;
        let debit = |&Transfer { variant, from, to, units }: &Transfer| {
            self.segments.at(from).worker.submit(Command::Debit { to, variant, units }, None, deadline)
        };
        let outcomes = join_all(transfers.iter().map(debit)).await;
        let mut credits: BTreeMap<_, Vec<Credit>> = BTreeMap::new();
        for (&Transfer { variant, from, to, .. }, outcome) in transfers.iter().zip(outcomes) {
            if let Ok(Served { outcome: Outcome::Debited { sent }, .. }) = outcome {
                self.segments.metrics.transfers.increment(1);
                credits.entry((variant, to)).or_default().push(Credit { from, variant, sent });
            } else {
                self.slow_donors.lock().insert(from);
            }
        }
        credits
    }

    /// Makes a new proof, answers the waiters whose units it shows to be lacking, and returns the others.
    /// Also tells whether any of these `waiters` is among the others.
    async fn answer_if_lacking(&self, mut waiters: Vec<Waiter>) -> (bool, Vec<Waiter>) {
        if waiters.is_empty() {
            return (false, waiters);
        }
        // The waiters who came during the round are most likely answered by the same proof.
        let mut newcomers = self.waiting.take_up_to(usize::MAX);
        let mut variants = variants_of(&waiters);
        variants.widen(&variants_of(&newcomers));
        let proof = self.proofs.since(Instant::now(), variants).await;
        let lacking = |waiter: &mut Waiter| proof.as_ref().map_or(true, |proof| proof.lack(&waiter.units).is_some());
        for waiter in waiters.extract_if(.., lacking).chain(newcomers.extract_if(.., lacking)) {
            let _gone = waiter.reply.send(proof.clone().map(Supply::Lacking));
        }
        (!waiters.is_empty(), waiters.into_iter().chain(newcomers).collect())
    }

    /// Finishes every transfer that was debited and not credited, whoever began it.
    async fn settle_escrow(&self) {
        // A debit that a failover may still undo must not be credited.
        let ack = if planted!("escrow-settled-without-barrier") { Ack::Primary } else { Ack::Barrier };
        let summaries = self.segments.summaries(ack).await;
        let readable = || {
            self.segments
                .iter()
                .zip(&summaries)
                .filter_map(|(segment, summary)| Some((segment, summary.as_ref().ok()?)))
        };
        let deadline = Instant::now() + STEP_PATIENCE;
        let settlements = readable().filter_map(|(receiver, own)| {
            let owed: Vec<Credit> = readable()
                .flat_map(|(donor, summary)| {
                    let to_receiver = summary.sent.iter().filter(|((_, to), _)| *to == receiver.stored.index);
                    to_receiver.map(|(&(variant, _), &sent)| Credit { from: donor.stored.index, variant, sent })
                })
                .filter(|credit| credit.sent > own.received.get(&(credit.variant, credit.from)).copied().unwrap_or(0))
                .collect();
            (!owed.is_empty() && !planted!("escrow-is-never-settled"))
                .then(|| receiver.worker.submit(Command::ApplyCredits, Some(Delivery::new(owed, None)), deadline))
        });
        join_all(settlements.collect::<Vec<_>>()).await;
    }
}

fn variants_of(waiters: &[Waiter]) -> Scope {
    Scope::of(waiters.iter().flat_map(|waiter| waiter.units.variants()))
}
