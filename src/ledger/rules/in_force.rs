//! The rules in force, and changes to them.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::ledger::{
    ClaimValue, Counters, CountersByVariant, Halt, HoldSeconds, Invalid, Line, LineChange, MOST_SHARES, NewPool, Order,
    Pass, Pools, PresaleCodes, Purchase, Refusal, Status, StockIndex, Timestamp, Units, UserLimit, Variant,
    VariantChange, VariantIndex, Variants,
};

/// What decides a purchase, beside stock. Each segment has a copy, and takes only a higher version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub version: u64,
    pub limit_per_user: Option<UserLimit>,
    pub hold_seconds: Option<HoldSeconds>,
    pub opens_at: Option<Timestamp>,
    pub closes_at: Option<Timestamp>,
    pub paused: bool,
    /// No order is made or changed while a deletion counts the orders, or waits for the sinks to take their events.
    pub deleting: bool,
    /// Holds may be left from an earlier `hold_seconds`. Format 2 calls this `lifted`, and sets it for other reasons too.
    #[serde(alias = "lifted", skip_serializing_if = "is_false")]
    pub has_had_holds: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub amendable: bool,
    #[serde(skip_serializing_if = "Variants::are_absent")]
    pub variants: Variants,
    #[serde(skip_serializing_if = "Pools::is_empty")]
    pub pools: Pools,
    #[serde(skip_serializing_if = "PresaleCodes::is_empty")]
    pub priority_codes: PresaleCodes,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_claim: Option<ClaimValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_opens_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<Line>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halt: Option<Arc<Halt>>,
}

/// An absent field stays as it is, and `null` clears one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuleChange {
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub paused: Option<Option<bool>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub opens_at: Option<Option<Timestamp>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub closes_at: Option<Option<Timestamp>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub limit_per_user: Option<Option<UserLimit>>,
    /// For later orders.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub hold_seconds: Option<Option<HoldSeconds>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub amendable: Option<Option<bool>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 500))]
    pub variants: Option<Vec<VariantChange>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100))]
    pub pools: Option<Vec<NewPool>>,
    /// Replaces all of them.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub priority_codes: Option<Option<PresaleCodes>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub priority_claim: Option<Option<ClaimValue>>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub priority_opens_at: Option<Option<Timestamp>>,
    /// Only for a product that was created with a line.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub line: Option<Option<LineChange>>,
}

pub fn is_false(flag: &bool) -> bool {
    !flag
}

/// Tells a field that is `null` from one that is absent.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Scheduled,
    Open,
    Paused,
    SoldOut,
    Closed,
    Halted,
}

impl Rules {
    /// Why no units may be taken, whatever the stock.
    pub fn refusal(&self, now: Timestamp, has_priority: bool) -> Option<Refusal> {
        let opens_at = self.priority_opens_at.filter(|_| has_priority).or(self.opens_at);
        let not_open = opens_at.filter(|opens| now < *opens).map(Refusal::NotOpen);
        self.closure(now).or(not_open).or(self.stop())
    }

    /// The same for a purchase, by its variants too. A line takes entries in a window of its own.
    pub fn purchase_refusal(&self, purchase: &Purchase, now: Timestamp) -> Option<Refusal> {
        let Purchase { units, pass, is_for_staff, .. } = purchase;
        let Some(Line { settings, .. }) = &self.line else {
            return self.check_taking(units, *is_for_staff, pass.as_deref(), now).err();
        };
        let unwelcome = self.check_visible(units, *is_for_staff).and(self.gives_priority(pass.as_deref())).err();
        let ended = settings.entries_until.filter(|until| now >= *until).map(Refusal::LineEnded);
        let not_open = settings.entries_from.filter(|from| now < *from).map(Refusal::LineNotOpen);
        let of_variant = units.variants().find_map(|index| self.variants.at(index)?.entry_refusal(index, now));
        unwelcome.or(self.closure(now)).or(ended).or(not_open).or(self.stop()).or(of_variant)
    }

    /// Whether a buyer may take these items now, whatever the stock.
    pub fn check_taking(
        &self,
        items: &Units,
        is_for_staff: bool,
        pass: Option<&Pass>,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        self.check_visible(items, is_for_staff)?;
        let of_product = self.refusal(now, self.gives_priority(pass)?);
        of_product.or_else(|| items.variants().find_map(|index| self.variant_refusal(index, now))).map_or(Ok(()), Err)
    }

    /// It comes before every other refusal, so that a hidden variant looks like one that does not exist.
    pub fn check_visible(&self, items: &Units, is_for_staff: bool) -> Result<(), Refusal> {
        let hidden = items.variants().find(|variant| !is_for_staff && self.variants.is_staff_only(*variant));
        hidden.map_or(Ok(()), |variant| Err(Refusal::VariantHidden(variant)))
    }

    pub fn variant_refusal(&self, index: VariantIndex, now: Timestamp) -> Option<Refusal> {
        self.variants.at(index)?.refusal(index, now).filter(|_| !planted!("variant-sells-against-its-rules"))
    }

