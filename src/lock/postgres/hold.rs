use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio_postgres::types::Type;
use uuid::Uuid;

use super::PostgresLock;
use crate::lock::Error;
use crate::lock::guard::Held;

/// One holder's claim on a lock, from its first attempt on. Dropping it releases whatever it may have got.
pub struct Hold {
    pub claim: Arc<Claim>,
    may_be_granted: bool,
    runtime: Handle,
}

pub struct Claim {
    lock: PostgresLock,
    owner: String,
}

impl Hold {
    pub fn begin(lock: &PostgresLock) -> Self {
        let claim = Claim { lock: lock.clone(), owner: Uuid::new_v4().to_string() };
        Self { claim: Arc::new(claim), may_be_granted: false, runtime: Handle::current() }
    }

    /// The token, if the lock is granted. It runs in a task that owns the hold, so that the release
    /// after a cancellation cannot overtake the grant on another connection.
    pub async fn ask(mut self) -> Result<(Self, Result<Option<u64>, Error>), Error> {
        let asking = tokio::spawn(async move {
            let answer = self.claim.run(include_str!("acquire.sql")).await;
            self.may_be_granted = !matches!(answer, Ok(None));
            (self, answer)
        });
        asking.await.map_err(Error::unavailable)
    }
}

impl Claim {
    /// Whether the hold still stood.
    pub async fn renew(self: Arc<Self>) -> Result<bool, Error> {
        Ok(self.run(include_str!("renew.sql")).await?.is_some())
    }

    async fn release(self: Arc<Self>) -> Result<(), Error> {
        let send = || self.run(include_str!("release.sql"));
        match send().await {
            Ok(token) => token.map(drop).ok_or(Error::Lost),
            // If the first one arrived, the second finds no hold, and that is no loss.
            Err(_) => send().await.map(drop),
        }
    }

    async fn run(&self, sql: &str) -> Result<Option<u64>, Error> {
        let PostgresLock { client, name, lease } = &self.lock;
        let (name, lease) = (&**name, lease.length.as_secs_f64() * 1e3);
        let rows =
            client.pool.query(sql, &[(&name, Type::TEXT), (&self.owner, Type::TEXT), (&lease, Type::FLOAT8)]).await?;
        let token = rows.first().map(|row| row.try_get(0)).transpose().map_err(Error::unavailable)?;
        Ok(token.map(i64::cast_unsigned))
    }
}

impl Held for Hold {
    fn release(mut self: Box<Self>) -> BoxFuture<'static, Result<(), Error>> {
        self.may_be_granted = false;
        let releasing = self.runtime.spawn(Arc::clone(&self.claim).release());
        releasing.map(|ended| ended.map_err(Error::unavailable)?).boxed()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if self.may_be_granted {
            self.runtime.spawn(Arc::clone(&self.claim).release());
        }
    }
}
