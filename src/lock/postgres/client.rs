use std::fmt;
use std::sync::Arc;

use super::PostgresLock;
use super::pool::Pool;
use super::releases::Releases;
use crate::lock::Error;
use crate::lock::lease::Lease;
use crate::postgres::Target;

/// Fits both an index entry and a notification.
const LONGEST_NAME: usize = 1_000;

/// Up to nine connections to PostgreSQL: one that listens for releases, and a pool. Clones share them.
#[derive(Clone)]
pub struct Client {
    pub(super) pool: Pool,
    pub(super) releases: Arc<Releases>,
}

impl Client {
    /// Connects to a `postgres://` URL. Its options mean what they do to `psql`. What it leaves out is taken
    /// as `psql` takes it: from `PGSSLMODE`, `PGPASSWORD` and the other `PG…` variables, from `~/.pgpass`, and
    /// from a service's file. Of several hosts, the one that takes writes is used.
    ///
    /// The first client makes the tables `seckill_locks` and `seckill_lock_format`. From then on a role
    /// needs only to read both, and to insert into and update the first.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for a bad URL or variable, or one that asks for a protection which this client
    /// lacks, such as `sslcrl`. [`Error::Unavailable`] if PostgreSQL refuses or does not
    /// answer in 10 s, or if a later version of this crate has changed the tables.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let target = Target::parse(url, "seckill lock").map_err(|error| Error::InvalidInput(format!("{error:#}")))?;
        let target = Arc::new(target);
        let pool = Pool::open(Arc::clone(&target)).await?;
        Ok(Self { pool, releases: Arc::new(Releases::listen(target)) })
    }

    /// An exclusive lock. This does not contact PostgreSQL.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the name is empty, over 1,000 bytes, or has a NUL.
    pub fn fenced_lock(&self, name: &str) -> Result<PostgresLock, Error> {
        if name.is_empty() || name.len() > LONGEST_NAME || name.contains('\0') {
            return Err(Error::InvalidInput(format!("a lock's name takes 1 to {LONGEST_NAME} bytes, and no NUL")));
        }
        Ok(PostgresLock { client: self.clone(), name: name.into(), lease: Lease::DEFAULT })
    }
}

/// Leaves out the URL, which may hold a password.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
