//! Secrets from files, as Docker and Kubernetes mount them: `SECKILL_REDIS_FILE` names the file with `--redis`.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use super::UsageError;
use crate::text_file;

/// This process's arguments, and a flag for each secret that comes from a file. `ps` does not show those.
pub fn arguments(command: &clap::Command) -> Result<Vec<OsString>, UsageError> {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    let chosen = arguments.get(1).and_then(|name| command.find_subcommand(name));
    for flag in chosen.into_iter().flat_map(clap::Command::get_arguments).filter(|flag| flag.is_hide_env_values_set()) {
        let Some((variable, name)) = flag.get_env().zip(flag.get_long()) else { continue };
        let variable = format!("{}_FILE", variable.display());
        if let Some(path) = env::var_os(&variable) {
            let unreadable = |error| UsageError(format!("the file of {variable}: {error}"));
            let secret = text_file::read(Path::new(&path)).map_err(unreadable)?;
            arguments.insert(2, format!("--{name}={}", secret.trim_end_matches(['\r', '\n'])).into());
        }
    }
    Ok(arguments)
}
