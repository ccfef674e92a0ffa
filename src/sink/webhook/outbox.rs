//! A webhook's place while its sink posts: the events that have been read and not yet delivered, the
//! cursors that they were read up to, and what of both is not saved yet.

use std::collections::{BTreeMap, VecDeque};

use crate::ledger::{OrderId, ProductId};
use crate::sale::Cursor;
use crate::sale::sinks::{CursorChanges, Message, Place};

/// No more is read while this many orders are on their first attempt, or this many are failing.
const MOST_ORDERS: usize = 1_000;
/// Or while this many events wait, which takes orders that are changed again and again.
const MOST_EVENTS: usize = 20_000;

#[derive(Default)]
pub struct Outbox {
    pub cursors: BTreeMap<ProductId, Cursor>,
    queues: BTreeMap<OrderId, Queue>,
    pub events: usize,
    pub failing_orders: usize,
    unsaved_cursors: CursorChanges,
    /// How often a message has been added or removed, and how often that was at the last save.
    changes: u64,
    saved_changes: u64,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Message>,
    is_failing: bool,
}

/// All that had changed at one moment, since the last save that succeeded.
pub struct Unsaved {
    pub cursors: CursorChanges,
    pub undelivered: Option<Vec<Message>>,
    changes: u64,
}

impl Outbox {
    pub fn new(Place { cursors, undelivered }: Place) -> Self {
        let mut outbox = Self { cursors, ..Self::default() };
        undelivered.into_iter().for_each(|message| _ = outbox.add(message));
        outbox
    }

    pub fn place(&self) -> Place {
        Place { cursors: self.cursors.clone(), undelivered: self.undelivered() }
    }

    fn undelivered(&self) -> Vec<Message> {
        self.queues.values().flat_map(|queue| &queue.messages).cloned().collect()
    }

    pub fn unsaved(&self) -> Unsaved {
        let undelivered = (self.changes != self.saved_changes).then(|| self.undelivered());
        Unsaved { cursors: self.unsaved_cursors.clone(), undelivered, changes: self.changes }
    }

    pub fn note_saved(&mut self, saved: &Unsaved) {
        self.unsaved_cursors.retain(|product, cursor| saved.cursors.get(product) != Some(cursor));
        self.saved_changes = saved.changes;
    }

    pub fn has_room(&self) -> bool {
        let flowing = self.queues.len() - self.failing_orders;
        flowing < MOST_ORDERS && self.failing_orders < MOST_ORDERS && self.events < MOST_EVENTS
    }

    pub fn orders(&self) -> Vec<OrderId> {
        self.queues.keys().copied().collect()
    }

    /// `None` forgets a deleted product.
    pub fn move_cursor(&mut self, product: &ProductId, cursor: Option<Cursor>) {
        if self.cursors.get(product) != cursor.as_ref() {
            self.cursors.remove(product);
            self.cursors.extend(cursor.clone().map(|cursor| (product.clone(), cursor)));
            self.unsaved_cursors.insert(product.clone(), cursor);
        }
    }

    /// Whether its order had no other waiting, and so needs a courier.
    pub fn add(&mut self, message: Message) -> bool {
        let queue = &mut self.queues.entry(message.order).or_default().messages;
        queue.push_back(message);
        (self.events, self.changes) = (self.events + 1, self.changes + 1);
        queue.len() == 1
    }

    pub fn first_of(&self, order: OrderId) -> Option<Message> {
        self.queues.get(&order)?.messages.front().cloned()
    }

    pub fn note_failure(&mut self, order: OrderId) {
        let was_failing =
            self.queues.get_mut(&order).is_none_or(|queue| std::mem::replace(&mut queue.is_failing, true));
        self.failing_orders += usize::from(!was_failing);
    }

    /// Removes an order's first message, and returns its next.
    pub fn note_delivery(&mut self, order: OrderId) -> Option<Message> {
        let queue = self.queues.get_mut(&order)?;
        queue.messages.pop_front();
        self.failing_orders -= usize::from(std::mem::take(&mut queue.is_failing));
        (self.events, self.changes) = (self.events - 1, self.changes + 1);
        if queue.messages.is_empty() {
            self.queues.remove(&order);
        }
        self.first_of(order)
    }
}
