//! The files in which `psql` keeps passwords and named connections.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// The options of a service, from the first of the files that has it.
pub fn service(name: &str, files: impl Iterator<Item = PathBuf>) -> Result<Vec<(String, String)>> {
    for file in files {
        let text = read(&file)?;
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        if lines.any(|line| line == format!("[{name}]")) {
            let option =
                |line: &str| line.split_once('=').map(|(name, value)| (name.trim().into(), value.trim().into()));
            let options: Option<_> = lines.take_while(|line| !line.starts_with('[')).map(option).collect();
            return options.with_context(|| format!("in {}, write each option as name=value", file.display()));
        }
    }
    bail!("the service `{name}` is in none of PGSERVICEFILE, ~/.pg_service.conf and PGSYSCONFDIR")
}

/// From the first line of the form `host:port:database:user:password` that fits. A `*` fits anything.
pub fn password(file: &Path, wanted: [&str; 4]) -> Result<Option<String>> {
    if !file.exists() {
        return Ok(None);
    }
    #[cfg(unix)]
    if std::os::unix::fs::PermissionsExt::mode(&fs::metadata(file)?.permissions()) & 0o077 != 0 {
        tracing::warn!("{} is not used, since others may read it; run chmod 600 on it", file.display());
        return Ok(None);
    }
    let fits =
        |fields: &Vec<String>| fields.len() > 4 && fields.iter().zip(wanted).all(|(it, own)| it == "*" || it == own);
    Ok(read(file)?.lines().map(fields).find(fits).map(|mut fields| fields.swap_remove(4)))
}

/// A backslash makes the next character plain.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
}
