//! What is fixed when a product is created.

use std::sync::Arc;

use rand::RngExt;

use crate::ledger::{
    CreationId, Edition, MOST_SHARES, ProductId, Secret, SegmentCount, SegmentIndex, Settings, Timestamp, UserId,
};
use crate::random;
use crate::store::Topology;

/// Where one creation of a product has its segments, and how users and orders map to them. It never
/// changes, so every part of the product shares one copy.
#[derive(Clone)]
pub struct Blueprint {
    pub id: ProductId,
    pub creation: CreationId,
    /// Absent if an earlier release made it.
    pub created_at: Option<Timestamp>,
    /// See [`Edition`].
    pub era: u64,
    /// The era that a restore made this one from, if that era's segments have the same tags.
    pub earlier_era: Option<u64>,
    pub secret: Secret,
    /// Each segment's hash tag.
    pub tags: Vec<u32>,
    /// As the product was created. The rules in force may differ.
    pub settings: Settings,
}

impl Blueprint {
    pub fn draw(id: &ProductId, settings: &Settings, topology: &Topology, now: Timestamp) -> Self {
        Self {
            id: id.clone(),
            creation: CreationId::new(random::draw(RngExt::random)),
            created_at: Some(now),
            era: 0,
            earlier_era: None,
            secret: Secret(random::draw(RngExt::random)),
            tags: Self::draw_tags(segments_for(settings, topology), topology),
            settings: settings.clone(),
        }
    }

    /// Tags that spread the segments evenly over the primaries.
    pub fn draw_tags(segments: usize, topology: &Topology) -> Vec<u32> {
        topology.spread(segments).into_iter().map(|slot| slot.tag()).collect()
    }

    pub fn edition(&self) -> Edition {
        Edition { creation: self.creation, era: self.era }
    }

    pub fn in_the_earlier_era(&self) -> Option<Arc<Self>> {
        Some(Self { era: self.earlier_era?, earlier_era: None, ..self.clone() }.into())
    }

    pub fn segment_count(&self) -> usize {
        self.tags.len()
    }

    pub fn segment_indexes(&self) -> impl Iterator<Item = SegmentIndex> + use<> {
        (0..=SegmentIndex::MAX).take(self.tags.len())
    }

    pub fn home_of(&self, user: &UserId) -> SegmentIndex {
        self.secret.home_segment(user, self.tags.len())
    }

    /// Settings are the same whether a default is left out or spelled out, even if the cluster has grown since.
    pub fn was_created_with(&self, settings: &Settings, topology: &Topology) -> bool {
        let same_segments =
            settings.segments == self.settings.segments || segments_for(settings, topology) == self.tags.len();
        let rest = |settings: &Settings| Settings { segments: None, batch: Some(settings.batch()), ..settings.clone() };
        same_segments && rest(settings) == rest(&self.settings)
    }
}

fn segments_for(settings: &Settings, topology: &Topology) -> usize {
    // One segment for each primary puts them all to work. More would only make the batches smaller.
    // A lone primary gets two, so that one stalled lock does not stop the whole product.
    let most = MOST_SHARES / settings.stocks().count().max(1);
    let default = || SegmentCount::clamped(topology.primaries().len().max(2).min(most) as u64);
    settings.segments.unwrap_or_else(default).get() as usize
}
