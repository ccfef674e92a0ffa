//! Packs a commit's writes into one argument. Sent as arguments of their own, a large batch would
//! pass the 3,999 that some managed proxies allow in a command.

use std::fmt::Display;
use std::io::Write;

use rmp::encode::{write_array_len, write_sint, write_str_len, write_uint};

use super::keys::Key;
use crate::sale::witness::Commit;

/// Lua's `unpack` fails near 8,000 values, and a script that fails does not roll back.
const MOST_ARGUMENTS: u32 = 1_000;
const IN_MEMORY: &str = "a Vec takes every write";

/// The writes of `commit.lua`, or the writes or checks of `guess.lua`.
#[derive(Default)]
pub struct Packer {
    packed: Vec<u8>,
    arguments: Arguments,
}

/// Those of the command that is being built.
#[derive(Default)]
pub struct Arguments {
    packed: Vec<u8>,
    count: u32,
    scratch: Vec<u8>,
}

impl Packer {
    /// With room for about this many bytes, since growing copies all that is there.
    pub fn with_room(bytes: usize) -> Self {
        let arguments = Arguments { packed: Vec::with_capacity(bytes), count: 0, scratch: Vec::with_capacity(128) };
        Self { packed: Vec::with_capacity(bytes), arguments }
    }

    /// Adds as many commands as it takes for all the rows, and none if there are no rows.
    pub fn add<R>(
        &mut self,
        name: &str,
        key: Key,
        rows: impl IntoIterator<Item = R>,
        add_row: impl Fn(&mut Arguments, R),
    ) {
        let mut rows = rows.into_iter().peekable();
        while let Some(row) = rows.next() {
            add_row(&mut self.arguments, row);
            if self.arguments.count >= MOST_ARGUMENTS || rows.peek().is_none() {
                write_array_len(&mut self.packed, 2 + std::mem::take(&mut self.arguments.count)).expect(IN_MEMORY);
                write_bytes(&mut self.packed, name.as_bytes());
                write_uint(&mut self.packed, key as u64).expect(IN_MEMORY);
                self.packed.append(&mut self.arguments.packed);
            }
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.packed
    }
}

impl Arguments {
    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        write_bytes(&mut self.packed, bytes.as_ref());
        self.count += 1;
        self
    }

    pub fn text(&mut self, value: impl Display) -> &mut Self {
        self.put(|bytes| write!(bytes, "{value}").expect(IN_MEMORY))
    }

    /// Whatever `write` appends is one argument.
    pub fn put(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        write(&mut self.scratch);
        write_bytes(&mut self.packed, &self.scratch);
        self.scratch.clear();
        self.count += 1;
        self
    }
}

/// One of the variants of `guess.lua`.
pub fn pack_variant(output: &mut Vec<u8>, suffix: &str, numbers: &[i64]) {
    write_array_len(output, 1 + numbers.len() as u32).expect(IN_MEMORY);
    write_bytes(output, suffix.as_bytes());
    numbers.iter().for_each(|number| _ = write_sint(output, *number).expect(IN_MEMORY));
}

/// A commit of `replay.lua`.
pub fn pack_commit(Commit { after, writes, variants, .. }: &Commit) -> Vec<u8> {
    let mut output = Vec::new();
    [after.as_str().as_bytes(), writes, variants].into_iter().for_each(|part| write_bytes(&mut output, part));
    output
}

/// As a string, since Redis's MessagePack has no type for bytes.
fn write_bytes(output: &mut Vec<u8>, bytes: &[u8]) {
    write_str_len(output, bytes.len() as u32).expect(IN_MEMORY);
    output.extend_from_slice(bytes);
}

#[cfg(test)]
mod tests {
    use super::super::guard::guarded_write;
    use super::*;
    use crate::sandbox::RedisServer;

    #[tokio::test]
    async fn a_commit_of_more_values_than_lua_can_unpack_is_stored_whole() {
        let mut packer = Packer::default();
        packer.add("HSET", Key::Users, 0..10_000, |row, number| _ = row.text(number).bytes([0xff; 40]));
        let script = guarded_write("apply(ARGV[2], false)");

        let redis = RedisServer::start(&[]).await.unwrap();
        let mut connection = redis::Client::open(redis.url()).unwrap().get_connection().unwrap();
        let arguments = (script, 2, "stock", "users", "", packer.into_bytes());
        redis::cmd("EVAL").arg(arguments).exec(&mut connection).unwrap();
        assert_eq!(redis.ask::<u32>(&["HLEN", "users"]).await.unwrap(), 10_000);
    }
}
