//! Orders, accounts, events and entries as bytes. They are postcard, to be small.
//!
//! An order or account has a short layout if that can hold it, and otherwise a long one. So each value
//! has one encoding, which a guess can compare with what is stored.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ledger::{
    Account, Entry, Event, EventKind, Lane, Metadata, Order, OrderKey, Place, Quantity, Rank, Settings, Status, Units,
};

/// Begins an order or account, where `user_orders.lua` can follow it to the user's next order.
#[derive(Serialize, Deserialize)]
enum Head {
    ShortLast,
    ShortLinked(OrderKey),
    LongLast,
    LongLinked(OrderKey),
    /// The long layout of an account, with its staff units in front.
    StaffLast,
    StaffLinked(OrderKey),
}

/// What few orders have. The long layout ends with a list of these.
#[derive(Serialize, Deserialize)]
enum Extra {
    FirstUnits(Units),
    Metadata(Metadata),
    Refunded,
    Place(Place),
    ItemsChangedIn(u32),
    Superseded,
    WrittenOff,
    StaffUnits(u64),
}

/// Begins an event. Its order follows.
#[derive(Serialize, Deserialize)]
enum EventHead {
    /// The order's version tells whether it was made or has a new status.
    Plain,
    WithKind(EventKind),
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// The product was created with holds.
    has_holds: bool,
}

impl Layout {
    pub fn of(settings: &Settings) -> Self {
        Self { has_holds: settings.hold_seconds.is_some() }
    }

    pub fn put_order(self, bytes: &mut Vec<u8>, order: &Order) {
        let Order { previous, key, user, units, status, version, refunded, .. } = order;
        let rest = (status, version, order.created_at, order.updated_at, order.expires_at, &order.reference);
        let has_extras = order.first_units.is_some()
            || !order.metadata.is_empty()
            || order.place.is_some()
            || order.written_off
            || order.staff_units > 0;
        if is_plain(units) && !has_extras && *refunded == self.implies_refund(*status, *version) {
            return put(bytes, &(Head::short(*previous), key, user, units.total(), rest));
        }
        let extras = [
            order.first_units.clone().map(Extra::FirstUnits),
            (!order.metadata.is_empty()).then(|| Extra::Metadata(order.metadata.clone())),
            refunded.then_some(Extra::Refunded),
            order.place.map(Extra::Place),
            order.items_changed_in.map(Extra::ItemsChangedIn),
            order.superseded.then_some(Extra::Superseded),
            order.written_off.then_some(Extra::WrittenOff),
            (order.staff_units > 0).then_some(Extra::StaffUnits(order.staff_units)),
        ];
        let extras: Vec<Extra> = extras.into_iter().flatten().collect();
        put(bytes, &(Head::long(*previous), key, user, units, rest, extras));
    }

    pub fn take_order(self, bytes: &mut &[u8]) -> Option<Order> {
        let ((previous, is_short), key, user) = (take::<Head>(bytes)?.parts(), take(bytes)?, take(bytes)?);
        let units = if is_short { Units::of(0, take::<Quantity>(bytes)?.get()) } else { take(bytes)? };
        let (status, version, created_at, updated_at, expires_at, reference) = take(bytes)?;
        let mut order = Order {
            previous,
            key,
            user,
            units,
            first_units: None,
            items_changed_in: None,
            status,
            version,
            created_at,
            updated_at,
            expires_at,
            reference,
            metadata: Metadata::default(),
            refunded: is_short && self.implies_refund(status, version),
            superseded: false,
            written_off: false,
            staff_units: 0,
            place: None,
        };
        for extra in if is_short { Vec::new() } else { take(bytes)? } {
            match extra {
                Extra::FirstUnits(units) => order.first_units = Some(units),
                Extra::Metadata(metadata) => order.metadata = metadata,
                Extra::Refunded => order.refunded = true,
                Extra::Place(place) => order.place = Some(place),
                Extra::ItemsChangedIn(version) => order.items_changed_in = Some(version),
                Extra::Superseded => order.superseded = true,
                Extra::WrittenOff => order.written_off = true,
                Extra::StaffUnits(units) => order.staff_units = units,
            }
        }
        Some(order)
    }

    /// Returns where its order is.
    pub fn put_event(self, bytes: &mut Vec<u8>, event: &Event) -> Range<usize> {
        let is_plain = matches!(event.kind, EventKind::Made | EventKind::NewStatus);
        put(bytes, &if is_plain { EventHead::Plain } else { EventHead::WithKind(event.kind) });
        let start = bytes.len();
        self.put_order(bytes, &event.order);
        start..bytes.len()
    }

