use super::Error;
use crate::store::Slot;

/// Where a lock lives. The first three are Redisson's; the line of waiters is ours.
#[derive(Debug)]
pub struct Keys {
    /// A hash from the owner to its hold count, which expires with the lease.
    pub lock: String,
    pub token: String,
    pub channel: String,
    /// The waiters, by arrival.
    pub turns: String,
    /// The waiters, by when each is given up for dead.
    pub turn_deadlines: String,
}

impl Keys {
    pub fn new(name: &str) -> Result<Self, Error> {
        let tagged = if name.contains('{') { name.to_owned() } else { format!("{{{name}}}") };
        let keys = Self {
            lock: name.to_owned(),
            token: format!("redisson_lock_token:{tagged}"),
            channel: format!("redisson_lock__channel:{tagged}"),
            turns: format!("{tagged}:turns"),
            turn_deadlines: format!("{tagged}:turn_deadlines"),
        };
        if name.is_empty() || keys.stored().iter().any(|key| Slot::of(key) != Slot::of(name)) {
            let rule = "a lock's name must not be empty, and braces in it must enclose a hash tag";
            return Err(Error::InvalidInput(format!("{rule}: {name:?}")));
        }
        Ok(keys)
    }

    /// In the order that the scripts take them.
    pub fn stored(&self) -> [&str; 4] {
        [&self.lock, &self.token, &self.turns, &self.turn_deadlines]
    }
}
