use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::lock::Error;

const FOLDER: &str = "/seckill-locks";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
/// Far below the size of a request at which ZooKeeper hangs up.
const LONGEST_NAME: usize = 1_000;

/// The node under which a lock's holder and waiters stand.
pub fn of(name: &str) -> Result<String, Error> {
    if name.is_empty() || name.len() > LONGEST_NAME {
        return Err(Error::InvalidInput(format!("a lock's name takes 1 to {LONGEST_NAME} bytes")));
    }
    let Some(path) = name.strip_prefix('/') else {
        return Ok(format!("{FOLDER}/{}", utf8_percent_encode(name, ESCAPED)));
    };
    let is_refused = |letter: char| letter.is_control() || matches!(letter, '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..);
    if path.split('/').any(|part| matches!(part, "" | "." | "..") || part.contains(is_refused)) {
        return Err(Error::InvalidInput(format!("{name:?} starts with / but is not a path that ZooKeeper takes")));
    }
    Ok(name.to_owned())
}
