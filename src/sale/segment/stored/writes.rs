//! Storing a decision: under the lock with `commit.lua`, or on a guess with `guess.lua`.

use std::sync::LazyLock;

use redis::Value;

use super::codec::{OfVariant, RECEIVED, SENT, counter_fields, encode_hold, restock_field, transfer_field};
use super::guard::guarded_write;
use super::keys::Key;
use super::layout::{self, Layout};
use super::packer::{Packer, pack_variant};
use super::{Stored, codec};
use crate::ledger::{Account, Conditions, Counters, Guess, Status, Timestamp, Writes};
use crate::lock::{Elided, ElisionScript, Grant, RedisLock, ReleaseScript, Released, WhenFull, reply_of_body};
use crate::sale::terms::FORMAT;
use crate::sale::witness::Commit;
use crate::store::{Call, Receipt, StoreError};

static COMMIT_AND_UNLOCK: LazyLock<CommitScripts<ReleaseScript>> = LazyLock::new(|| {
    CommitScripts::new(|when_full| ReleaseScript::new(&guarded_write(include_str!("commit.lua")), when_full))
});
static CHECK_AND_COMMIT: LazyLock<CommitScripts<ElisionScript>> = LazyLock::new(|| {
    CommitScripts::new(|when_full| ElisionScript::new(&guarded_write(include_str!("guess.lua")), when_full))
});

/// About: the event, its order, its account and its hold.
const BYTES_FOR_AN_EVENT: usize = 256;

impl Stored {
    /// Stores the writes and releases the lock, unless the grant has ended, the rules have changed, or Redis's
    /// clock has passed the deadline.
    pub async fn commit(&self, grant: Grant, writes: &Writes, deadline: Timestamp) -> Result<Released, StoreError> {
        let (packed, receipt) = (pack_writes(self.layout, writes).into_bytes(), Receipt::default());
        let numbers = (writes.rules.version, deadline.0, writes.last_event, writes.restocks.len());
        let arguments = |call| self.begin_commit(call, &receipt).arg(numbers).arg(&packed[..]);
        let released = grant.release_with(COMMIT_AND_UNLOCK.for_storing(writes), &self.keys.all(), arguments).await;
        self.note_commit(&receipt, matches!(released, Ok(Released::Done)), packed, Vec::new()).and(released)
    }

    /// Stores a guess's writes, if the lock is free and all its conditions hold.
    pub async fn commit_guess<'a>(&self, lock: &'a RedisLock, guess: &Guess) -> Result<Elided<'a>, StoreError> {
        let (Guess { decision, conditions }, receipt) = (guess, Receipt::default());
        let (writes, Conditions { times, most_waiting, .. }) = (&decision.writes, conditions);
        let (variants, checks) = (pack_variants(guess), pack_checks(self.layout, conditions));
        let packed = pack_orders(self.layout, writes, layout::put_account_without_as_of).into_bytes();
        let numbers = (FORMAT, writes.rules.version, times.start.0, times.end.0, writes.events.len());
        let arguments = |call| {
            self.begin_commit(call, &receipt).arg(numbers).arg((&variants[..], checks, &packed[..], *most_waiting))
        };
        let elided = lock.elide(CHECK_AND_COMMIT.for_storing(writes), &self.keys.all(), arguments).await;
        self.note_commit(&receipt, matches!(elided, Ok(Elided::Done)), packed, variants).and(elided)
    }

    fn begin_commit(&self, call: Call, receipt: &Receipt) -> Call {
        self.with_mark(call).arg_of_server().with_receipt(receipt)
    }

    /// Journals a commit that applied, and witnesses one that is durable. It fails if the reply cannot be believed.
    fn note_commit(
        &self,
        receipt: &Receipt,
        is_durable: bool,
        writes: Vec<u8>,
        variants: Vec<u8>,
    ) -> Result<(), StoreError> {
        let Some([mark, before @ ..]) = receipt.get().and_then(reply_of_body).and_then(Value::as_sequence) else {
            return Ok(());
        };
        let after = codec::decode_mark(mark).map_err(StoreError::unknown)?;
        let is_witnessed = is_durable || planted!("unconfirmed-commit-is-witnessed");
        let is_believed = !is_witnessed || self.seen().note(&after);
        if let [Value::BulkString(before)] = before
            && (is_durable || !planted!("journal-keeps-only-acknowledged-commits"))
        {
            let (edition, segment, before) = (self.blueprint.edition(), self.index, before[..].into());
            self.witness.journal.keep(Commit {
                edition,
                segment,
                before,
                after,
                writes: writes.into(),
                variants: variants.into(),
            });
        }
        if is_believed { Ok(()) } else { Err(StoreError::unknown(self.forgotten())) }
    }
}

/// One script in two forms: a full Redis refuses the first, and runs the second.
struct CommitScripts<S> {
    for_new_orders: S,
    for_the_rest: S,
}

impl<S> CommitScripts<S> {
    fn new(script: impl Fn(WhenFull) -> S) -> Self {
        Self { for_new_orders: script(WhenFull::Refuse), for_the_rest: script(WhenFull::Run) }
    }

    fn for_storing(&self, writes: &Writes) -> &S {
        if writes.make_orders() || planted!("full-redis-refuses-payments") {
            &self.for_new_orders
        } else {
            &self.for_the_rest
        }
    }
}

