use std::collections::BTreeMap;

use anyhow::Result;

use crate::store::Store;

/// CPU seconds by primary, as each reports them in `INFO`.
#[derive(Default)]
pub struct CpuTimes(BTreeMap<String, f64>);

impl CpuTimes {
    /// Leaves out a server that does not report them, as some managed ones do not.
    pub async fn read(store: &Store) -> Result<Self> {
        let mut times = BTreeMap::new();
        for primary in store.topology().primaries() {
            let info = primary.info(&["cpu"]).await?;
            let seconds = |field| info.get(field)?.parse::<f64>().ok();
            if let (Some(user), Some(system)) = (seconds("used_cpu_user"), seconds("used_cpu_sys")) {
                times.insert(primary.address().to_owned(), user + system);
            }
        }
        Ok(Self(times))
    }

    pub fn add_spent(&mut self, before: &Self, after: &Self) {
        for (primary, seconds) in &after.0 {
            *self.0.entry(primary.clone()).or_default() += seconds - before.0.get(primary).unwrap_or(seconds);
        }
    }

    pub fn busiest(&self) -> Option<f64> {
        self.0.values().copied().reduce(f64::max)
    }
}
