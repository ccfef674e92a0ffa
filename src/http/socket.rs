//! A client's socket. It bounds the memory that unfinished requests take, over all connections together.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;

use super::room::Room;
use super::{Problem, write_json_line};
use crate::sale::SaleError;

/// Each connection may always have a request of this many bytes. What is beyond that comes out of the room's.
const OWN_BYTES: usize = 4 * 1024;

/// A connection that is told `busy` and closed, if its request finds no room.
pub struct Metered {
    stream: TcpStream,
    room: Arc<Room>,
    usage: Arc<Usage>,
    /// Read since the last answer.
    unanswered: usize,
    /// hyper buffers no more than this, however much is sent.
    most: usize,
    /// Of the room's bytes. A buffer does not shrink, so its share stays taken until its connection closes.
    share: Option<OwnedSemaphorePermit>,
}

/// What a connection's stream, timer and service tell each other.
#[derive(Default)]
pub struct Usage {
    /// Since the timer last cleared this.
    pub has_read: AtomicBool,
    pub has_share: AtomicBool,
    /// The answer that is about to be written has no length and no chunks, so only the connection's end marks its end.
    pub ends_by_closing: AtomicBool,
}

impl Metered {
    pub fn new(stream: TcpStream, room: Arc<Room>, usage: Arc<Usage>, most: usize) -> Self {
        Self { stream, room, usage, unanswered: 0, most, share: None }
    }

    fn refuse(&self) -> io::Error {
        let mut body = Vec::new();
        write_json_line(&mut body, &Problem::from(SaleError::Busy("too many connections have sent large requests")));
        let head = "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/problem+json\r\nretry-after: 1";
        let head = format!("{head}\r\nx-request-id: {}", super::trail::new_id().to_str().unwrap_or_default());
        let head = format!("{head}\r\ncache-control: no-store\r\nconnection: close");
        let head = format!("{head}\r\ncontent-length: {}\r\n\r\n", body.len());
        let _closed_anyway = self.stream.try_write(&[head.as_bytes(), &body].concat());
        io::ErrorKind::OutOfMemory.into()
    }
}

impl AsyncRead for Metered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.unanswered = self.most.min(self.unanswered + buffer.filled().len() - before);
        self.usage.has_read.store(true, Relaxed);
        let shared = self.share.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if let missing @ 1.. = self.unanswered.saturating_sub(OWN_BYTES + shared) {
            let mut share = self.room.share_of_bytes(missing).ok_or_else(|| self.refuse())?;
            self.share.take().into_iter().for_each(|earlier| share.merge(earlier));
            self.share = Some(share);
            self.usage.has_share.store(true, Relaxed);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.usage.ends_by_closing.load(Relaxed) {
            // Any end but `poll_shutdown`, even the death of the process, now resets the connection. Otherwise an
            // export that was cut off would pass for a whole one.
            self.stream.set_zero_linger()?;
        }
        self.unanswered = 0;
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.usage.ends_by_closing.load(Relaxed) {
            #[expect(
                deprecated,
                reason = "it is deprecated for a linger that blocks, and this one turns lingering off"
            )]
            self.stream.set_linger(None)?;
        }
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
