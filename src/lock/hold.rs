use std::sync::LazyLock;

use super::{FencedLock, ReleaseScript};
use crate::store::{Ack, Call};

pub static PLAIN_RELEASE: LazyLock<ReleaseScript> = LazyLock::new(ReleaseScript::plain);

/// One owner's stake in a lock, from its first attempt to its release. Dropped unsettled, it
/// gives back whatever it has, be that the lock or a place in line, so every future that carries
/// one is safe to cancel.
#[derive(Debug)]
pub struct Hold {
    pub lock: FencedLock,
    pub owner: String,
    /// Redis is known to have nothing of this hold.
    pub settled: bool,
}

impl Hold {
    pub fn begin(lock: &FencedLock) -> Self {
        Self { lock: lock.clone(), owner: lock.client.begin_hold(), settled: false }
    }

    /// Ends a call to a [`ReleaseScript`] with the frame's own arguments.
    pub fn finish_release_call(&self, call: Call) -> Call {
        call.arg(&self.owner).arg(self.lock.client.store.publish_command()).arg(&self.lock.keys.channel)
    }

    pub fn plain_release_call(&self) -> Call {
        self.finish_release_call(self.lock.framed_call(&PLAIN_RELEASE.0, &[]))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // Without a runtime, or if this release fails, the lease ends the hold.
        if !self.settled
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (client, call) = (self.lock.client.clone(), self.plain_release_call());
            runtime.spawn(async move {
                let _left_to_the_lease = client.store.run::<()>(call, Ack::Primary).await;
                client.end_hold();
            });
        } else {
            self.lock.client.end_hold();
        }
    }
}
