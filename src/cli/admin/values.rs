//! Numbers and durations as people type them. What could mean two things is refused.

use crate::ledger::{HoldSeconds, PoolId, Stock, Timestamp, UserLimit, VariantId};
pub use crate::numeral::whole;
use crate::numeral::{grouped, integer};

pub fn stock(text: &str) -> Result<Stock, String> {
    whole(text)
}

pub fn limit(text: &str) -> Result<UserLimit, String> {
    whole(text)
}

pub fn time(text: &str) -> Result<Timestamp, String> {
    text.parse().map_err(|cause| format!("it {cause}"))
}

pub fn variant_id(text: &str) -> Result<VariantId, String> {
    text.trim().parse().map_err(|cause| format!("the id {cause}"))
}

pub fn pool_id(text: &str) -> Result<PoolId, String> {
    text.trim().parse().map_err(|cause| format!("the id {cause}"))
}

/// A variant and a value, such as `42=10`.
pub fn named<T>(text: &str, value: impl Fn(&str) -> Result<T, String>) -> Result<(VariantId, T), String> {
    let (id, text) = text.rsplit_once('=').ok_or("write a variant and a number, as 42=10")?;
    Ok((variant_id(id)?, value(text)?))
}

/// A setting that the word `none` clears.
#[derive(Clone)]
pub struct Clearable<T>(pub Option<T>);

pub fn clearable<T>(value: fn(&str) -> Result<T, String>) -> impl Fn(&str) -> Result<Clearable<T>, String> + Clone {
    move |text| (!text.trim().eq_ignore_ascii_case("none")).then(|| value(text)).transpose().map(Clearable)
}

/// Units to add, or to withdraw if negative.
pub fn units(text: &str) -> Result<i64, String> {
    let (units, most) = (integer(text)?, Stock::MAX.get());
    if (1..=most).contains(&units.unsigned_abs()) {
        Ok(units)
    } else {
        Err(format!("it must be from -{0} to {0}, and not 0", grouped(most)))
    }
}

pub fn hold(text: &str) -> Result<HoldSeconds, String> {
    let duration = humantime::parse_duration(text.trim()).map_err(|_| "write it with a unit, as 90s, 15m or 2h")?;
    let seconds = HoldSeconds::new(duration.as_secs()).filter(|_| duration.subsec_nanos() == 0);
    seconds.ok_or("it must be whole seconds, from 1s to 30d".into())
}
