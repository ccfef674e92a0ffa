//! How many stand before an entry. All who poll an instance share one survey of each variant's lanes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::LineServer;
use crate::ledger::{Order, Survey, VariantIndex};
use crate::sale::segment::Depth;
use crate::store::Ack;

const SURVEY_KEPT_FOR: Duration = Duration::from_secs(1);
/// An order is shown without its place, rather than not at all.
const PATIENCE: Duration = Duration::from_millis(500);
/// Places below this are exact.
const EXACT: u64 = 10;

/// When the last survey began, and what it found unless it failed.
type LastSurvey = tokio::sync::Mutex<Option<(Instant, Option<Arc<Survey>>)>>;

#[derive(Default)]
pub struct AheadCounts(Mutex<HashMap<VariantIndex, Arc<LastSurvey>>>);

impl LineServer {
    /// `None` before the draw, and while a segment cannot be read.
    pub async fn ahead_of(&self, order: &Order) -> Option<u64> {
        let rank = self.segments.rules.get(|rules| {
            Some(rules.line.as_ref().filter(|line| !line.awaits_its_draw())?.rank(&order.user, order.place?))
        })?;
        let variant = order.units.variants().next()?;
        let shared = Arc::clone(self.places.0.lock().entry(variant).or_default());
        let mut last = shared.lock().await;
        if last.as_ref().is_none_or(|(began, _)| began.elapsed() >= SURVEY_KEPT_FOR) {
            let (began, depth) = (Instant::now(), Depth::Sampled(variant, EXACT));
            let survey = timeout(PATIENCE, self.segments.survey(&depth, Ack::Primary)).await;
            *last = Some((began, survey.ok().and_then(Result::ok).map(Arc::new)));
        }
        let survey = last.as_ref()?.1.clone()?;
        drop(last);
        Some(survey.ahead_of(rank))
    }
}
