//! `--variants-file`: opens it, and says in the terminal's terms what reading it found.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::cli::UsageError;
use crate::ledger::VariantSettings;
use crate::variants_file::{self, MOST_BYTES, Options, Remark, Remedy};

/// As many as fit on a screen.
const MOST_ERRORS_SHOWN: usize = 20;

pub fn variants(path: &Path, options: &Options) -> Result<Vec<VariantSettings>, UsageError> {
    let (name, mut bytes) = (path.display(), Vec::new());
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| UsageError(format!("{name}: {error}")))?;
    let reading = variants_file::read(&bytes, options).map_err(|errors| refusal(path, &errors))?;
    reading.notes.iter().for_each(|note| eprintln!("note: {name}: {note}"));
    Ok(reading.variants)
}

fn refusal(path: &Path, errors: &[Remark]) -> UsageError {
    let shown = &errors[..errors.len().min(MOST_ERRORS_SHOWN)];
    let mut lines: Vec<_> = shown.iter().map(|error| format!("{}: {error}", path.display())).collect();
    if errors.len() > shown.len() {
        lines.push(format!("and {} more", errors.len() - shown.len()));
    }
    let remedies = [
        (
            Remedy::Columns,
            "To say which columns to read, add --columns 'id=NAME,stock=NAME[,limit_per_user=NAME][,uses=NAME]'.",
        ),
        (Remedy::AsIs, "If the file is right, --as-is takes every row as a variant."),
    ];
    let is_offered = |remedy| shown.iter().any(|error| error.remedy == Some(remedy));
    lines.extend(remedies.into_iter().filter(|(remedy, _)| is_offered(*remedy)).map(|(_, advice)| advice.into()));
    UsageError(lines.join("\n"))
}
