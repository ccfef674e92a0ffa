//! How a sale went.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::ledger::{Figures, Scope, State, Summing, TimeStep, Timestamp, VariantId};
use crate::sale::error::SaleError;
use crate::sale::product::Product;
use crate::sale::segment::pages_up_to;
use crate::sale::views::{Viewer, product_view};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Report")]
pub struct SaleReport {
    pub first_order_at: Option<Timestamp>,
    /// When the last units were taken, if none is left for the public now.
    pub sold_out_at: Option<Timestamp>,
    #[serde(flatten)]
    pub figures: Figures,
    pub timeline_seconds: u64,
    /// At most 240 steps, without those that have no order.
    pub timeline: Vec<TimeStep>,
    pub variants: Vec<VariantReport>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct VariantReport {
    pub id: String,
    #[serde(flatten)]
    pub figures: Figures,
}

pub async fn report(product: &Product) -> Result<SaleReport, SaleError> {
    let shown = product_view(product, &*product.proofs.since(Instant::now(), Scope::All).await?, Viewer::Public);
    let (heads, mut summing) = (product.segments.read_durably(Scope::default()).await?, Summing::default());
    for (segment, head) in product.segments.stored().zip(heads) {
        for page in pages_up_to(head.last_event) {
            segment.whole_history(&page).await?.into_iter().for_each(|event| summing.add(event.order));
        }
        summing.end_segment();
    }
    let (refused, (timeline_seconds, timeline)) = (product.refusals.read().await?, summing.timeline());
    let variant = |(index, id): (_, &VariantId)| {
        let own = summing.of_variants.get(&index).copied().unwrap_or_default();
        VariantReport {
            id: id.to_string(),
            figures: Figures { refused: refused.get(&index).copied().unwrap_or(0), ..own },
        }
    };
    let has_none = if shown.variants.is_empty() {
        shown.available == 0
    } else {
        shown.variants.iter().all(|it| it.available == 0 || (it.state == State::Closed && shown.state != State::Closed))
    };
    Ok(SaleReport {
        first_order_at: summing.first_order_at,
        sold_out_at: summing.last_taking_at.filter(|_| has_none),
        figures: Figures { refused: refused.values().sum(), ..summing.of_product },
        timeline_seconds,
        timeline,
        variants: (0..).zip(product.rules.variants().iter().map(|variant| &variant.id)).map(variant).collect(),
    })
}
