use super::{Order, OrderKey, Quantity, Reference, SegmentIndex, UserId};

/// What a segment can be asked to do. Each can be run again after an unknown outcome.
#[derive(Clone, Debug)]
pub enum Command {
    Purchase(Purchase),
    /// Put up to this many units in escrow for another segment.
    Give {
        to: SegmentIndex,
        units: u64,
    },
    /// Nothing but the credits that come with it.
    Settle,
}

#[derive(Clone, Debug)]
pub struct Purchase {
    pub key: OrderKey,
    pub user: UserId,
    pub quantity: Quantity,
    pub reference: Option<Reference>,
}

/// News that a donor has durably sent this segment `sent` units, all told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Credit {
    pub from: SegmentIndex,
    pub sent: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Created(Order),
    Replayed(Order),
    Refused(Refusal),
    /// This segment lacks the units. That says nothing of the product.
    Short,
    /// All that was ever sent to the receiver, this gift included.
    Gave {
        sent: u64,
    },
    Settled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("no units are left")]
    SoldOut,
    #[error("at most {left} units are left, fewer than the quantity")]
    NotEnoughStock { left: u64 },
    #[error("the user has {owned} units, and the quantity would pass the limit of {limit}")]
    LimitReached { owned: u64, limit: u64 },
    #[error("this idempotency key was used with quantity {quantity}")]
    IdempotencyConflict { quantity: u64 },
    #[error("the product is being deleted")]
    Deleting,
}

impl Command {
    /// Whether it counts towards the product's `batch`.
    pub fn is_order(&self) -> bool {
        matches!(self, Self::Purchase(_))
    }
}

impl Purchase {
    /// The answer when this purchase's key already has an order.
    pub fn replay(&self, order: &Order) -> Outcome {
        if order.quantity == self.quantity {
            Outcome::Replayed(order.clone())
        } else {
            Outcome::Refused(Refusal::IdempotencyConflict { quantity: order.quantity.get() })
        }
    }
}