    /// Every variant's counters, and then every pool's.
    pub fn stock_indexes(&self) -> impl Iterator<Item = StockIndex> {
        self.variants.indexes().chain(self.pools.iter().map(|(index, _)| index))
    }

    /// The product's counts are the sums of its pools, and of the variants that use none.
    pub fn is_in_the_sums(&self, index: StockIndex) -> bool {
        self.variants.at(index).is_none_or(|variant| variant.uses.is_empty())
    }

    pub fn summed(&self, counters: &CountersByVariant) -> Counters {
        Counters::sum(counters.iter().filter(|(index, _)| self.is_in_the_sums(**index)).map(|(_, own)| own))
    }

    fn closure(&self, now: Timestamp) -> Option<Refusal> {
        self.closes_at
            .filter(|closes| now >= *closes || self.line.as_ref().is_some_and(Line::has_ended))
            .map(Refusal::Closed)
    }

    fn stop(&self) -> Option<Refusal> {
        self.paused.then_some(Refusal::Paused).or(self.deleting.then_some(Refusal::Deleting))
    }

    /// The moments at which a refusal begins or ends.
    pub fn turning_points(&self) -> impl Iterator<Item = Timestamp> {
        let of_line = self.line.iter().flat_map(|line| [line.settings.entries_from, line.settings.entries_until]);
        let own = [self.opens_at, self.priority_opens_at, self.closes_at].into_iter().chain(of_line).flatten();
        own.chain(self.variants.turning_points())
    }

    /// The version ends the draw whatever the clock says, so no segment takes an entry into it once the seed shows.
    pub fn takes_into_draw(&self, now: Timestamp) -> bool {
        self.line.as_ref().is_some_and(Line::awaits_its_draw) && Some(now) < self.opens_at
    }

    pub fn lets_a_round_begin(&self, now: Timestamp) -> bool {
        self.refusal(now, false).is_none() && self.line.as_ref().is_some_and(|line| !line.awaits_its_draw())
    }

    pub fn may_have_holds(&self) -> bool {
        self.hold_seconds.is_some() || self.has_had_holds
    }

    pub fn may_have_spares(&self) -> bool {
        self.line.as_ref().is_some_and(|line| !line.has_no_spares && !line.closed)
    }

    pub fn has_closed_its_line(&self) -> bool {
        self.line.as_ref().is_some_and(|line| line.closed)
    }

    /// When the line has closed for this variant's entries, if it has.
    pub fn missed_since(&self, variant: VariantIndex) -> Option<Timestamp> {
        let own_close = self.variants.at(variant).filter(|own| own.closed).and_then(|own| own.closes_at);
        own_close.or(self.has_closed_its_line().then(|| self.closes_at.unwrap_or_default()))
    }

    /// An entry has missed the sale as soon as its segment has the rules that close the line, or its variant. Storing
    /// that for a million entries takes a while, and gives exactly this.
    pub fn as_it_stands(&self, order: Order) -> Order {
        let variant = order.units.variants().next().filter(|_| order.status == Status::Waiting);
        let Some(close) = variant.and_then(|variant| self.missed_since(variant)) else { return order };
        let updated_at = close.max(order.updated_at);
        Order { status: Status::Missed, version: order.version + 1, updated_at, ..order }
    }

    /// The rules with the draw or the next step of a close, if one of them is due.
    pub fn advanced(&self, now: Timestamp) -> Option<Self> {
        let (line, has_come) = (self.line.as_ref()?, |time: Option<Timestamp>| time.is_some_and(|time| time <= now));
        let (drawn, closing) = (line.drawn || has_come(self.opens_at), !line.has_ended() && has_come(self.closes_at));
        let new = Line { drawn, closing, closed: line.has_ended(), ..line.clone() };
        match self.variants.advanced(now, !line.has_ended()) {
            Some(variants) => Some(Self { line: Some(new), variants, ..self.clone() }),
            None => (new != *line).then(|| Self { line: Some(new), ..self.clone() }),
        }
    }

    /// A line's draw and its close cannot be taken back.
    pub fn check_not_too_late(&self, change: &RuleChange, now: Timestamp) -> Result<(), Refusal> {
        let advanced = self.advanced(now);
        let Self { line, variants, .. } = advanced.as_ref().unwrap_or(self);
        let reopens = |change: &VariantChange| {
            let is_moved = |own: &Variant| own.has_ended() && change.closes_at.is_some_and(|new| new != own.closes_at);
            variants.index_of(&change.id).and_then(|index| variants.at(index)).is_some_and(is_moved)
        };
        match line {
            _ if change.variants.iter().flatten().any(reopens) => Err(Refusal::LineClosed),
            Some(Line { drawn: true, .. })
                if change.opens_at.flatten().is_some_and(|new| Some(new) != self.opens_at) =>
            {
                Err(Refusal::LineDrawn)
            }
            Some(line) if line.has_ended() && change.closes_at.is_some_and(|new| new != self.closes_at) => {
                Err(Refusal::LineClosed)
            }
            _ => Ok(()),
        }
    }

