//! Puts back what Redis has lost of one product, or halts the product.
//!
//! Every instance that notices does the same, and none leads. Each objects with the furthest mark that it has seen, and
//! offers its own commits. The objection is lifted once the segment has all that any of them wanted.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::Healer;
use super::records::Standing;
use crate::ledger::{HaltCause, Loss, Mark};
use crate::sale::catalog::{Listing, Name};
use crate::sale::error::SaleError;
use crate::sale::segment::{Condition, Finding, Stored};
use crate::sale::witness::roll::GRACE;
use crate::store::{Ack, Store};

/// A commit that nobody has offered by then is gone: its instance has died, or never got the reply.
const PATIENCE: Duration = Duration::from_secs(2);
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// Offers skip the barrier, so a failover can lose them.
const OFFER_INTERVAL: Duration = Duration::from_millis(500);
/// An empty Redis makes every product a suspect.
const LOOKS_AT_ONCE: usize = 32;

pub async fn heal_suspects(healer: Healer) {
    let (witness, room) = (&healer.catalog.resources.witness, Semaphore::new(LOOKS_AT_ONCE));
    let (mut healings, mut in_hand) = (FuturesUnordered::new(), BTreeSet::new());
    loop {
        for creation in witness.take_suspects(|creation| !in_hand.contains(creation)) {
            if let Some(listing) = healer.catalog.cached(&Name::Creation(creation)) {
                in_hand.insert(creation);
                healings.push(Healing::new(&healer, listing).run(&room).map(move |()| creation));
            }
        }
        tokio::select! {
            biased;
            Some(creation) = healings.next() => in_hand.retain(|it| *it != creation),
            () = witness.alarm.notified() => {}
        }
    }
}

struct Healing<'a> {
    healer: &'a Healer,
    listing: Arc<Listing>,
    cases: Vec<Case>,
    displaced_since: Option<Instant>,
}

/// One segment.
struct Case {
    segment: Stored,
    /// `None` until the segment has been found to lack something.
    last: Option<Finding>,
    objected_at: Instant,
    progressed_at: Instant,
    offered_at: Option<Instant>,
}

enum Verdict {
    Whole,
    Healing,
    /// With how far the witnesses saw it come.
    Lost(HaltCause, Vec<Mark>),
}

impl<'a> Healing<'a> {
    fn new(healer: &'a Healer, listing: Arc<Listing>) -> Self {
        let (segments, now) =
            (Stored::all(&listing.blueprint, &listing.rules, &healer.catalog.resources), Instant::now());
        let case = |segment| Case { segment, last: None, objected_at: now, progressed_at: now, offered_at: None };
        Self { healer, listing, cases: segments.into_iter().map(case).collect(), displaced_since: None }
    }

    async fn run(mut self, room: &Semaphore) {
        loop {
            let permit = room.acquire().await;
            let pause = match Box::pin(self.look()).await {
                Ok(Some(pause)) => pause,
                Err(error) if !error.is_damage() => RETRY_PAUSE,
                Ok(None) | Err(_) => return,
            };
            drop(permit);
            sleep(pause).await;
        }
    }

