//! Small files that people save by hand: secrets, tokens and keys.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

const MOST_BYTES: usize = 1024 * 1024;

/// The file's text, without a byte order mark. No error shows the path, which may be a secret given by mistake.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MOST_BYTES, "it is over {MOST_BYTES} bytes");
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not UTF-8; save it as that");
    Ok(text.into_owned())
}
