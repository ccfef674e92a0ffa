//! The proof that a product lacks units or is not on sale, and how a crowd is answered from it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use super::segments::Segments;
use super::{SaleError, by_deadline};
use crate::ledger::{Counters, Levels, Purchase, Refusal, Rules, Scope, Snapshot, Timestamp, Units, VariantIndex};
use crate::store::Ack;

/// A proof answers requests that arrive up to this long after its start. So stock that comes back
/// is for sale everywhere within this, and a change of rules waits this out.
pub const PROOF_LIFETIME: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub struct Proof {
    /// Of the variants that were asked about.
    pub levels: BTreeMap<VariantIndex, Levels>,
    pub rules: Rules,
    /// How many entries are in the line.
    pub waiting: u64,
    /// Every segment has ended its part of the draw, for good.
    pub is_drawn: bool,
    /// How many entries this proof has let past their segment's share of the line.
    let_in: AtomicU64,
    made_at: Instant,
    /// At `made_at`, every segment's clock was between these.
    clocks: [Timestamp; 2],
}

impl Proof {
    /// `second` was asked for at `asked_at`.
    pub fn from_passes(first: &[Snapshot], second: &[Snapshot], asked_at: Instant) -> Self {
        let levels_of = |variant: VariantIndex| {
            // A variant that has not yet reached a segment has no units there.
            let own = |segment: &Snapshot| segment.counters.get(&variant).copied().unwrap_or_default();
            let counters = |pass: &[Snapshot]| pass.iter().map(own).collect::<Vec<Counters>>();
            (variant, Levels::from_passes(&counters(first), &counters(second)))
        };
        let variants: BTreeSet<_> = second.iter().flat_map(|segment| segment.counters.keys().copied()).collect();
        let levels = variants.into_iter().map(levels_of).collect();
        let newest = second.iter().max_by_key(|segment| segment.rules.version).expect("a product has a segment");
        let (made_at, times) = (Instant::now(), || second.iter().map(|segment| segment.now));
        // Three figures here are rounded down to whole milliseconds.
        let latest = times().fold(newest.now, Timestamp::max).0 + (made_at - asked_at).as_millis() as i64 + 3;
        let clocks = [times().fold(newest.now, Timestamp::min), Timestamp(latest)];
        let open_lines = second.iter().filter(|segment| !segment.rules.has_closed_its_line());
        let waiting = open_lines.map(|segment| segment.waiting).sum();
        let asked = if planted!("line-seed-is-shown-early") { &second[..1] } else { second };
        let is_drawn = asked.iter().all(|segment| segment.rules.line.as_ref().is_some_and(|line| line.drawn));
        Self { levels, rules: newest.rules.clone(), waiting, is_drawn, let_in: 0.into(), made_at, clocks }
    }

    pub fn now(&self) -> Timestamp {
        self.clocks_at(Instant::now())[0]
    }

    /// What the rules say to a buyer who arrived then. `None` near the opening and the close, where
    /// only the buyer's segment can tell.
    fn refusal_by_rules(&self, arrived: Instant, has_priority: bool) -> Option<Refusal> {
        let [earliest, latest] = self.clocks_at(arrived).map(|now| self.rules.purchase_refusal(now, has_priority));
        earliest.filter(|_| earliest == latest || planted!("opening-goes-by-a-slow-clock"))
    }

    /// What to tell this buyer, if it shows that they cannot buy. The rules come first, and an entry needs no stock.
    pub fn refusal(&self, purchase: &Purchase, arrived: Instant) -> Option<Refusal> {
        let for_stock = || self.lack(&purchase.units).filter(|_| self.rules.line.is_none());
        self.refusal_by_rules(arrived, purchase.has_priority).or_else(for_stock)
    }

    /// Whether the whole line has room for one more entry, beside those that this has said so of.
    pub fn lets_one_in(&self) -> bool {
        let capacity = self.rules.line.as_ref().map_or(0, |line| line.settings.capacity.get());
        self.waiting + self.let_in.fetch_add(1, Ordering::Relaxed) < capacity
    }

    /// The refusal for a variant of which the whole product lacks these units, if there is one.
    pub fn lack(&self, units: &Units) -> Option<Refusal> {
        units.iter().find_map(|(variant, count)| self.levels.get(&variant)?.refusal(variant, count))
    }

    pub fn sum(&self) -> Levels {
        self.levels.values().fold(Levels::default(), Levels::plus)
    }

    fn clocks_at(&self, moment: Instant) -> [Timestamp; 2] {
        let since = moment.saturating_duration_since(self.made_at).as_millis() as i64;
        self.clocks.map(|clock| Timestamp(clock.0 + since))
    }
}

/// Proves one product's stock. One proof runs at a time, and all who wait share it.
pub struct Proofs {
    segments: Segments,
    latest: ArcSwapOption<Latest>,
    /// The latest that covers every variant.
    latest_whole: ArcSwapOption<Latest>,
    /// What those who wait for the next proof ask about.
    asked: Mutex<Scope>,
    proving: Arc<tokio::sync::Mutex<()>>,
}