/// For `commit.lua`.
pub fn pack_writes(layout: Layout, writes: &Writes) -> Packer {
    let mut packer = pack_orders(layout, writes, layout::put_account);
    let counters = writes.counters.iter().zip(writes.counters_before.values()).flat_map(|((variant, new), old)| {
        let changed = counter_fields(new).into_iter().zip(counter_fields(old)).filter(|(new, old)| new != old);
        changed.map(|((name, value), _)| (OfVariant(name, *variant), value))
    });
    let of_segment = [
        ("events", (!writes.events.is_empty()).then_some(writes.last_event)),
        ("epoch", writes.epoch),
        ("resting_until", writes.resting_until.map(|time| time.0.cast_unsigned())),
    ];
    let of_segment = of_segment.into_iter().filter_map(|(name, value)| Some((OfVariant(name, 0), value?)));
    packer.add("HSET", Key::Stock, counters.chain(of_segment), |row, (field, value)| _ = row.text(field).text(value));
    packer.add("HSET", Key::Stock, &writes.round, |row, round| {
        let json = round.as_ref().map(|round| serde_json::to_vec(round).expect("a round is plain data"));
        row.bytes("round").bytes(json.unwrap_or_default());
    });

    let totals = [(SENT, &writes.sent), (RECEIVED, &writes.received)].into_iter().flat_map(|(direction, totals)| {
        totals.iter().map(move |(peer, units)| (transfer_field(direction, *peer), units.to_string()))
    });
    let restocks = writes.restocks.iter();
    let restocks = restocks.map(|&(key, (variant, units))| (restock_field(key), OfVariant(units, variant).to_string()));
    packer.add("HSET", Key::Transfers, totals.chain(restocks), |row, (field, value)| _ = row.bytes(field).bytes(value));
    packer
}

fn pack_variants(Guess { decision, conditions }: &Guess) -> Vec<u8> {
    let (Writes { counters_before, counters, .. }, Conditions { least_available, .. }) = (&decision.writes, conditions);
    let mut variants = Vec::new();
    for ((&variant, new), old) in counters.iter().zip(counters_before.values()) {
        let change = |counter: fn(&Counters) -> u64| counter(new).cast_signed() - counter(old).cast_signed();
        let numbers = [
            least_available.get(variant).cast_signed(),
            change(|it| it.available),
            change(|it| it.held),
            change(|it| it.sold),
            change(|it| it.ordered),
            change(|it| it.returned),
        ];
        pack_variant(&mut variants, &OfVariant("", variant).to_string(), &numbers);
    }
    variants
}

/// The events, and all that follows from them but the counters.
fn pack_orders(layout: Layout, writes: &Writes, put_account: fn(&mut Vec<u8>, &Account)) -> Packer {
    let room = BYTES_FOR_AN_EVENT * writes.events.len();
    let (mut packer, mut events) = (Packer::with_room(room), Vec::with_capacity(room / 2));
    let places_of_orders: Vec<_> = writes.events.iter().map(|event| layout.put_event(&mut events, event)).collect();
    // First, since it is the one write that Redis may refuse, and a script does not roll back.
    packer.add("XADD", Key::Events, Some(&events).filter(|events| !events.is_empty()), |row, events| {
        row.text(format_args!("{}-0", writes.last_event)).bytes("events").bytes(events);
    });
    packer.add("HSET", Key::Users, &writes.accounts, |row, (user, account)| {
        row.bytes(&**user).put(|bytes| put_account(bytes, account));
    });
    let orders = || writes.events.iter().map(|event| &event.order);
    packer.add("HSET", Key::Orders, orders().zip(places_of_orders), |row, (order, place)| {
        row.bytes(order.key.0).bytes(&events[place]);
    });
    packer.add("ZADD", Key::Holds, orders().filter(|order| order.status == Status::Held), |row, order| {
        row.text(order.expires_at.unwrap_or_default().0).bytes(encode_hold(order.key, &order.user));
    });
    packer
        .add("ZREM", Key::Holds, &writes.ended_holds, |row, order| _ = row.bytes(encode_hold(order.key, &order.user)));
    let entries = |wanted: bool| writes.line.iter().filter(move |(_, is_in_line)| **is_in_line == wanted);
    packer
        .add("ZREM", Key::Line, entries(false), |row, (entry, _)| _ = row.put(|bytes| layout::put_entry(bytes, entry)));
    packer.add("ZADD", Key::Line, entries(true), |row, (entry, _)| {
        row.bytes("0").put(|bytes| layout::put_entry(bytes, entry));
    });
    packer.add("HINCRBY", Key::Stock, writes.moves_entries.then_some(1), |row, one| _ = row.bytes("moves").text(one));
    packer
}

fn pack_checks(layout: Layout, Conditions { accounts, orders, .. }: &Conditions) -> Vec<u8> {
    fn add<'a, V: 'a>(
        packer: &mut Packer,
        key: Key,
        rows: impl Iterator<Item = (&'a [u8], &'a Option<V>)> + Clone,
        put: impl Fn(&mut Vec<u8>, &V),
    ) {
        let absent = rows.clone().filter(|(_, value)| value.is_none());
        let present = rows.filter_map(|(field, value)| Some((field, value.as_ref()?)));
        packer.add("absent", key, absent, |row, (field, _)| _ = row.bytes(field));
        packer.add("equal", key, present, |row, (field, value)| _ = row.bytes(field).put(|bytes| put(bytes, value)));
    }
    let mut packer = Packer::with_room(BYTES_FOR_AN_EVENT / 4 * (accounts.len() + orders.len()));
    let accounts = accounts.iter().map(|(user, account)| (user.as_bytes(), account));
    add(&mut packer, Key::Users, accounts, layout::put_account);
    let orders = orders.iter().map(|(key, order)| (&key.0[..], order));
    add(&mut packer, Key::Orders, orders, |bytes, order| layout.put_order(bytes, order));
    packer.into_bytes()
}
