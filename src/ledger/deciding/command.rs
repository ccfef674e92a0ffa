//! What a segment can be asked, and what it answers.

use std::sync::Arc;

use crate::ledger::{
    EntriesPerUser, Line, MetadataChange, Order, OrderKey, Pass, Reference, Refusal, RestockKey, Room, RoomGrant,
    Round, Rules, SegmentIndex, Status, Timestamp, Units, UserId, VariantIndex,
};

/// What a segment can be asked to do. Each can be run again after an unknown outcome. A second
/// `Debit` does debit again, which is safe since its credit covers both.
#[derive(Clone, Debug)]
pub enum Command {
    Purchase(Purchase),
    Change(Box<Change>),
    /// Ends those of these holds that are due, and those of these entries whose line has closed.
    Expire(Vec<OrderRef>),
    Restock(Restock),
    /// Put up to this many units in escrow for another segment.
    Debit {
        to: SegmentIndex,
        variant: VariantIndex,
        units: u64,
    },
    /// Does nothing itself, and only carries credits into a batch.
    ApplyCredits,
    /// Begins a turn with this epoch.
    Fence(u64),
    /// Only for the first segment, which keeps the round until it ends.
    BeginRound {
        epoch: u64,
        rules_version: u64,
        round: Arc<Round>,
    },
    Serve(Serve),
    EndRound {
        epoch: u64,
    },
    /// Ends this spare entry, and the others of its user.
    EndSpares(OrderRef),
}

/// The sole right to take the units of a product with a line. Each turn has a higher epoch, which
/// it gives every segment before it counts anything. That ends all earlier turns.
#[derive(Clone, Debug)]
pub struct Turn {
    pub epoch: u64,
    /// What was found to be free for its command, by stock.
    pub units: Units,
}

#[derive(Clone, Debug)]
pub struct Serve {
    pub order: OrderRef,
    pub variant: VariantIndex,
    pub is_blocked: bool,
    pub turn: Turn,
    /// The ms after this in which no round may begin.
    pub rest: i64,
}

#[derive(Clone, Debug)]
pub struct Purchase {
    pub key: OrderKey,
    pub user: UserId,
    pub units: Units,
    pub reference: Option<Reference>,
    pub pass: Option<Arc<Pass>>,
    /// An admin's `staff`: it may have variants that are `staff_only`.
    pub is_for_staff: bool,
    /// Among how many segments the line's capacity is shared.
    pub sharers: u16,
    pub granted_room: Option<Box<RoomGrant>>,
}

/// A confirm, a cancel or an amendment.
#[derive(Clone, Debug)]
pub struct Change {
    pub key: OrderKey,
    /// Some version of the order, which tells whose account to read. Without it the batch reads the order first.
    pub seen: Option<Order>,
    pub wish: Wish,
    /// The order's version before a commit of this change whose outcome is unknown. If the change ran again on a
    /// later version, it could undo what others have changed since.
    pub pinned: Option<u32>,
    pub turn: Option<Turn>,
}

#[derive(Clone, Debug)]
pub enum Wish {
    Confirm(Confirmation),
    /// Without `refund`, a confirmed order is left alone.
    Cancel {
        refund: bool,
    },
    /// A refund whose units do not go back on sale.
    WriteOff,
    Amend(Amendment),
}

#[derive(Clone, Debug, Default)]
pub struct Confirmation {
    /// An expired order takes its units again if it can.
    pub revive: bool,
    /// An admin's `force`: take the units even if entries wait for them.
    pub force: bool,
    pub metadata: MetadataChange,
    /// The order's version when it was paid for. Only a change of items since then voids the payment.
    pub version: Option<u32>,
}

/// What an order is to become. What is `None` stays.
#[derive(Clone, Debug, Default)]
pub struct Amendment {
    pub units: Option<Units>,
    pub expires_at: Option<Timestamp>,
    pub metadata: MetadataChange,
    /// The order must have exactly this version.
    pub version: Option<u32>,
    /// Allows a confirmed order's total to fall.
    pub refund: bool,
    /// An admin's `force`: take the units even if entries wait for them.
    pub force: bool,
    pub by_admin: bool,
    pub is_for_staff: bool,
    pub pass: Option<Arc<Pass>>,
    /// The order's user is. Only an admin may then change it, and not so as to add units.
    pub is_blocked: bool,
}

/// An order and its user, so that both are read in one round trip.
#[derive(Clone, Debug)]
pub struct OrderRef {
    pub key: OrderKey,
    pub user: UserId,
}

#[derive(Clone, Debug)]
pub struct Restock {
    pub key: RestockKey,
    pub variant: VariantIndex,
    /// A negative number withdraws.
    pub units: i64,
    /// How far the product's total may still rise.
    pub room: u64,
    pub turn: Option<Turn>,
}

