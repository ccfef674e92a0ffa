//! Takes a source's orders into a segment that is being restored.

use crate::ledger::deciding::decide::Draft;
use crate::ledger::{EventKind, Order, Place, Snapshot, Status, Timestamp, Writes};

/// More than any sale has. The real stock is worked out once all orders are in, by [`settle`](super::settle::settle).
const PLENTY: u64 = 1 << 60;

/// Stores each order that is newer than the segment's version of it. The snapshot must have the counters of every variant.
pub fn merge(mut snapshot: Snapshot, orders: impl IntoIterator<Item = Order>) -> Writes {
    snapshot.counters.values_mut().for_each(|counters| counters.available = PLENTY);
    let mut draft = Draft::of(snapshot);
    orders.into_iter().for_each(|order| draft.take_if_newer(order));
    let Draft { state, writes, .. } = &mut draft;
    writes.ended_holds.retain(|hold| state.orders[&hold.key].status != Status::Held);
    draft.into_writes()
}

/// Sorts the versions of one order. Within one history that is by their numbers. If Redis lost some and the order went
/// on without them, a payment stands against whatever else became of the order, and otherwise the later one stands.
pub fn recency(status: Status, refunded: bool, version: u32, updated_at: Timestamp) -> impl Ord {
    (status == Status::Confirmed || refunded, version, updated_at)
}

impl Order {
    pub fn recency(&self) -> impl Ord + use<> {
        recency(self.status, self.refunded, self.version, self.updated_at)
    }
}

impl Draft {
    fn take_if_newer(&mut self, mut order: Order) {
        let before = self.state.orders.get(&order.key).cloned();
        if before
            .as_ref()
            .is_some_and(|before| before.recency() >= order.recency() && !planted!("restore-takes-the-last-source"))
        {
            return;
        }
        let account = self.state.accounts.get(&order.user);
        order.previous = before.as_ref().map_or(account.and_then(|account| account.newest), |before| before.previous);
        // An entry keeps the place that it is in the line with. A source that lacks the ordinal has its user's entries in order.
        let counted = |place: Place| Place { ordinal: place.ordinal.max(account.map_or(0, |it| it.entries)), ..place };
        order.place = before.as_ref().map_or(order.place.map(counted), |before| before.place);

        self.record(before.as_ref(), &order).expect("a product that is being restored is not being deleted");
        let event = self.writes.events.last_mut().expect("it has just been recorded");
        match before {
            None if order.version > 1 => event.kind = EventKind::FirstRestored,
            Some(before) if order.version != before.version + 1 => event.kind = EventKind::LaterRestored,
            _ => {}
        }
    }
}
