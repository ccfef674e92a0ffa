//! Checks a product's counters against its orders, without a lock and while it sells.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, timeout_at};

use crate::ledger::{
    Halt, Loss, Order, ProductId, Reads, Recount, SegmentIndex, Summary, VariantIndex, Violation, ViolationCode,
};
use crate::sale::catalog::{Catalog, Name};
use crate::sale::deadline::by_deadline;
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::segment::{PAGE, Stored, pages_up_to};
use crate::sale::views::AuditReport;
use crate::store::Ack;

/// An audit keeps about 60 bytes for each order. Further ones wait, for the request timeout at most.
const AUDITS_AT_ONCE: usize = 2;
/// An audit waits for a healing to end, or to halt the product.
const HEALING_PATIENCE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub struct Auditor(Semaphore);

impl Auditor {
    pub fn new() -> Self {
        Self(Semaphore::new(AUDITS_AT_ONCE))
    }

    /// For a report, which keeps as much in memory as an audit does.
    pub async fn take_a_place(&self, deadline: Instant) -> Result<SemaphorePermit<'_>, SaleError> {
        let place = timeout_at(deadline, self.0.acquire()).await.ok().and_then(Result::ok);
        place.ok_or(SaleError::Busy("other audits or reports are under way"))
    }

    pub async fn audit(&self, catalog: &Arc<Catalog>, id: &ProductId) -> Result<AuditReport, SaleError> {
        let deadline = || Instant::now() + catalog.resources.options.request_timeout;
        let product = by_deadline(deadline(), catalog.fetch_or_recall(id)).await?;
        let _place = self.take_a_place(deadline()).await?;
        let began = Instant::now();
        // Another instance may yet put back a segment of which this one has seen nothing.
        let may_yet_heal = |report: &AuditReport| {
            let is_listed = catalog.cached(&Name::Creation(product.blueprint.creation)).is_some();
            let lacks_a_segment = report.violations.iter().any(|it| it.code == ViolationCode::SegmentMissing);
            is_listed && lacks_a_segment && !product.rules.is_halted() && !planted!("audit-does-not-await-a-healing")
        };
        let report = loop {
            match check_the_books(&product).await {
                Err(SaleError::Forgotten(_)) if began.elapsed() < HEALING_PATIENCE => sleep(RETRY_PAUSE).await,
                Ok(report) if began.elapsed() < HEALING_PATIENCE && may_yet_heal(&report) => sleep(RETRY_PAUSE).await,
                report => break report?,
            }
        };
        // A deleted product looks like one that has lost its segments.
        if !report.ok {
            let listing = by_deadline(deadline(), catalog.fetch(Name::Id(id.clone()))).await?;
            if listing.blueprint.edition() != product.blueprint.edition() {
                return Err(SaleError::Unavailable("the product was made again or restored; audit it again".into()));
            }
        }
        Ok(report)
    }
}

async fn check_the_books(product: &Product) -> Result<AuditReport, SaleError> {
    // Every `received` is read before any `sent`, so a transfer in between cannot look invented.
    let early = product.segments.summaries(Ack::Barrier).await;
    let late = product.segments.summaries(Ack::Barrier).await;
    let (early, late) = if planted!("audit-reads-sent-first") { (late, early) } else { (early, late) };

    let halt = product.rules.get(|rules| rules.halt.clone());
    let mut violations: Vec<_> =
        halt.iter().flat_map(|halt| halt.losses.iter().map(|loss| writes_lost(halt, loss))).collect();
    for (segment, (early_summary, late_summary)) in product.segments.stored().zip(early.into_iter().zip(&late)) {
        let checked = async {
            let mut found = unbacked_credits(segment.index, &early_summary?, &late);
            found.extend(recount(product, segment, late_summary.as_ref().map_err(Clone::clone)?).await?);
            Ok(found)
        };
        let violation = |code, error: SaleError| Violation { code, segment: segment.index, detail: error.to_string() };
        match checked.await {
            Ok(found) => violations.extend(found),
            Err(error @ SaleError::SegmentMissing { .. }) => {
                violations.push(violation(ViolationCode::SegmentMissing, error))
            }
            Err(error @ SaleError::Unreadable(_)) => {
                violations.push(violation(ViolationCode::SegmentUnreadable, error))
            }
            Err(unreachable) => return Err(unreachable),
        }
    }
    Ok(AuditReport { ok: violations.is_empty(), violations })
}

fn writes_lost(Halt { cause, .. }: &Halt, Loss { segment, seen }: &Loss) -> Violation {
    let witness =
        if seen.is_empty() { "it had no witness".into() } else { format!("a witness saw {} events", seen.events) };
    Violation { code: ViolationCode::WritesLost, segment: *segment, detail: format!("{cause}; {witness}") }
}

pub fn unbacked_credits(
    segment: SegmentIndex,
    summary: &Summary,
    donors: &[Result<Summary, SaleError>],
) -> Vec<Violation> {
    let unbacked = |(&(variant, from), &received): (&(VariantIndex, SegmentIndex), &u64)| {
        let sent = match donors.get(usize::from(from)) {
            Some(donor) => donor.as_ref().ok()?.sent.get(&(variant, segment)).copied().unwrap_or(0),
            None => 0,
        };
        let detail = format!("{received} units were credited from segment {from}, which sent {sent}");
        (received > sent).then_some(Violation { code: ViolationCode::TransferMismatch, segment, detail })
    };
    summary.received.iter().filter_map(unbacked).collect()
}

/// Replays the history up to the event that was the latest when `summary` was read.
async fn recount(product: &Product, segment: &Stored, summary: &Summary) -> Result<Vec<Violation>, SaleError> {
    let opening = product.blueprint.settings.opening_counters(segment.index, product.segments.count());
    let mut recount = Recount::new(segment.index, &opening, product.rules.get(Clone::clone));
    for page in pages_up_to(summary.last_event) {
        let events = segment.history(&page).await?;
        if events.is_empty() {
            break;
        }
        events.iter().for_each(|event| recount.replay(event));
        let told: Vec<&Order> = events.iter().map(|event| &event.order).collect();
        let stored = segment.orders(told.iter().map(|order| order.key).collect()).await?;
        told.into_iter().zip(&stored).for_each(|(told, stored)| recount.check_order(told, stored.as_ref()));
    }
    for users in recount.users().chunks(PAGE) {
        let stored = segment.read(&Reads { users: users.to_vec(), ..Reads::default() }).await?;
        users.iter().for_each(|user| recount.check_account(user, stored.accounts.get(user)));
    }
    Ok(recount.finish(summary))
}
