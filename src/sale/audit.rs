//! Checks a product's counters against its orders, without a lock and while it sells.

use super::product::Product;
use super::segment::{PAGE, Segment, pages_up_to};
use super::{AuditReport, SaleError};
use crate::ledger::{Order, Reads, Recount, SegmentIndex, Summary, VariantIndex, Violation, ViolationCode};

pub async fn audit(product: &Product) -> Result<AuditReport, SaleError> {
    // Every `received` is read before any `sent`, so a transfer in between cannot look invented.
    let early = product.segments.summaries().await;
    let late = product.segments.summaries().await;
    let (early, late) = if planted!("audit-reads-sent-first") { (late, early) } else { (early, late) };

    let mut violations = Vec::new();
    for (segment, (early_summary, late_summary)) in product.segments.iter().zip(early.into_iter().zip(&late)) {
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

fn unbacked_credits(segment: SegmentIndex, summary: &Summary, donors: &[Result<Summary, SaleError>]) -> Vec<Violation> {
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
async fn recount(product: &Product, segment: &Segment, summary: &Summary) -> Result<Vec<Violation>, SaleError> {
    let opening = product.record.settings.opening_counters(segment.index, product.segments.len());
    let mut recount = Recount::new(segment.index, &opening);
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
    Ok(recount.finish(summary, &product.known_rules.variants()))
}
