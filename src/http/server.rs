//! Accepting connections. `axum::serve` has no timeouts, a short backlog and no end to its
//! shutdown, so this drives hyper itself.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::TryFutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use super::buffers::Buffers;
use super::input::MAX_BODY;
use super::trail::Trail;
use super::unread::DrainOnDrop;
use super::{Access, App, Audience, router};
use crate::sale::Sales;

/// A sale opens with everyone connecting at once. The kernel may lower this to `somaxconn`.
const BACKLOG: u32 = 8_192;
/// Further connections wait in the backlog.
const MAX_CONNECTIONS: usize = 16_384;
/// For a client that has stopped reading its answer.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEAD: usize = 32 * 1024;
/// How long requests in flight get once the service is stopping.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(7);
/// And then how long work that nobody waits for gets to release its locks.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);
/// After a failed accept, which mostly means that file descriptors ran out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Patience {
    /// For a request's whole head, counted from the last answer.
    pub idle: Duration,
    /// How long to go on accepting once `/readyz` fails, for a load balancer to notice.
    pub notice: Duration,
}

pub struct Listeners {
    pub public: TcpListener,
    /// If there is one, only it serves admins.
    pub admin: Option<TcpListener>,
}

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    // A soft limit of 1,024 files is still the usual one.
    if let Err(error) = rlimit::increase_nofile_limit(2 * MAX_CONNECTIONS as u64) {
        tracing::warn!("the limit on open files stays as it is: {error}");
    }
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `shutdown` completes, then answers what it has accepted.
pub async fn serve(
    listeners: Listeners,
    sales: Arc<Sales>,
    access: Access,
    patience: Patience,
    shutdown: impl Future<Output = ()>,
) {
    let (access, Listeners { public, admin }) = (Arc::new(access), listeners);
    let app = |audience| Arc::new(App::new(Arc::clone(&sales), Arc::clone(&access), audience));
    let apps = [app(if admin.is_some() { Audience::Buyers } else { Audience::Everyone }), app(Audience::Admins)];
    let [for_public, for_admins] = apps.clone().map(|app| {
        let routes = TowerToHyperService::new(router(Arc::clone(&app)));
        service_fn(move |request| {
            let trail = Trail::begin(&app, &request);
            routes.call(request.map(DrainOnDrop::new)).map_ok(|response| trail.end(response))
        })
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience.idle).max_buf_size(MAX_HEAD);

    // Each address has room of its own, so that a crowd cannot keep an admin out.
    let [public_room, admin_room] = [(); 2].map(|()| (Arc::new(Semaphore::new(MAX_CONNECTIONS)), Buffers::new()));
    let connections = GracefulShutdown::new();
    let mut shutdown = pin!(async {
        shutdown.await;
        apps.iter().for_each(|app| app.stopping.store(true, Ordering::Relaxed));
        sleep(patience.notice).await;
    });
    loop {
        let ((stream, place), buffers, service) = tokio::select! {
            accepted = accept(Some(&public), &public_room.0) => (accepted, &public_room.1, &for_public),
            accepted = accept(admin.as_ref(), &admin_room.0) => (accepted, &admin_room.1, &for_admins),
            () = &mut shutdown => break,
        };
        let mut stream = TimeoutWriter::new(buffers.meter(stream, MAX_HEAD + MAX_BODY));
        stream.set_timeout(Some(WRITE_TIMEOUT));
        let connection = connections.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service.clone()));
        tokio::spawn(async move {
            let _client_left = connection.await;
            drop(place);
        });
    }
    drop((public, admin));
    if timeout(DRAIN_TIMEOUT, connections.shutdown()).await.is_err() {
        tracing::warn!("some requests were still running after {DRAIN_TIMEOUT:?}");
    }
    if timeout(RELEASE_TIMEOUT, sales.close()).await.is_err() {
        tracing::warn!("some locks are left to their leases");
    }
}

async fn accept(listener: Option<&TcpListener>, room: &Arc<Semaphore>) -> (TcpStream, OwnedSemaphorePermit) {
    let Some(listener) = listener else { return pending().await };
    let place = Arc::clone(room).acquire_owned().await.expect("the semaphore is never closed");
    loop {
        match listener.accept().await.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
            Ok(stream) => return (stream, place),
            Err(error) => {
                tracing::warn!("a connection could not be accepted: {error}");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}
