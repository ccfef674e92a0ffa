use std::ops::RangeInclusive;
use std::sync::Arc;

#[cfg(feature = "service")]
use rand::seq::{IndexedRandom, SliceRandom};

use super::{Node, Slot};

/// Which primary serves each slot.
pub struct Topology {
    primaries: Vec<Arc<Node>>,
    /// For each slot, an index into `primaries`.
    owners: Vec<Option<u16>>,
    is_cluster: bool,
}

impl Topology {
    /// Where shards overlap, the later one wins.
    pub(super) fn new(shards: &[(Arc<Node>, &[RangeInclusive<u16>])], is_cluster: bool) -> Self {
        let (mut primaries, mut owners) = (Vec::<Arc<Node>>::new(), vec![None; Slot::COUNT]);
        // The last shard first, so that a node whose slots have all been taken is no primary.
        for (node, ranges) in shards.iter().rev() {
            let index = primaries.iter().position(|primary| Arc::ptr_eq(primary, node)).unwrap_or(primaries.len());
            let mut serves = false;
            for range in *ranges {
                let slots = owners.get_mut(usize::from(*range.start())..=usize::from(*range.end())).unwrap_or_default();
                slots
                    .iter_mut()
                    .filter(|owner| owner.is_none())
                    .for_each(|owner| (*owner, serves) = (Some(index as u16), true));
            }
            primaries.extend((serves && index == primaries.len()).then(|| Arc::clone(node)));
        }
        Self { primaries, owners, is_cluster }
    }

    pub fn primaries(&self) -> &[Arc<Node>] {
        &self.primaries
    }

    pub fn is_cluster(&self) -> bool {
        self.is_cluster
    }

    pub fn owner(&self, slot: Slot) -> Option<&Arc<Node>> {
        self.owner_index(slot).map(|index| &self.primaries[index])
    }

    pub(super) fn owner_index(&self, slot: Slot) -> Option<usize> {
        self.owners[usize::from(slot.0)].map(usize::from)
    }

    #[cfg(feature = "service")]
    pub(super) fn highest_slots_of(&self, index: usize) -> impl Iterator<Item = Slot> {
        (0..Slot::COUNT as u16).rev().map(Slot).filter(move |slot| self.owner_index(*slot) == Some(index))
    }

    /// `count` random slots, spread evenly over the primaries. Empty if there is no primary.
    #[cfg(feature = "service")]
    pub fn spread(&self, count: usize) -> Vec<Slot> {
        let mut slots_of = vec![Vec::new(); self.primaries.len()];
        for slot in (0..Slot::COUNT as u16).map(Slot) {
            if let Some(owner) = self.owner_index(slot) {
                slots_of[owner].push(slot);
            }
        }
        crate::random::draw(|random| {
            slots_of.shuffle(random);
            slots_of.iter().cycle().take(count).filter_map(|slots| slots.choose(random).copied()).collect()
        })
    }
}
