use std::io;
use std::net::Ipv4Addr;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// A port that leads to another, like a stretch of network or a virtual address.
pub struct Link {
    pub port: u16,
    /// `None` while it is cut.
    target: watch::Sender<Option<u16>>,
    _accepting: JoinSet<()>,
}

impl Link {
    pub async fn to(target: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (port, (target, watched)) = (listener.local_addr()?.port(), watch::channel(Some(target)));
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, watched.clone()));
            }
        });
        Ok(Self { port, target, _accepting: accepting })
    }

    /// From now on nothing gets through, and neither end is told.
    pub fn cut(&self) {
        self.target.send_replace(None);
    }

    /// Closes every connection, and leads new ones to `target`.
    pub fn lead_to(&self, target: u16) {
        self.target.send_replace(Some(target));
    }
}

async fn carry(mut client: TcpStream, mut target: watch::Receiver<Option<u16>>) -> io::Result<()> {
    let port = *target.borrow_and_update();
    let mut server = None;
    if let Some(port) = port {
        let server = server.insert(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?);
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        tokio::select! {
            biased;
            _ = target.changed() => {}
            ended = tokio::io::copy_bidirectional(&mut client, server) => return ended.map(drop),
        }
    }
    let _dropped = target.wait_for(Option::is_some).await;
    Ok(())
}