    /// Returns how long to pause before the next look, or `None` once there is no more to do.
    async fn look(&mut self) -> Result<Option<Duration>, SaleError> {
        let Self { healer, listing, cases, .. } = self;
        let verdicts = join_all(cases.iter_mut().map(|case| case.judge(&healer.store))).await;
        let has_lacked = cases.iter().any(|case| case.last.is_some());
        if has_lacked {
            // The other instances then compare it too, and all watch the holds and entries that come back.
            drop(healer.upkeep.announce(listing, Instant::now()));
        }
        let record = match healer.put_back_record(listing).await? {
            Standing::OnSale(record) => record,
            Standing::Gone => {
                // An objection may have left a key behind.
                healer.erase_the_deleted().await;
                return Ok(None);
            }
            // Another instance may yet put back the deletion of the other product.
            Standing::Displaced(_) if self.displaced_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {
                return Ok(Some(LOOK_INTERVAL));
            }
            Standing::Displaced(other) => {
                healer.halt(other, HaltCause::WritesLost, &[Loss { segment: 0, seen: Mark::default() }]).await?;
                healer.catalog.drop_listing(listing);
                return Ok(None);
            }
        };

        let (mut pause, mut first_cause, mut losses) = (None, None, Vec::new());
        for (verdict, case) in verdicts.into_iter().zip(&*cases) {
            match verdict {
                Ok(Verdict::Whole) => {}
                Ok(Verdict::Healing) => pause = Some(LOOK_INTERVAL),
                Ok(Verdict::Lost(cause, mut marks)) => {
                    first_cause.get_or_insert(cause);
                    // Whoever halted the product may have been a witness, where this instance is none.
                    marks.extend((marks.is_empty() && record.rules.halt.is_none()).then(Mark::default));
                    losses.extend(marks.into_iter().map(|seen| Loss { segment: case.segment.index, seen }));
                }
                Err(error) if error.is_damage() => {}
                Err(_) => _ = pause.get_or_insert(RETRY_PAUSE),
            }
        }
        if let Some(cause) = first_cause {
            healer.halt(record, cause, &losses).await?;
        } else if has_lacked && pause.is_none() {
            tracing::warn!(product = ?&*listing.blueprint.id, "Redis had lost writes, and the instances have put them back");
            healer.healings.increment(1);
        }
        Ok(pause)
    }
}

impl Case {
    async fn judge(&mut self, store: &Store) -> Result<Verdict, SaleError> {
        // Time without Redis is no sign of a gap.
        self.treat(store).await.inspect_err(|_| self.progressed_at = Instant::now())
    }

    async fn treat(&mut self, store: &Store) -> Result<Verdict, SaleError> {
        let (seen, asked_at) = (self.segment.seen().get(), Instant::now());
        // An instance that has seen more may still be on its way.
        let has_waited = self.objected_at.elapsed() >= GRACE || planted!("objection-is-lifted-at-once");
        let to_lift = self.last.as_ref().filter(|_| has_waited).map_or("", |last| &last.objection);
        let finding = self
            .segment
            .finding_of(store.run(self.segment.compare_call(to_lift), Ack::Barrier).await?, Ack::Barrier)?;
        if let Some(call) = self.segment.call_to_mend_rules(&finding) {
            store.run::<()>(call, Ack::Primary).await?;
        }
        if finding.condition == Condition::Whole {
            return Ok(Verdict::Whole);
        }
        self.note(&finding);

        let Finding { condition, mark, wanted, .. } = &finding;
        let lost = |cause, own: Option<&Mark>| {
            Ok(Verdict::Lost(
                cause,
                [wanted, &seen].into_iter().chain(own).filter(|it| !it.is_empty()).cloned().collect(),
            ))
        };
        let has_forked = !mark.agrees_with(wanted) || !wanted.agrees_with(&seen);
        if *condition == Condition::Damaged {
            return lost(HaltCause::KeysLost, Some(mark));
        } else if !mark.is_empty() && mark.includes(wanted) && mark.includes(&seen) {
            return Ok(Verdict::Healing);
        } else if has_forked || asked_at >= self.progressed_at + PATIENCE && !planted!("gap-is-waited-on-for-ever") {
            return lost(HaltCause::WritesLost, None);
        }
        if self.offered_at.is_none_or(|at| at.elapsed() >= OFFER_INTERVAL) {
            self.segment.offer_commits(store, &finding).await?;
            while self.segment.replay(store, &[]).await? > 0 {}
            self.offered_at = Some(Instant::now());
        }
        Ok(Verdict::Healing)
    }

    fn note(&mut self, finding: &Finding) {
        let (last, now) = (self.last.replace(finding.clone()), Instant::now());
        let has_changed = |part: fn(&Finding) -> &str| last.as_ref().is_none_or(|last| part(last) != part(finding));
        if has_changed(|it| &it.objection) {
            self.objected_at = now;
        }
        // Offers count only for a segment that is there, and only up to the mark that is wanted.
        let was_absent = last.as_ref().is_some_and(|last| last.mark.is_empty() && !finding.mark.is_empty());
        if has_changed(|it| &it.objection) || has_changed(|it| it.wanted.as_str()) || was_absent {
            (self.offered_at, self.progressed_at) = (None, now);
        } else if has_changed(|it| it.mark.as_str()) {
            self.progressed_at = now;
        }
    }
}