/// Says that a donor has durably sent this segment `sent` units of a variant in all, since the product was created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Credit {
    pub from: SegmentIndex,
    pub variant: VariantIndex,
    pub sent: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Created(Order),
    Replayed(Order),
    /// The order, after a change that this command made.
    Changed(Order),
    /// The order, which was already as the command asked.
    Unchanged(Order),
    Refused(Refusal),
    /// All that the command takes from each stock. This segment lacks some, though other segments may have them.
    Short(Units),
    /// The product has a line, so the command can take these units only in a turn.
    NeedsTurn(Units),
    /// The segment has all that it may of the line's capacity, though the whole line may have room.
    Crowded,
    /// The segment's epoch, which is higher than the command's if a later turn has begun.
    Fenced {
        epoch: u64,
    },
    /// The order has moved on from the pinned version, by this command or not. For a command of a round: its
    /// turn or its rules have ended.
    Overtaken,
    /// All that was ever sent to the receiver, this debit included.
    Debited {
        sent: u64,
    },
    Done,
}

impl Outcome {
    pub fn order(&self) -> Option<&Order> {
        match self {
            Self::Created(order) | Self::Replayed(order) | Self::Changed(order) | Self::Unchanged(order) => Some(order),
            _ => None,
        }
    }
}

impl Command {
    /// Whether it counts towards the product's `batch`, and may be told `busy`. A buyer's amendment does.
    pub fn is_purchase(&self) -> bool {
        match self {
            Self::Change(change) => matches!(change.wish, Wish::Amend(Amendment { by_admin: false, .. })),
            other => matches!(other, Self::Purchase(_)),
        }
    }

    /// Whether it moves stock or depends on a turn, which only the lock's holder may do.
    pub fn needs_the_lock(&self) -> bool {
        match self {
            Self::Purchase(purchase) => purchase.granted_room.as_ref().is_some_and(|grant| grant.lapses()),
            Self::Expire(_) => false,
            Self::Change(change) => change.turn.is_some() || matches!(change.wish, Wish::WriteOff),
            Self::Restock(_) | Self::Debit { .. } | Self::ApplyCredits | Self::EndSpares(_) => true,
            Self::Fence(_) | Self::BeginRound { .. } | Self::Serve(_) | Self::EndRound { .. } => true,
        }
    }

    /// Whether it is a step of a transfer or a turn, which many buyers wait for.
    pub fn goes_first(&self) -> bool {
        matches!(
            self,
            Self::Debit { .. } | Self::Fence(_) | Self::BeginRound { .. } | Self::Serve(_) | Self::EndRound { .. }
        )
    }

    /// The users whose spare entries it ends.
    ///
    /// In a line that format 2 stored, a user's spare entries must end before the user gives units back, or those
    /// entries would fit again and get a second turn.
    pub fn ends_spares_of(&self, rules: &Rules) -> Vec<&UserId> {
        match self {
            Self::Serve(Serve { order, .. }) | Self::EndSpares(order) => vec![&order.user],
            Self::Change(change) if rules.may_have_spares() => change.seen.iter().map(|seen| &seen.user).collect(),
            Self::Expire(orders) if rules.may_have_spares() => orders.iter().map(|order| &order.user).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether the command must leave alone the units that entries wait for. A withdrawal and an admin's `force` need not.
    pub fn yields_to_the_line(&self) -> bool {
        let Self::Change(change) = self else { return false };
        !matches!(
            change.wish,
            Wish::Confirm(Confirmation { force: true, .. }) | Wish::Amend(Amendment { force: true, .. })
        )
    }

    pub fn give_turn(&mut self, turn: Turn) {
        match self {
            Self::Change(change) => change.turn = Some(turn),
            Self::Restock(restock) => restock.turn = Some(turn),
            _ => {}
        }
    }

    /// The most orders that it reads or writes.
    pub fn weight(&self) -> usize {
        match self {
            Self::Expire(orders) => orders.len(),
            // Each of its user's other entries may end, or move to another lane.
            Self::Serve(_) | Self::EndSpares(_) => EntriesPerUser::MAX.get() as usize,
            Self::Change(change) if change.seen.as_ref().is_some_and(|seen| seen.place.is_some()) => {
                EntriesPerUser::MAX.get() as usize
            }
            _ => 1,
        }
    }
}

impl Change {
    /// Whether it leaves the account of this order's user alone, as a confirm in time does.
    pub fn needs_no_account(&self, order: &Order, rules: &Rules, now: Timestamp) -> bool {
        let keeps_its_units = matches!(order.status, Status::Held | Status::Confirmed | Status::Cancelled);
        matches!(self.wish, Wish::Confirm(_)) && keeps_its_units && !order.is_due(now) && !rules.may_have_spares()
    }
}

impl Purchase {
    /// How many entries its segment may have before it is turned away.
    pub fn room_in(&self, line: &Line, last_event: u64) -> u64 {
        let granted = self.granted_room.as_ref().map_or(0, |grant| grant.entries_at(last_event));
        Room::of(line.settings.capacity, self.sharers.into()).without_a_proof().max(granted)
    }

    /// The answer when this purchase's key already has an order.
    pub fn replay(&self, order: &Order) -> Outcome {
        let asked = order.first_units.as_ref().unwrap_or(&order.units);
        if *asked == self.units {
            Outcome::Replayed(order.clone())
        } else {
            Outcome::Refused(Refusal::IdempotencyConflict { quantity: asked.total().cast_signed() })
        }
    }
}
