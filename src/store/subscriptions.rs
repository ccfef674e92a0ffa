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

type Channels = Arc<Mutex<HashMap<Vec<u8>, watch::Sender<u64>>>>;

pub struct Subscriptions {
    client: Client,
    connection: tokio::sync::Mutex<Option<MultiplexedConnection>>,
    /// Each connection has its own, so that the end of an old one clears nothing of the new.
    channels: Mutex<Channels>,
}

impl Subscriptions {
    pub fn new(server: &ConnectionInfo) -> Self {
        let resp3 = server.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        let client = Client::open(server.clone().set_redis_settings(resp3));
        let (connection, channels) = Default::default();
        Self { client: client.expect("parsed connection info always opens"), connection, channels }
    }

    pub fn get(&self, channel: &str) -> Option<watch::Receiver<u64>> {
        self.channels.lock().lock().get(channel.as_bytes()).map(watch::Sender::subscribe)
    }

    pub async fn subscribe(&self, channel: &str, sharded: bool) -> RedisResult<()> {
        let mut open = self.connection.lock().await;
        if self.get(channel).is_some() {
            return Ok(());
        }
        let has_room = self.channels.lock().lock().len() < MAX_CHANNELS;
        let connection = match &mut *open {
            Some(connection) if has_room => connection,
            _ => {
                let (connection, channels) = self.connect().await?;
                std::mem::replace(&mut *self.channels.lock(), channels).lock().clear();
                open.insert(connection)
            }
        };
        let command = if sharded { "SSUBSCRIBE" } else { "SUBSCRIBE" };
        if let Err(error) = redis::cmd(command).arg(channel).exec_async(connection).await {
            *open = None;
            self.channels.lock().lock().clear();
            return Err(error);
        }
        self.channels.lock().lock().insert(channel.into(), watch::Sender::new(0));
        Ok(())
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
            channels.get(channel).inspect(|listeners| listeners.send_modify(|heard| *heard += 1));
        }
        // Redis ends a sharded subscription when its slot moves.
        (PushKind::SUnsubscribe, Some(Value::BulkString(channel))) => drop(channels.remove(channel)),
        (PushKind::Disconnection, _) => channels.clear(),
        _ => {}
    }
}
