//! What can become of an order: it is confirmed, cancelled or amended, or it expires.

use super::decide::Draft;
use crate::ledger::{
    Amendment, Change, Confirmation, HoldSeconds, Order, OrderKey, Outcome, Refusal, Status, Units, Wish,
};

impl Draft {
    pub fn change(&mut self, Change { key, wish, pinned, turn, .. }: &Change) -> Result<Outcome, Refusal> {
        let order = self.find(*key)?;
        if pinned.is_some_and(|pinned| pinned != order.version)
            && wish.could_undo()
            && !planted!("change-is-not-pinned")
        {
            return Ok(if wish.is_met_by(&order) { Outcome::Unchanged(order) } else { Outcome::Overtaken });
        }
        // An overdue hold that is still there has its units, so reviving it cannot fail.
        let revives = matches!(wish, Wish::Confirm(Confirmation { revive: true, .. }));
        let order = if revives && order.status == Status::Held { order } else { self.lapse_if_due(order.key)? };
        self.check_allowed(&order, wish)?;
        if wish.is_met_by(&order) {
            return Ok(Outcome::Unchanged(order));
        }
        if !wish.fits_the_version_of(&order) {
            return Err(Refusal::VersionConflict { version: order.version });
        }

        let mut new = wish.applied_to(&order);
        // Notes that staff have added must not make a payment fail, so the payment's own may come on top.
        if new.status == order.status {
            order.metadata.check_growth_to(&new.metadata)?;
        }
        let (had, none) = (Some(&order).filter(|order| order.status.has_units()), Units::default());
        let had_items = had.map_or(&none, |order| &order.units);
        let added = if new.status.has_units() { new.units.beyond(had_items) } else { Units::default() };
        if matches!(wish, Wish::Amend(it) if it.is_blocked && !(it.by_admin && added.is_empty())) {
            return Err(Refusal::UserBlocked);
        }
        let rules = &self.state.rules;
        if !added.is_empty() {
            self.check_variants(added.variants())?;
            match wish {
                Wish::Amend(Amendment { by_admin: false, pass, .. }) => {
                    rules.check_taking(&added, false, pass.as_deref(), self.state.now)?;
                }
                Wish::Amend(Amendment { is_for_staff, .. }) => rules.check_visible(&added, *is_for_staff)?,
                _ => {}
            }
            let had = if planted!("swap-ignores-the-limits") && !revives { Some(&new) } else { had };
            let not_revivable = Refusal::NotRevivable("reviving it would take the user past the limit");
            self.check_limits(&order.user, had, &new.units).map_err(|own| if revives { not_revivable } else { own })?;
            let taken = rules.variants.demand(&new.units).beyond(&rules.variants.demand(had_items));
            new.staff_units = rules.variants.staff_units(&new.units);
            if !taken.is_empty() && self.needs_a_turn(turn.as_ref(), &taken) {
                return Ok(Outcome::NeedsTurn(taken));
            }
            if self.lacks(&taken) {
                return Ok(Outcome::Short(taken));
            }
        } else if new.units != order.units {
            // A variant that has been released since still does not count, as the limits have not been checked.
            let limited = (order.units.total() - order.staff_units)
                .min(new.units.total() - rules.variants.staff_units(&new.units));
            new.staff_units = new.units.total() - limited;
        }
        self.replace(&order, new).map(Outcome::Changed)
    }

    /// Whether an order of this status takes this wish, from this caller.
    fn check_allowed(&self, order: &Order, wish: &Wish) -> Result<(), Refusal> {
        const REFUND: &str = "cancelling it needs the admin token and {\"refund\": true}";
        match (wish, order.status) {
            (Wish::Cancel { refund: false }, Status::Confirmed) => Err(Refusal::OrderConfirmed(REFUND)),
            (Wish::Confirm(_), Status::Waiting) => Err(Refusal::OrderWaiting),
            (Wish::Confirm(_), Status::Missed) => Err(Refusal::OrderMissed),
            (Wish::Confirm(_), Status::Cancelled) => Err(Refusal::OrderCancelled),
            (Wish::Confirm(Confirmation { revive: false, .. }), Status::Expired) => Err(Refusal::OrderExpired),
            (Wish::Confirm(_), Status::Confirmed) if planted!("second-payment-is-taken") => Ok(()),
            (Wish::Confirm(it), Status::Confirmed) if order.metadata.is_overwritten_by(&it.metadata) => {
                Err(Refusal::OrderConfirmed("its metadata has another value, so this is a second payment"))
            }
            (Wish::WriteOff, status) if !status.has_units() && !order.written_off => Err(Refusal::NothingToWriteOff),
            (Wish::Cancel { .. } | Wish::WriteOff | Wish::Confirm(_), _) => Ok(()),
            (Wish::Amend(amendment), _) => self.check_amendable(order, amendment),
        }
    }

