//! What the connections of one address share: places, and memory for large requests. When either runs out,
//! idle connections give way.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

pub const MAX_CONNECTIONS: usize = 16_384;
/// Open files that clients cannot have, so that a crowd cannot keep the instance from Redis.
pub const FILES_FOR_REDIS: usize = 4_096;
/// For what requests have beyond each connection's own bytes.
const SHARED_BYTES: usize = 32 * 1024 * 1024;
/// Idle connections give up their shares before the last of the bytes go, so that no request is refused meanwhile.
const FEW_BYTES: usize = SHARED_BYTES / 8;
/// The connection that was asked to give way may have got a request just then.
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(10);

pub struct Room {
    places: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    /// Idle connections wait on this, and the one that has waited longest is woken first.
    place_needed: Notify,
    /// Those that have a share of the bytes wait on this too.
    bytes_needed: Notify,
}

impl Room {
    /// For one of this many addresses, which split the open files that the process may have.
    pub fn new(addresses: usize) -> Arc<Self> {
        let files = rlimit::Resource::NOFILE.get_soft().map_or(usize::MAX, |files| files as usize);
        let places = MAX_CONNECTIONS.min((files - FILES_FOR_REDIS.min(files / 2)) / addresses);
        if places < MAX_CONNECTIONS {
            tracing::info!("with a limit of {files} open files, an address takes {places} connections at a time");
        }
        let (place_needed, bytes_needed) = Default::default();
        let [places, bytes] = [places, SHARED_BYTES].map(|permits| Semaphore::new(permits).into());
        Arc::new(Self { places, bytes, place_needed, bytes_needed })
    }

    /// If there is none, this closes the connection that has been idle longest, or waits for any to close.
    pub async fn place(&self) -> OwnedSemaphorePermit {
        loop {
            if self.places.available_permits() == 0 {
                self.close_an_idle_connection();
            }
            if let Ok(place) = timeout(ASK_AGAIN_AFTER, Arc::clone(&self.places).acquire_owned()).await {
                return place.expect("the semaphore is never closed");
            }
        }
    }

    pub fn close_an_idle_connection(&self) {
        self.place_needed.notify_one();
    }

    pub fn share_of_bytes(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let share = Arc::clone(&self.bytes).try_acquire_many_owned(bytes as u32).ok();
        if self.is_short_of_bytes() {
            self.bytes_needed.notify_waiters();
        }
        share
    }

    fn is_short_of_bytes(&self) -> bool {
        self.bytes.available_permits() < FEW_BYTES
    }

    /// Ends when the idle connection that awaits it is to give way.
    pub async fn until_needed(self: Arc<Self>, has_share: bool) {
        let share_needed = async {
            let needed = self.bytes_needed.notified();
            match (has_share, self.is_short_of_bytes()) {
                (true, true) => {}
                (true, false) => needed.await,
                (false, _) => pending().await,
            }
        };
        tokio::select! {
            () = self.place_needed.notified() => {}
            () = share_needed => {}
        }
    }
}