    pub fn state(&self, now: Timestamp, available: u64) -> State {
        match self.refusal(now, false) {
            _ if self.halt.is_some() => State::Halted,
            Some(Refusal::Closed(_)) => State::Closed,
            Some(Refusal::NotOpen(_)) => State::Scheduled,
            Some(_) => State::Paused,
            None if available == 0 => State::SoldOut,
            None => State::Open,
        }
    }

    pub fn changed(&self, change: &RuleChange, segments: usize) -> Result<Self, Invalid> {
        if change.variants.is_some() && self.variants.are_absent() {
            return Err(Invalid::new("variants: the product was created without any; a new sale needs a new id"));
        }
        let pools = self.pools.with(change.pools.iter().flatten().map(|pool| &pool.id))?;
        let variants = change.variants.as_ref().map(|changes| self.variants.changed(changes, &pools)).transpose()?;
        let mut new = Self {
            paused: change.paused.map_or(self.paused, Option::unwrap_or_default),
            opens_at: change.opens_at.unwrap_or(self.opens_at),
            closes_at: change.closes_at.unwrap_or(self.closes_at),
            limit_per_user: change.limit_per_user.unwrap_or(self.limit_per_user),
            hold_seconds: change.hold_seconds.unwrap_or(self.hold_seconds),
            amendable: change.amendable.map_or(self.amendable, Option::unwrap_or_default),
            variants: variants.unwrap_or_else(|| self.variants.clone()),
            pools,
            priority_codes: change
                .priority_codes
                .clone()
                .map_or(self.priority_codes.clone(), Option::unwrap_or_default),
            priority_claim: change.priority_claim.clone().unwrap_or(self.priority_claim.clone()),
            priority_opens_at: change.priority_opens_at.unwrap_or(self.priority_opens_at),
            line: match (&self.line, change.line) {
                (line, None) | (line @ None, Some(None)) => line.clone(),
                (Some(line), Some(Some(change))) => {
                    Some(Line { settings: line.settings.changed(&change), ..line.clone() })
                }
                _ => return Err(Invalid::new("line: it cannot be added or removed; a new sale needs a new id")),
            },
            halt: self.halt.clone(),
            ..*self
        };
        new.has_had_holds |= self.hold_seconds.is_some() && new.hold_seconds.is_none();
        if self.line.is_some() && new.opens_at.is_some() != self.opens_at.is_some() {
            return Err(Invalid::new("opens_at: with a line it can be moved, but not added or removed"));
        }
        // A window that an earlier release let through must not keep a sale from being paused.
        if change.opens_at.or(change.closes_at).or(change.line.flatten().and_then(|line| line.entries_from)).is_some() {
            new.check_window()?;
        }
        new.check_goods(segments).and(new.check_line_and_priority()).map(|()| new)
    }

    pub fn check_goods(&self, segments: usize) -> Result<(), Invalid> {
        match self.stock_indexes().count() {
            _ if self.variants.are_absent() && !self.pools.is_empty() => {
                Err(Invalid::new("pools: only a product with variants can have them"))
            }
            count if count * segments > MOST_SHARES => {
                let what = if self.pools.is_empty() { "" } else { ", with the pools," };
                Err(Invalid(format!("variants: {count}{what} times {segments} segments is more than {MOST_SHARES}")))
            }
            _ => Ok(()),
        }
    }

    pub fn check_window(&self) -> Result<(), Invalid> {
        let entries_from = self.line.as_ref().and_then(|line| line.settings.entries_from);
        check_order(("opens_at", self.opens_at), ("closes_at", self.closes_at))?;
        let last_variant = self.variants.iter().filter_map(|variant| variant.opens_at).max();
        check_order(("a variant's opens_at", last_variant), ("closes_at", self.closes_at))?;
        check_order(("entries_from", entries_from), ("closes_at", self.closes_at))
    }

    pub fn check_line_and_priority(&self) -> Result<(), Invalid> {
        match (&self.line, self.priority_opens_at) {
            (Some(_), Some(_)) => {
                Err(Invalid::new("priority_opens_at: in a line, priority puts an entry first instead"))
            }
            (Some(_), None) if self.limit_per_user.is_none() => {
                Err(Invalid::new("limit_per_user: a line needs one, or the first entry could take everything"))
            }
            (Some(Line { settings, .. }), None) => {
                check_order(("entries_from", settings.entries_from), ("entries_until", settings.entries_until))
            }
            (None, Some(_)) if self.opens_at.is_none() => Err(Invalid::new("priority_opens_at: it needs an opens_at")),
            (None, early) => check_order(("priority_opens_at", early), ("opens_at", self.opens_at)),
        }
    }
}

/// Each time comes with the name of its field.
pub fn check_order(first: (&str, Option<Timestamp>), second: (&str, Option<Timestamp>)) -> Result<(), Invalid> {
    match first.1.zip(second.1).filter(|(first, second)| second <= first) {
        Some((time, _)) => Err(Invalid(format!("{}: must be after {}, which is {time}", second.0, first.0))),
        None => Ok(()),
    }
}
