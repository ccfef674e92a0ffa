//! The real service and the real locks, on a machine that the simulator supplies.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use rand::SeedableRng;
use tokio::task::JoinHandle;

pub use crate::threads::{Host, Stream, Threads};

use crate::http::{self, Access, Admins, Audience};
use crate::sale::{Options, Sales};
use crate::store::{Policy, SettingNames, Store};
use crate::{lock, random};

const ADMIN_TOKEN: &str = "simulated";
const POLICY: Policy = Policy::new(&SettingNames { min_replicas: "min replicas", sentinel_master: "a master's name" });

/// Fixes all that the product draws at random on this thread.
pub fn seed(seed: u64) {
    random::draw(|source| *source = SeedableRng::seed_from_u64(seed));
}

pub fn lock_client(threads: &Threads, urls: &str) -> lock::Client {
    lock::Client::on(open(threads, urls, POLICY))
}

fn open(threads: &Threads, urls: &str, policy: Policy) -> Store {
    Store::open(urls.parse().expect("the simulator's URLs are valid"), policy, threads.clone())
}

/// An instance of the service, from its routes down. It has no sockets.
pub struct Instance {
    routes: TowerToHyperService<Router>,
    threads: Threads,
}

impl Instance {
    pub fn start(threads: &Threads, urls: &str, request_timeout: Duration) -> Self {
        let store = open(threads, urls, Policy { migration_patience: request_timeout, ..POLICY });
        let options = Options { request_timeout, simulated_work: Duration::ZERO, does_upkeep: true, callers: None };
        let access = Access { admins: Admins::with_token(Some(ADMIN_TOKEN)), trust_user_id: true, ..Access::default() };
        let routes =
            http::router(Arc::new(http::App::new(Sales::open(store, options), access.into(), Audience::Everyone)));
        Self { routes: TowerToHyperService::new(routes), threads: threads.clone() }
    }

    /// The status and the body, or `None` if the body was cut off. `route` is such as `GET /products`.
    pub fn call(&self, route: &str, body: String, as_admin: bool) -> JoinHandle<Option<(u16, Vec<u8>)>> {
        let (method, path) = route.split_once(' ').expect("a method and a path");
        let mut request = Request::builder().method(method).uri(path);
        if as_admin {
            request = request.header("authorization", format!("Bearer {ADMIN_TOKEN}"));
        }
        let answering = self.routes.call(request.body(Body::from(body)).expect("the simulator's requests are valid"));
        self.threads.spawn(async move {
            let Ok(answer) = answering.await;
            Some((answer.status().as_u16(), to_bytes(answer.into_body(), usize::MAX).await.ok()?.into()))
        })
    }
}
