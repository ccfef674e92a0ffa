//! The real service and the real locks, on a machine that the simulator supplies.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use futures_util::future::BoxFuture;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use rand::SeedableRng;
use reqwest::Url;
use tokio::task::JoinHandle;

pub use crate::threads::{Host, Stream, Threads};

use crate::http::{self, Access, Admins, Audience};
use crate::sale::sinks::Message;
use crate::sale::{Options, Sales};
use crate::sink::Progress;
use crate::sink::webhook::{self, EventType, Failure, Receiver, Webhook};
use crate::store::{Policy, Servers, SettingNames, Store};
use crate::{lock, planted, random};

const ADMIN_TOKEN: &str = "simulated";
const POLICY: Policy = Policy::new(&SettingNames { min_replicas: "min replicas", sentinel_master: "a master's name" });

/// Fixes all that the product draws at random on this thread.
pub fn seed(seed: u64) {
    random::draw(|source| *source = SeedableRng::seed_from_u64(seed));
}

/// Switches on one planted bug on this thread, or none.
pub fn plant(bug: Option<&'static str>) {
    planted::BUG.set(bug);
}

pub fn planted_bug() -> Option<&'static str> {
    planted::BUG.get()
}

pub fn lock_client(threads: &Threads, urls: &str) -> lock::Client {
    lock::Client::on(open(threads, urls, POLICY))
}

fn open(threads: &Threads, urls: &str, policy: Policy) -> Store {
    Store::open(urls.parse().expect("the simulator's URLs are valid"), policy, threads.clone())
}

/// An instance of the service, from its routes down. It has no sockets.
pub struct Instance {
    sales: Arc<Sales>,
    routes: TowerToHyperService<Router>,
    threads: Threads,
}

impl Instance {
    pub fn start(threads: &Threads, urls: &str, request_timeout: Duration) -> Self {
        let store = open(threads, urls, Policy { servers: Servers::Admitted, patience: request_timeout, ..POLICY });
        let options = Options {
            request_timeout,
            simulated_work: Duration::ZERO,
            does_upkeep: true,
            journal_size: 1 << 20,
            // So that even a line of two lanes takes several pages.
            script_page: 1,
            callers: None,
        };
        let access = Access { admins: Admins::with_token(Some(ADMIN_TOKEN)), trust_user_id: true, ..Access::default() };
        let sales = Sales::open(store, options);
        let routes = http::router(Arc::new(http::App::new(Arc::clone(&sales), access.into(), Audience::Everyone)));
        Self { sales, routes: TowerToHyperService::new(routes), threads: threads.clone() }
    }

    /// Runs a webhook's sink beside it. `receive` gets each attempt's body, and gives the delay of its answer
    /// and whether that is a 2xx.
    pub fn post_webhooks(
        &self,
        url: &str,
        receive: impl Fn(&str) -> (Duration, bool) + Send + Sync + 'static,
    ) -> JoinHandle<()> {
        let receiver = Arc::new(StandIn(url.parse().expect("the simulator's URLs are valid"), receive));
        let webhook = Webhook { receiver, types: EventType::all(), start: None, progress: Progress::of("webhook") };
        let sales = Arc::clone(&self.sales);
        self.threads.spawn(async move {
            webhook::run(&sales, webhook, std::future::pending()).await.expect("its place can be read");
        })
    }

    /// The status and the body, or `None` if the body was cut off. `route` is such as `GET /products`.
    pub fn call(
        &self,
        route: &str,
        body: String,
        as_admin: bool,
        on_read: impl FnOnce() + Send + 'static,
    ) -> JoinHandle<Option<(u16, Vec<u8>)>> {
        let (method, path) = route.split_once(' ').expect("a method and a path");
        let mut request = Request::builder().method(method).uri(path);
        if as_admin {
            request = request.header("authorization", format!("Bearer {ADMIN_TOKEN}"));
        }
        let answering = self.routes.call(request.body(Body::from(body)).expect("the simulator's requests are valid"));
        self.threads.spawn(async move {
            on_read();
            let Ok(answer) = answering.await;
            Some((answer.status().as_u16(), to_bytes(answer.into_body(), usize::MAX).await.ok()?.into()))
        })
    }
}

struct StandIn<F>(Url, F);

impl<F: Fn(&str) -> (Duration, bool) + Send + Sync> Receiver for StandIn<F> {
    fn url(&self) -> &Url {
        &self.0
    }

    fn post<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<(), Failure>> {
        let (delay, is_taken) = self.1(&message.body);
        Box::pin(async move {
            tokio::time::sleep(delay).await;
            if is_taken { Ok(()) } else { Err(Failure::Plain("it was refused".into())) }
        })
    }
}
