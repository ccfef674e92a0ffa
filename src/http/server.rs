//! Accepting connections. `axum::serve` has no timeouts, a short backlog and no end to its
//! shutdown, so this drives hyper itself.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::http::{HeaderValue, Request, Version, header};
use axum::response::Response;
use futures_util::TryFutureExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use super::idle::RequestTimer;
use super::input::MAX_BODY;
use super::room::{FILES_FOR_REDIS, MAX_CONNECTIONS, Room};
use super::socket::{Metered, Usage};
use super::trail::Trail;
use super::unread::DrainOnDrop;
use super::{Access, App, Audience, router};
use crate::sale::Sales;

/// A sale opens with everyone connecting at once. The kernel may lower this to `somaxconn`.
const BACKLOG: u32 = 8_192;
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
    /// For a request to begin, counted from the last answer.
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
    if let Err(error) = rlimit::increase_nofile_limit((2 * MAX_CONNECTIONS + FILES_FOR_REDIS) as u64) {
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
    let (connections, addresses) = (GracefulShutdown::new(), 1 + usize::from(admin.is_some()));
    // Each address has room of its own, so that a crowd cannot keep an admin out.
    let accept = async |listener: Option<&TcpListener>, app: &Arc<App>| match listener {
        Some(listener) => keep_accepting(listener, app, Room::new(addresses), patience, &connections).await,
        None => pending().await,
    };
    let shutdown = async {
        shutdown.await;
        apps.iter().for_each(|app| app.stopping.store(true, Ordering::Relaxed));
        sleep(patience.notice).await;
    };
    tokio::select! {
        () = accept(Some(&public), &apps[0]) => {}
        () = accept(admin.as_ref(), &apps[1]) => {}
        () = shutdown => {}
    }
    drop((public, admin));
    if timeout(DRAIN_TIMEOUT, connections.shutdown()).await.is_err() {
        tracing::warn!("some requests were still running after {DRAIN_TIMEOUT:?}");
    }
    if timeout(RELEASE_TIMEOUT, sales.close()).await.is_err() {
        tracing::warn!("some locks are left to their leases");
    }
}

async fn keep_accepting(
    listener: &TcpListener,
    app: &Arc<App>,
    room: Arc<Room>,
    patience: Patience,
    connections: &GracefulShutdown,
) {
    let routes = TowerToHyperService::new(router(Arc::clone(app)));
    let mut http = http1::Builder::new();
    http.header_read_timeout(patience.idle).max_buf_size(MAX_HEAD).max_header_size(MAX_HEAD);
    loop {
        let stream = accept(listener, &room).await;
        // Meanwhile further connections wait in the backlog.
        let (place, usage) = (room.place().await, Arc::<Usage>::default());
        let stream = Metered::new(stream, Arc::clone(&room), Arc::clone(&usage), MAX_HEAD + MAX_BODY);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(WRITE_TIMEOUT));
        http.timer(RequestTimer { room: Arc::clone(&room), usage: Arc::clone(&usage), idle_timeout: patience.idle });
        let (app, routes) = (Arc::clone(app), routes.clone());
        let service = service_fn(move |mut request: Request<Incoming>| {
            let trail = Trail::begin(&app, &mut request);
            // nginx speaks HTTP/1.0, which has no chunks, unless it is told otherwise.
            let unchunked = (request.version() == Version::HTTP_10).then(|| Arc::clone(&usage));
            routes.call(request.map(DrainOnDrop::new)).map_ok(|response| {
                if let Some(usage) = unchunked.filter(|_| response.size_hint().exact().is_none()) {
                    usage.ends_by_closing.store(true, Ordering::Relaxed);
                }
                trail.end(uncached(response))
            })
        });
        let connection = connections.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
        tokio::spawn(async move {
            let _client_left = connection.await;
            drop(place);
        });
    }
}

async fn accept(listener: &TcpListener, room: &Room) -> TcpStream {
    loop {
        match listener.accept().await.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
            Ok(stream) => return stream,
            Err(error) => {
                tracing::warn!("a connection could not be accepted: {error}");
                room.close_an_idle_connection();
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// Some CDNs keep an answer that has no `Cache-Control`, and would show one buyer's order to the next.
fn uncached(mut response: Response) -> Response {
    response.headers_mut().entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
