//! Pub/sub on one connection for each server, opened when a first listener needs it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{Client, ConnectionInfo, ProtocolVersion, PushInfo, PushKind, RedisResult, Value};
use tokio::sync::watch;

use super::pool::connection_config;

/// A channel stays subscribed for its next listener. Past this many the connection starts
/// afresh, and those still listening subscribe again.
const MAX_CHANNELS: usize = 4096;

type Channels = Arc<Mutex<HashMap<Vec<u8>, watch::Sender<()>>>>;

pub struct Subscriptions {
    client: Client,
    live: tokio::sync::Mutex<Option<(MultiplexedConnection, Channels)>>,
}

impl Subscriptions {
    pub fn new(server: &ConnectionInfo) -> Self {
        let resp3 = server.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        let client = Client::open(server.clone().set_redis_settings(resp3));
        Self { client: client.expect("parsed connection info always opens"), live: tokio::sync::Mutex::default() }
    }

    /// The receiver closes when the subscription is lost.
    pub async fn subscribe(&self, channel: &str, sharded: bool) -> RedisResult<watch::Receiver<()>> {
        let mut live = self.live.lock().await;
        if let Some((_, channels)) = live.as_ref()
            && let Some(known) = channels.lock().get(channel.as_bytes())
        {
            return Ok(known.subscribe());
        }
        let (mut connection, channels) = match live.take() {
            Some(open) if open.1.lock().len() < MAX_CHANNELS => open,
            _ => self.connect().await?,
        };
        redis::cmd(if sharded { "SSUBSCRIBE" } else { "SUBSCRIBE" }).arg(channel).exec_async(&mut connection).await?;
        let (sender, receiver) = watch::channel(());
        channels.lock().insert(channel.into(), sender);
        *live = Some((connection, channels));
        Ok(receiver)
    }

    async fn connect(&self) -> RedisResult<(MultiplexedConnection, Channels)> {
        let channels = Channels::default();
        let listeners = Arc::clone(&channels);
        let config = connection_config().set_push_sender(move |push: PushInfo| {
            deliver(&listeners, &push);
            Ok::<(), ()>(())
        });
        Ok((self.client.get_multiplexed_async_connection_with_config(&config).await?, channels))
    }
}

fn deliver(channels: &Channels, push: &PushInfo) {
    let mut channels = channels.lock();
    match (&push.kind, push.data.first()) {
        (PushKind::Message | PushKind::SMessage, Some(Value::BulkString(channel))) => {
            channels.get(channel).inspect(|listeners| listeners.send_replace(()));
        }
        // Redis ends a sharded subscription when its slot moves.
        (PushKind::SUnsubscribe, Some(Value::BulkString(channel))) => drop(channels.remove(channel)),
        (PushKind::Disconnection, _) => channels.clear(),
        _ => {}
    }
}
