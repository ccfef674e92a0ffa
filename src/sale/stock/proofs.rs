//! Making proofs, and answering a crowd from the latest.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use super::proof::Proof;
use crate::ledger::{Purchase, Refusal, Scope, Snapshot};
use crate::sale::deadline::by_deadline;
use crate::sale::error::SaleError;
use crate::sale::segments::Segments;
use crate::store::Ack;

/// A proof answers requests that arrive up to this long after its start. So stock that comes back
/// is for sale everywhere within this, and a change of rules waits this out.
pub const PROOF_LIFETIME: Duration = Duration::from_millis(250);

/// Proves one product's stock. One proof runs at a time, and all who wait share it.
pub struct Proofs {
    segments: Arc<Segments>,
    latest: ArcSwapOption<Latest>,
    /// The latest that covers every variant.
    latest_whole: ArcSwapOption<Latest>,
    /// The variants that the next proof must cover, for the callers who wait for it.
    asked: Mutex<Scope>,
    proving: Arc<tokio::sync::Mutex<()>>,
}

struct Latest {
    started: Instant,
    scope: Scope,
    result: Result<Arc<Proof>, SaleError>,
}

impl Proofs {
    pub fn new(segments: &Arc<Segments>) -> Self {
        let (latest, latest_whole, asked, proving) = Default::default();
        Self { segments: Arc::clone(segments), latest, latest_whole, asked, proving }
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
        proof.await?
    }

    /// A proof that is young enough to answer a request which arrives now.
    pub async fn recent(self: &Arc<Self>, variants: Scope) -> Result<Arc<Proof>, SaleError> {
        self.since(Instant::now() - PROOF_LIFETIME, variants).await
    }

    /// The line's length in the latest proof, however old that is.
    pub fn last_seen_waiting(&self) -> u64 {
        self.latest.load().as_ref().and_then(|latest| latest.result.as_ref().ok()).map_or(0, |proof| proof.waiting)
    }

    /// Begins a proof of the rules for the buyers who come next, unless there is a recent one.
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
        let stocks = self.segments.rules.get(|rules| Scope::of(rules.variants.demand(&purchase.units).variants()));
        let proof = by_deadline(end, self.since(arrived - PROOF_LIFETIME, stocks));
        Box::pin(proof).await.ok()?.refusal(purchase, arrived)
    }

    async fn prove_and_keep(
        self: Arc<Self>,
        mut scope: Scope,
        _proving: OwnedMutexGuard<()>,
    ) -> Result<Arc<Proof>, SaleError> {
        scope.widen(&std::mem::take(&mut self.asked.lock()));
        // The variants that were sold out stay in, or their crowds would fall back on the segments.
        if let Some(Ok(last)) = self.latest.load().as_ref().map(|latest| &latest.result) {
            scope.add(last.levels.iter().filter(|(_, levels)| levels.available == 0).map(|(variant, _)| *variant));
        }
        let (scope, started) = (if scope.is_wide() { Scope::All } else { scope }, Instant::now());
        let result = prove_all(&[&*self.segments], &scope).await.remove(0).map(Arc::new);
        let latest = Arc::new(Latest { started, scope, result: result.clone() });
        if latest.scope == Scope::All {
            self.latest_whole.store(Some(Arc::clone(&latest)));
        }
        self.latest.store(Some(latest));
        result
    }

    fn latest_since(&self, not_before: Instant, variants: &Scope) -> Option<Result<Arc<Proof>, SaleError>> {
        // Strictly later, since a clock can give two moments the same reading.
        let fits = |latest: &&Arc<Latest>| latest.started > not_before && latest.scope.covers(variants);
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
