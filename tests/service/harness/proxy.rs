use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// Stands in front of a single Redis, and loses a reply on demand.
pub struct Proxy {
    port: u16,
    trigger: Arc<Mutex<Option<&'static str>>>,
}

impl Proxy {
    pub async fn start(redis_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), trigger: Arc::default() };
        let trigger = Arc::clone(&proxy.trigger);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, redis_port, Arc::clone(&trigger)));
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// The next request with this text reaches Redis, and its connection is cut before the reply.
    pub fn lose_reply_to(&self, text: &'static str) {
        *self.trigger.lock() = Some(text);
    }

    pub fn has_lost_it(&self) -> bool {
        self.trigger.lock().is_none()
    }
}

async fn relay(mut client: TcpStream, port: u16, trigger: Arc<Mutex<Option<&'static str>>>) -> std::io::Result<()> {
    let mut redis = TcpStream::connect(("127.0.0.1", port)).await?;
    let (mut request, mut reply, mut doomed) = (Vec::with_capacity(65_536), Vec::with_capacity(65_536), false);
    loop {
        tokio::select! {
            Ok(1..) = client.read_buf(&mut request) => {
                doomed |= trigger.lock().take_if(|text| String::from_utf8_lossy(&request).contains(*text)).is_some();
                redis.write_all(&request).await?;
                request.clear();
            }
            read = redis.read_buf(&mut reply) => {
                if doomed || read? == 0 {
                    return Ok(());
                }
                client.write_all(&reply).await?;
                reply.clear();
            }
        }
    }
}