    pub fn take_event(self, bytes: &mut &[u8]) -> Option<Event> {
        let (head, order) = (take(bytes)?, self.take_order(bytes)?);
        let kind = match head {
            EventHead::Plain if order.version == 1 => EventKind::Made,
            EventHead::Plain => EventKind::NewStatus,
            EventHead::WithKind(kind) => kind,
        };
        Some(Event { kind, order })
    }

    /// The short layout does not store a refund. There, only a hold is cancelled without having been confirmed.
    fn implies_refund(self, status: Status, version: u32) -> bool {
        status == Status::Cancelled && (version > 2 || !self.has_holds)
    }
}

pub fn put_account(bytes: &mut Vec<u8>, account: &Account) {
    put_account_without_as_of(bytes, account);
    put(bytes, &account.as_of);
}

/// `as_of` comes last, so that `guess.lua` can append it.
pub fn put_account_without_as_of(bytes: &mut Vec<u8>, account: &Account) {
    let Account { newest, units, staff_units, entries, waiting, .. } = account;
    if *staff_units > 0 {
        put(bytes, &(newest.map_or(Head::StaffLast, Head::StaffLinked), staff_units, units, entries, waiting));
    } else if is_plain(units) && *entries == 0 {
        put(bytes, &(Head::short(*newest), units.total()));
    } else {
        put(bytes, &(Head::long(*newest), units, entries, waiting));
    }
}

pub fn take_account(bytes: &mut &[u8]) -> Option<Account> {
    let head: Head = take(bytes)?;
    let staff_units = if matches!(head, Head::StaffLast | Head::StaffLinked(_)) { take(bytes)? } else { 0 };
    let (newest, is_short) = head.parts();
    let (units, entries, waiting) = if is_short { (Units::of(0, take(bytes)?), 0, Vec::new()) } else { take(bytes)? };
    Some(Account { newest, units, staff_units, entries, waiting, as_of: take(bytes)? })
}

/// The variant comes first and then a length, so that `lanes.lua` can tell where a lane's entries begin and end.
pub fn put_lane(bytes: &mut Vec<u8>, Lane { variant, quantity, owned, owned_of_variant }: &Lane) {
    bytes.extend(variant.to_be_bytes());
    let length_at = bytes.len();
    put(bytes, &(0_u8, quantity, owned, owned_of_variant));
    bytes[length_at] = (bytes.len() - length_at - 1) as u8;
}

/// Within a lane, the order of the bytes is the order of serving.
pub fn put_entry(bytes: &mut Vec<u8>, Entry { lane, rank, key, user }: &Entry) {
    put_lane(bytes, lane);
    let [_, _, _, _, _, _, rank @ ..] = rank.0.to_be_bytes();
    put(bytes, &(rank, key, user));
}

pub fn take_entry(mut bytes: &[u8]) -> Option<Entry> {
    let (variant, _length, quantity, owned, owned_of_variant): (_, u8, Quantity, _, _) = take(&mut bytes)?;
    let (rank, key, user): ([u8; 10], _, _) = take(&mut bytes)?;
    let lane = Lane { variant: u16::from_be_bytes(variant), quantity: quantity.get(), owned, owned_of_variant };
    Some(Entry { rank: Rank(rank.into_iter().fold(0, |high, byte| high << 8 | u128::from(byte))), key, user, lane })
}

impl Head {
    fn short(next: Option<OrderKey>) -> Self {
        next.map_or(Self::ShortLast, Self::ShortLinked)
    }

    fn long(next: Option<OrderKey>) -> Self {
        next.map_or(Self::LongLast, Self::LongLinked)
    }

    /// The next order, and whether the layout is the short one.
    fn parts(self) -> (Option<OrderKey>, bool) {
        match self {
            Self::ShortLast => (None, true),
            Self::ShortLinked(next) => (Some(next), true),
            Self::LongLast | Self::StaffLast => (None, false),
            Self::LongLinked(next) | Self::StaffLinked(next) => (Some(next), false),
        }
    }
}

fn is_plain(units: &Units) -> bool {
    units.variants().all(|variant| variant == 0)
}

fn put(bytes: &mut Vec<u8>, value: &impl Serialize) {
    *bytes = postcard::to_extend(value, std::mem::take(bytes)).expect("the ledger's types are plain data");
}

fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Option<T> {
    let value;
    (value, *bytes) = postcard::take_from_bytes(bytes).ok()?;
    Some(value)
}
