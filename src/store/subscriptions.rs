//! Pub/sub on one connection for each server, opened when a first listener needs it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{Client, ConnectionInfo, ProtocolVersion, PushInfo, PushKind, RedisResult, Value};

use super::channel::{Channel, Listener};
use super::pool::connection_config;

/// A quiet channel stays subscribed for its next listener. Past this many the connection starts
/// afresh, and those still listening subscribe again.
const MAX_CHANNELS: usize = 4096;

type Channels = Arc<Mutex<HashMap<Vec<u8>, Channel>>>;

pub struct Subscriptions {
    client: Client,
    connection: tokio::sync::Mutex<Option<MultiplexedConnection>>,
    /// Each connection has its own, so that the end of an old one clears nothing of the new.
    channels: Mutex<Channels>,
}

impl Subscriptions {
    pub fn new(server: &ConnectionInfo) -> Arc<Self> {
        let resp3 = server.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        let client = Client::open(server.clone().set_redis_settings(resp3));
        let (connection, channels) = Default::default();
        Arc::new(Self { client: client.expect("parsed connection info always opens"), connection, channels })
    }

    pub fn get(&self, channel: &str) -> Option<Listener> {
        self.channels.lock().lock().get(channel.as_bytes()).map(Channel::listener)
    }

    pub async fn subscribe(self: &Arc<Self>, channel: &str, sharded: bool) -> RedisResult<()> {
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
        self.channels.lock().lock().insert(channel.into(), Channel::default());
        Ok(())
    }

    async fn unsubscribe(self: Arc<Self>, channel: Vec<u8>) {
        let mut open = self.connection.lock().await;
        self.channels.lock().lock().remove(&channel);
        if let Some(connection) = &mut *open {
            let _messages_are_ignored_anyway = connection.unsubscribe(channel).await;
        }
    }

    async fn connect(self: &Arc<Self>) -> RedisResult<(MultiplexedConnection, Channels)> {
        let channels = Channels::default();
        let (subscriptions, listeners) = (Arc::downgrade(self), Arc::clone(&channels));
        let config = connection_config().set_push_sender(move |push: PushInfo| {
            deliver(&subscriptions, &listeners, &push);
            Ok::<(), ()>(())
        });
        Ok((self.client.get_multiplexed_async_connection_with_config(&config).await?, channels))
    }
}

fn deliver(subscriptions: &Weak<Subscriptions>, channels: &Channels, push: &PushInfo) {
    let mut channels = channels.lock();
    match (&push.kind, push.data.first()) {
        (PushKind::Message | PushKind::SMessage, Some(Value::BulkString(channel))) => {
            let is_unwanted = channels.get(channel).is_some_and(Channel::count_a_message);
            // A sharded channel stays. The `redis` crate drops the reply to SUNSUBSCRIBE, and then
            // gives each later reply to the wrong request (redis-rs issue 2533).
            if is_unwanted
                && push.kind == PushKind::Message
                && let Some(subscriptions) = subscriptions.upgrade()
            {
                super::spawn(subscriptions.unsubscribe(channel.clone()));
            }
        }
        // Redis ends a sharded subscription when its slot moves.
        (PushKind::SUnsubscribe, Some(Value::BulkString(channel))) => drop(channels.remove(channel)),
        (PushKind::Disconnection, _) => channels.clear(),
        _ => {}
    }
}
