//! Both ends of `guard.lua`. Each call says what this instance has seen of the segment, and each reply how far the
//! segment has come.

use redis::Value;

use super::{Stored, codec};
use crate::ledger::Mark;
use crate::sale::error::SaleError;
use crate::sale::witness::Seen;
use crate::store::{Ack, Call, Script};

const GUARD: &str = include_str!("guard.lua");

/// A body for the lock's scripts, which reads only a whole segment.
pub fn guarded_read(source: &str) -> String {
    format!("{GUARD}return if_whole(function()\n{source}end)")
}

pub fn reading_script(source: &str) -> Script {
    Script::new(format!("#!lua flags=no-writes\n{}", guarded_read(source)))
}

/// A body with the functions of `guard.lua` and `apply.lua`.
pub fn guarded_write(source: &str) -> String {
    [GUARD, include_str!("apply.lua"), source].concat()
}

impl Stored {
    pub fn seen(&self) -> &Seen {
        &self.seen_of_all[usize::from(self.index)]
    }

    /// The first argument of a script that opens with `guard.lua`.
    pub(super) fn with_mark(&self, call: Call) -> Call {
        call.arg(self.seen().get().as_str())
    }

    pub(super) fn reading_call(&self, script: &'static Script) -> Call {
        let call = Call::script(script, &self.keys.all());
        if self.rules.is_halted() { call.arg("*") } else { self.with_mark(call) }
    }

    /// A missing segment must never be read as an empty one.
    pub fn missing(&self) -> SaleError {
        self.raise_alarm();
        SaleError::SegmentMissing {
            product: self.blueprint.id.clone(),
            segment: self.index,
            is_halted: self.rules.is_halted(),
        }
    }

    /// Takes apart the reply of `if_whole`.
    pub(super) fn open(&self, reply: Value, ack: Ack) -> Result<(Mark, Value), SaleError> {
        let Value::Array(parts) = reply else {
            return Err(if reply == Value::Nil { self.missing() } else { self.forgotten() });
        };
        let [mark, read] = <[Value; 2]>::try_from(parts).map_err(|_| codec::damaged("a value"))?;
        let mark = codec::decode_mark(&mark)?;
        // A deposed primary can show commits that never count, so only what has passed the barrier is witnessed.
        let is_durable = ack == Ack::Barrier || planted!("any-read-is-witnessed");
        if is_durable && !self.seen().note(&mark) && !self.rules.is_halted() {
            return Err(self.forgotten());
        }
        Ok((mark, read))
    }

    pub(super) fn forgotten(&self) -> SaleError {
        self.raise_alarm();
        SaleError::Forgotten(self.blueprint.id.clone())
    }

    fn raise_alarm(&self) {
        if !self.rules.is_halted() {
            self.witness.suspect(self.blueprint.creation);
        }
    }
}
