use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_postgres::AsyncMessage;

use super::pool::ANSWER_TIMEOUT;
use crate::postgres::{Target, within};

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
/// How soon a connection that died in silence is noticed. Until then the waiters only poll.
const CHECK_INTERVAL: Duration = Duration::from_secs(15);

type Bells = Mutex<HashMap<Arc<str>, Weak<Notify>>>;

/// Hears of releases, and for each wakes one of this client's waiters, since only one can win.
pub struct Releases {
    bells: Arc<Bells>,
    _listening: JoinSet<()>,
}

impl Releases {
    pub fn listen(target: Arc<Target>) -> Self {
        let (bells, mut listening) = (Arc::<Bells>::default(), JoinSet::new());
        let shared = Arc::clone(&bells);
        listening.spawn(async move {
            loop {
                if let Err(error) = ring_bells(&target, &shared).await {
                    tracing::debug!("not listening for released locks: {error:#}");
                }
                sleep(RECONNECT_PAUSE).await;
            }
        });
        Self { bells, _listening: listening }
    }

    /// A release rings it for as long as it is kept, also while its keeper is not listening.
    pub fn bell_of(&self, name: &Arc<str>) -> Arc<Notify> {
        let mut bells = self.bells.lock();
        if let Some(bell) = bells.get(name).and_then(Weak::upgrade) {
            return bell;
        }
        // Sweeps only when the map is about to grow.
        if bells.len() == bells.capacity() {
            bells.retain(|_, bell| bell.strong_count() > 0);
        }
        let bell = Arc::default();
        bells.insert(Arc::clone(name), Arc::downgrade(&bell));
        bell
    }
}

/// Until the connection ends.
async fn ring_bells(target: &Target, bells: &Bells) -> Result<()> {
    let (client, mut connection) = target.connect().await?;
    let ring = |bell: &Weak<Notify>| bell.upgrade().into_iter().for_each(|bell| bell.notify_one());
    let hearing = async {
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(release) = message? {
                bells.lock().get(release.payload()).into_iter().for_each(ring);
            }
        }
        Ok(())
    };
    let asking = async {
        loop {
            within(ANSWER_TIMEOUT, async { Ok(client.batch_execute("LISTEN seckill_locks").await?) }).await?;
            // Releases before this went unheard.
            bells.lock().values().for_each(ring);
            sleep(CHECK_INTERVAL).await;
        }
    };
    tokio::select! {
        ended = hearing => ended,
        failed = asking => failed,
    }
}
