//! Which other sites' pages may call the buyer's routes.

use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, header};
use reqwest::Url;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use crate::http::trail::REQUEST_ID;
use crate::http::{Code, Problem};

const ANY: &str = "*";
/// How long a browser may reuse a preflight, which otherwise doubles the requests of a crowd.
const PREFLIGHT_KEPT_FOR: Duration = Duration::from_hours(2);

#[derive(Default)]
pub struct Origins(pub Vec<HeaderValue>);

impl Origins {
    /// An origin as a browser sends it, from one as people write it.
    pub fn parse_one(text: &str) -> Result<HeaderValue, &'static str> {
        const FORM: &str = "write it as https://shop.example or capacitor://localhost, with no path, or as *";
        if text.trim() == ANY {
            return Ok(HeaderValue::from_static(ANY));
        }
        if text.contains(ANY) {
            return Err("a * stands only alone, for every site; list each origin in full");
        }
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.path(), "" | "/")).ok_or(FORM)?;
        let origin = match (url.scheme(), url.host_str().ok_or(FORM)?) {
            ("http" | "https", _) => url.origin().ascii_serialization(),
            _ if url.is_special() => return Err(FORM),
            // An app's web view has a scheme of its own.
            (scheme, _) => format!("{scheme}://{}", url.authority().to_lowercase()),
        };
        origin.parse().map_err(|_| FORM)
    }

    /// Refuses a write from another site's page. CORS alone would only hide the answer from it.
    pub fn check(&self, request: &Parts) -> Result<(), Problem> {
        let Some(origin) = request.headers.get(header::ORIGIN).filter(|_| !request.method.is_safe()) else {
            return Ok(());
        };
        let header = |name| request.headers.get(name).and_then(|value| value.to_str().ok());
        let host = origin.to_str().ok().and_then(|origin| Some(origin.split_once("://")?.1));
        // A proxy may rewrite `Host`, so the browser's `Sec-Fetch-Site` is checked too.
        let is_ours =
            header("sec-fetch-site") == Some("same-origin") || host.is_some_and(|host| Some(host) == header("host"));
        if is_ours || self.0.iter().any(|allowed| allowed == origin || allowed == ANY) {
            return Ok(());
        }
        Err(Problem::new(Code::Forbidden, "a page of this Origin may not write here; see --cors-origin"))
    }

    pub fn cors_layer(&self) -> Option<CorsLayer> {
        let any = self.0.iter().any(|allowed| allowed == ANY);
        let layer = CorsLayer::new()
            .allow_origin(if any { AllowOrigin::any() } else { AllowOrigin::list(self.0.clone()) })
            .allow_methods([Method::GET, Method::POST, Method::PATCH])
            // A page's tracing library adds headers of its own.
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([header::RETRY_AFTER, REQUEST_ID])
            .max_age(PREFLIGHT_KEPT_FOR);
        (!self.0.is_empty()).then_some(layer)
    }
}
