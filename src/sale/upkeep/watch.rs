//! What the tasks that watch one product share.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::ledger::SegmentIndex;
use crate::sale::catalog::Listing;

pub struct Watch {
    /// Each task ends when the product is deleted.
    pub listing: Weak<Listing>,
    /// Rung twice a second while the product is in use, since a write on any instance may leave work to do.
    pub in_use: Notify,
    /// The segments whose holds are watched, and whether each was asked for again since its last look began.
    pub segments: Mutex<BTreeMap<SegmentIndex, bool>>,
}

impl Watch {
    pub fn new(listing: &Arc<Listing>) -> Self {
        Self { listing: Arc::downgrade(listing), in_use: Notify::new(), segments: Mutex::default() }
    }

    pub fn is_of(&self, listing: &Arc<Listing>) -> bool {
        std::ptr::eq(self.listing.as_ptr(), Arc::as_ptr(listing))
    }
}
