use std::fs::{self, OpenOptions};
use std::path::PathBuf;

use anyhow::{Context, Result};

/// A file for results that take long to get. A bad path shows before the work, not after it.
pub struct OutputFile(PathBuf);

impl OutputFile {
    pub fn reserve(path: PathBuf) -> Result<Self> {
        let opened = OpenOptions::new().create(true).append(true).open(&path);
        opened.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self(path))
    }

    pub fn write(&self, text: &str) -> Result<()> {
        fs::write(&self.0, text).with_context(|| format!("cannot write {}", self.0.display()))?;
        eprintln!("wrote {}", self.0.display());
        Ok(())
    }
}
