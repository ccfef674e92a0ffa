use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

/// A request that stands at the gate. It goes on when this is dropped.
pub type Stopped = oneshot::Sender<()>;
type Trigger = Arc<Mutex<Option<(String, mpsc::UnboundedSender<Stopped>)>>>;

/// Stands in front of one Redis and stops an instance's requests, so that a test can act in between.
pub struct Gate {
    pub url: String,
    trigger: Trigger,
    _accepting: JoinSet<()>,
}

impl Gate {
    pub async fn start(redis_port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let (trigger, mut accepting) = (Trigger::default(), JoinSet::new());
        let shared = Arc::clone(&trigger);
        accepting.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, redis_port, Arc::clone(&shared)));
            }
        });
        Self { url, trigger, _accepting: accepting }
    }

    /// Until the receiver is dropped, each pipeline stops at this text. Redis runs its earlier commands.
    pub fn stop_at(&self, text: &str) -> mpsc::UnboundedReceiver<Stopped> {
        let (sender, stops) = mpsc::unbounded_channel();
        *self.trigger.lock() = Some((text.into(), sender));
        stops
    }

    /// Runs `request`, and all of `meanwhile` at the moment that it first sends `text`.
    pub async fn interrupt<T>(&self, request: impl Future<Output = T>, text: &str, meanwhile: impl Future) -> T {
        let (mut stops, mut request) = (self.stop_at(text), Box::pin(request));
        let stopped = tokio::select! {
            stopped = stops.recv() => stopped,
            _ = &mut request => panic!("the request ended without sending `{text}`"),
        };
        drop(stops);
        meanwhile.await;
        drop(stopped);
        request.await
    }
}

async fn relay(mut client: TcpStream, port: u16, trigger: Trigger) -> io::Result<()> {
    let mut redis = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    client.set_nodelay(true).and(redis.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (mut from_redis, mut to_redis)) = (client.split(), redis.split());
    let requests = async {
        let mut request = Vec::with_capacity(65_536);
        while from_client.read_buf(&mut request).await? > 0 {
            let watched = trigger.lock().clone();
            if let Some((text, stops)) = watched
                && let Some(at) = request.windows(text.len()).position(|window| window == text.as_bytes())
            {
                to_redis.write_all(&request[..at]).await?;
                request.drain(..at);
                let (stopped, resumed) = oneshot::channel();
                drop(stops.send(stopped));
                let _dropped = resumed.await;
            }
            to_redis.write_all(&request).await?;
            request.clear();
        }
        Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = tokio::io::copy(&mut from_redis, &mut to_client) => ended.map(drop),
    }
}
