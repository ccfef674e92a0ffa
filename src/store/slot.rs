use std::sync::LazyLock;

/// One of a Redis Cluster's hash slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub u16);

/// For each slot, the smallest number whose decimal text hashes to it.
static TAGS: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut tags = vec![None; Slot::COUNT];
    let mut untagged = Slot::COUNT;
    let mut candidate = 0_u32;
    while untagged > 0 {
        let tag = &mut tags[usize::from(Slot::of(&candidate.to_string()).0)];
        untagged -= usize::from(tag.is_none());
        tag.get_or_insert(candidate);
        candidate += 1;
    }
    tags.into_iter().flatten().collect()
});

impl Slot {
    pub const COUNT: usize = 16_384;

    /// The slot of a key: that of its `{tag}` if it has one.
    pub fn of(key: &str) -> Self {
        let (key, place) = (key.as_bytes(), |text: &[u8], wanted| text.iter().position(|byte| *byte == wanted));
        let tag = place(key, b'{').map(|open| &key[open + 1..]).and_then(|rest| Some(&rest[..place(rest, b'}')?]));
        let hashed = tag.filter(|tag| !tag.is_empty()).unwrap_or(key);
        Self(crc16::State::<crc16::XMODEM>::calculate(hashed) % Self::COUNT as u16)
    }

    /// A hash tag that puts a key in this slot.
    pub fn tag(self) -> u32 {
        TAGS[usize::from(self.0)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_the_ones_that_redis_computes() {
        assert_eq!(Slot::of("123456789"), Slot(0x31C3));
        assert_eq!(Slot::of("a{123456789}b{c}"), Slot(0x31C3));
        assert_ne!(Slot::of("a{}{123456789}"), Slot(0x31C3));
    }

    #[test]
    fn every_slot_has_a_tag() {
        for slot in (0..Slot::COUNT as u16).map(Slot) {
            assert_eq!(Slot::of(&format!("key:{{{}}}", slot.tag())), slot);
        }
    }
}
