use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

type Trigger = Arc<Mutex<Option<&'static str>>>;

/// Stands in front of one Redis or instance, and loses a reply on demand.
pub struct Proxy {
    pub port: u16,
    trigger: Trigger,
    _accepting: JoinSet<()>,
}

impl Proxy {
    pub async fn start(redis_port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (port, trigger, mut accepting) = (listener.local_addr()?.port(), Trigger::default(), JoinSet::new());
        let shared = Arc::clone(&trigger);
        accepting.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, redis_port, Arc::clone(&shared)));
            }
        });
        Ok(Self { port, trigger, _accepting: accepting })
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

async fn relay(mut client: TcpStream, port: u16, trigger: Trigger) -> io::Result<()> {
    let mut redis = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    client.set_nodelay(true).and(redis.set_nodelay(true))?;
    let (mut request, mut reply, mut doomed) = (Vec::with_capacity(65_536), Vec::with_capacity(65_536), false);
    loop {
        tokio::select! {
            read = client.read_buf(&mut request) => {
                if read? == 0 {
                    return Ok(());
                }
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