    fn check_amendable(&self, order: &Order, amendment: &Amendment) -> Result<(), Refusal> {
        let Amendment { units, expires_at, refund, by_admin, .. } = amendment;
        let lowers_total = units.as_ref().is_some_and(|units| units.total() < order.units.total());
        Err(match order.status {
            _ if units.is_none() && expires_at.is_none() => return Ok(()),
            Status::Waiting => Refusal::OrderWaiting,
            Status::Missed => Refusal::OrderMissed,
            _ if !by_admin && !self.state.rules.amendable => {
                Refusal::AdminOnly("the product is not `amendable`, so only an admin may change its orders")
            }
            Status::Cancelled => Refusal::OrderCancelled,
            Status::Expired => Refusal::OrderExpired,
            Status::Confirmed if !by_admin => Refusal::AdminOnly("only an admin may change a confirmed order"),
            Status::Confirmed if expires_at.is_some() => Refusal::OrderConfirmed("it has no hold to move"),
            Status::Confirmed if lowers_total && !refund => {
                Refusal::OrderConfirmed("lowering its total needs {\"refund\": true}")
            }
            _ if *expires_at > Some(self.state.now.plus_seconds(HoldSeconds::MAX.get())) => Refusal::HoldTooLong,
            Status::Held | Status::Confirmed => return Ok(()),
        })
    }

    /// A change calls this first, so a hold or an entry ends on time however late the sweep comes.
    pub fn lapse_if_due(&mut self, key: OrderKey) -> Result<Order, Refusal> {
        let order = self.find(key)?;
        if order.is_due(self.state.now) {
            return self.replace(&order, Order { status: Status::Expired, ..order.clone() });
        }
        let missed = self.state.rules.as_it_stands(order.clone());
        if missed.status != order.status {
            self.record(Some(&order), &missed)?;
        }
        Ok(missed)
    }

    pub fn find(&self, key: OrderKey) -> Result<Order, Refusal> {
        self.state.orders.get(&key).cloned().ok_or(Refusal::OrderNotFound)
    }

    pub fn replace(&mut self, old: &Order, new: Order) -> Result<Order, Refusal> {
        let version = old.version + 1;
        let items_version = if new.units == old.units { old.items_version() } else { version };
        let items_changed_in = new.first_units.as_ref().map(|_| items_version);
        let new = Order { version, items_changed_in, updated_at: self.state.now, ..new };
        self.record(Some(old), &new).map(|()| new)
    }
}

impl Wish {
    /// What the order would become, but for its version and time.
    fn applied_to(&self, order: &Order) -> Order {
        let mut new = order.clone();
        match self {
            Self::Cancel { .. } | Self::WriteOff
                if matches!(order.status, Status::Cancelled | Status::Expired | Status::Missed) => {}
            Self::Cancel { .. } | Self::WriteOff => {
                (new.status, new.expires_at) = (Status::Cancelled, None);
                (new.refunded, new.written_off) = (order.status == Status::Confirmed, matches!(self, Self::WriteOff));
            }
            Self::Confirm(Confirmation { metadata, .. }) if order.status == Status::Confirmed => {
                new.metadata = order.metadata.extended(metadata);
            }
            Self::Confirm(Confirmation { metadata, .. }) => {
                (new.status, new.expires_at) = (Status::Confirmed, None);
                new.metadata = order.metadata.changed(metadata);
            }
            Self::Amend(Amendment { units, expires_at, metadata, .. }) => {
                if let Some(units) = units.as_ref().filter(|units| **units != order.units) {
                    new.first_units.get_or_insert(std::mem::replace(&mut new.units, units.clone()));
                }
                new.expires_at = expires_at.or(new.expires_at);
                new.metadata = order.metadata.changed(metadata);
            }
        }
        new
    }

    fn is_met_by(&self, order: &Order) -> bool {
        let is_a_second_payment = matches!(self, Self::Confirm(it) if order.metadata.is_overwritten_by(&it.metadata));
        !is_a_second_payment && self.applied_to(order) == *order
    }

    fn fits_the_version_of(&self, order: &Order) -> bool {
        match self {
            Self::Confirm(it) if planted!("any-change-fails-a-payment") => {
                it.version.is_none_or(|paid| paid == order.version)
            }
            Self::Confirm(_) if planted!("payment-ignores-changed-items") => true,
            Self::Confirm(it) => it.version.is_none_or(|paid| (order.items_version()..=order.version).contains(&paid)),
            Self::Amend(it) => it.version.is_none_or(|version| version == order.version),
            Self::Cancel { .. } | Self::WriteOff => true,
        }
    }

    /// A status only moves forward, but items and metadata can be set back.
    fn could_undo(&self) -> bool {
        matches!(self, Self::Amend(_)) || matches!(self, Self::Confirm(it) if !it.metadata.changes_nothing())
    }
}
