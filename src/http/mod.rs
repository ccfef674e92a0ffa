//! The HTTP API.

mod access;
mod backup;
mod blocked;
mod export;
mod health;
mod idle;
mod input;
mod openapi;
mod orders;
mod pages;
mod problem;
mod products;
mod purchase;
mod query_check;
mod room;
mod route;
mod routes;
mod search;
mod server;
mod sinks;
mod socket;
mod spreadsheet;
mod staff;
mod trail;
mod unread;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::response::Response;
use serde::Serialize;

pub use access::{Access, Admins, Claim, Expected, JwtVerifier, Keys, Origins, UserRate};
pub use blocked::{BlockBody, BlockList, Blocked};
pub use orders::{AmendBody, CancelBody, ConfirmBody};
pub use problem::{Code, Problem};
pub use products::{ProductList, RestockBody};
pub use server::{Listeners, Patience, listen, serve};
pub use sinks::SinkList;
#[cfg(feature = "tools")]
pub use {products::SegmentList, purchase::PurchaseBody};

use crate::sale::Sales;
use route::Route;

/// What the handlers of one address share.
pub struct App {
    sales: Arc<Sales>,
    access: Arc<Access>,
    audience: Audience,
    /// The OpenAPI document, made when it is first asked for.
    spec: LazyLock<serde_json::Value>,
    stopping: AtomicBool,
}

/// Whom an address is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// The service's only address.
    Everyone,
    /// The public address, beside one for admins.
    Buyers,
    /// The address that a shop keeps inside. It has the buyer's routes too.
    Admins,
}

impl Audience {
    fn has_admins(self) -> bool {
        self != Self::Buyers
    }
}

impl App {
    pub fn new(sales: Arc<Sales>, access: Arc<Access>, audience: Audience) -> Self {
        Self {
            sales,
            access,
            audience,
            spec: LazyLock::new(|| openapi::spec(&routes::routes())),
            stopping: AtomicBool::new(false),
        }
    }
}

type Shared = State<Arc<App>>;
type Reply = Result<Response, Problem>;

pub fn router(app: Arc<App>) -> Router {
    let is_kept_away = |route: &Route| route.is_internal && !app.audience.has_admins();
    let for_this_address = |route: Route| if is_kept_away(&route) { route.with_handler(no_route) } else { route };
    let routes: Vec<Route> = routes::routes().into_iter().map(for_this_address).collect();
    // A preflight asks about a path, so CORS is for every route on a path that pages may call.
    let for_pages: Vec<&str> = routes.iter().filter(|route| route.is_for_pages).map(|route| route.path).collect();
    let (with_cors, without): (Vec<_>, Vec<_>) = routes.into_iter().partition(|route| for_pages.contains(&route.path));
    let add = |router: Router<_>, routes: Vec<Route>| {
        let router = routes.into_iter().fold(router, |router, route| router.route(route.path, route.handler));
        router.method_not_allowed_fallback(wrong_method)
    };
    let with_cors = app.access.origins.cors_layer().into_iter().fold(add(Router::new(), with_cors), Router::layer);
    add(pages::routes(app.audience.has_admins()), without).merge(with_cors).fallback(no_route).with_state(app)
}

async fn no_route(uri: Uri) -> Problem {
    Problem::new(Code::NotFound, format!("there is no route {}", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri) -> Problem {
    Problem::new(Code::MethodNotAllowed, format!("{} does not take {method}", uri.path()))
}

fn json(status: StatusCode, body: &impl Serialize) -> Response {
    typed_json(status, "application/json", body)
}

fn to_be_asked_again(seconds: Option<u64>, mut response: Response) -> Response {
    seconds.into_iter().for_each(|seconds| _ = response.headers_mut().insert(header::RETRY_AFTER, seconds.into()));
    response
}

fn typed_json(status: StatusCode, content_type: &'static str, body: &impl Serialize) -> Response {
    let mut line = Vec::with_capacity(384);
    write_json_line(&mut line, body);
    let mut response = Response::new(line.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn write_json_line(output: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *output, value).expect("the API's types are plain data");
    output.push(b'\n');
}