struct Latest {
    started: Instant,
    scope: Scope,
    result: Result<Arc<Proof>, SaleError>,
}

impl Proofs {
    pub fn new(segments: Segments) -> Self {
        let (latest, latest_whole, asked, proving) = Default::default();
        Self { segments, latest, latest_whole, asked, proving }
    }

    /// A proof of these variants, begun no earlier than `not_before`.
    pub async fn since(self: &Arc<Self>, not_before: Instant, variants: Scope) -> Result<Arc<Proof>, SaleError> {
        if let Some(result) = self.latest_since(not_before, &variants) {
            return result;
        }
        self.asked.lock().widen(&variants);
        let proving = Arc::clone(&self.proving).lock_owned().await;
        if let Some(result) = self.latest_since(not_before, &variants) {
            return result;
        }
        // In a task of its own. After a stall the first waiter always has next to no time left, so
        // if its timeout cancelled the proof, none would finish until the crowd had gone.
        let proof = self.segments.resources.store.threads().run(Arc::clone(self).prove_and_keep(variants, proving));
        proof.await.map_err(|gone| SaleError::Unavailable(gone.to_string()))?
    }

    /// Begins a proof of the rules for those who come next, unless there is a recent one.
    pub fn prepare(self: &Arc<Self>) {
        if self.latest_since(Instant::now() - PROOF_LIFETIME, &Scope::default()).is_none()
            && let Ok(proving) = Arc::clone(&self.proving).try_lock_owned()
        {
            self.segments.resources.store.threads().spawn(Arc::clone(self).prove_and_keep(Scope::default(), proving));
        }
    }

    /// A refusal by a recent proof, which keeps a crowd that cannot be served away from the segments.
    /// While the sale is on it costs nothing, since it asks for a proof only if the last one would refuse.
    pub async fn recent_refusal(
        self: &Arc<Self>,
        purchase: &Purchase,
        arrived: Instant,
        end: Instant,
    ) -> Option<Refusal> {
        let (refusal, is_recent) = self.latest.load().as_ref().and_then(|latest| {
            Some((latest.result.as_ref().ok()?.refusal(purchase, arrived)?, latest.started + PROOF_LIFETIME >= arrived))
        })?;
        if is_recent || planted!("proof-lives-too-long") {
            return Some(refusal);
        }
        let proof = by_deadline(end, self.since(arrived - PROOF_LIFETIME, Scope::of(purchase.units.variants())));
        Box::pin(proof).await.ok()?.refusal(purchase, arrived)
    }

    async fn prove_and_keep(
        self: Arc<Self>,
        mut scope: Scope,
        _turn: OwnedMutexGuard<()>,
    ) -> Result<Arc<Proof>, SaleError> {
        scope.widen(&std::mem::take(&mut self.asked.lock()));
        // The variants that were sold out stay in, or their crowds would fall back on the segments.
        if let Some(Ok(last)) = self.latest.load().as_ref().map(|latest| &latest.result) {
            scope.add(last.levels.iter().filter(|(_, levels)| levels.available == 0).map(|(variant, _)| *variant));
        }
        let started = Instant::now();
        let result = prove_all(&[&self.segments], &scope).await.remove(0).map(Arc::new);
        let latest = Arc::new(Latest { started, scope, result: result.clone() });
        if latest.scope == Scope::All {
            self.latest_whole.store(Some(Arc::clone(&latest)));
        }
        self.latest.store(Some(latest));
        result
    }

    fn latest_since(&self, not_before: Instant, variants: &Scope) -> Option<Result<Arc<Proof>, SaleError>> {
        let fits = |latest: &&Arc<Latest>| latest.started >= not_before && latest.scope.covers(variants);
        let result = |slot: &ArcSwapOption<Latest>| Some(slot.load().as_ref().filter(fits)?.result.clone());
        result(&self.latest).or_else(|| result(&self.latest_whole))
    }
}

/// Proves several products in the same two round trips. Both passes go through the barrier, since
/// an order that a failover may undo proves nothing.
pub async fn prove_all(products: &[&Segments], variants: &Scope) -> Vec<Result<Proof, SaleError>> {
    let whole = |reads: Vec<Result<Snapshot, SaleError>>| reads.into_iter().collect::<Result<Vec<_>, _>>();
    let ack = if planted!("proof-without-barrier") { Ack::Primary } else { Ack::Barrier };
    let pass = || Segments::read_all(products, variants.clone(), ack);
    let first: Vec<_> = pass().await.into_iter().map(whole).collect();
    if first.iter().all(Result::is_err) {
        return first.into_iter().filter_map(|failed| failed.err().map(Err)).collect();
    }
    let asked_at = Instant::now();
    let second = pass().await.into_iter().map(whole);
    first.into_iter().zip(second).map(|(first, second)| Ok(Proof::from_passes(&first?, &second?, asked_at))).collect()
}
