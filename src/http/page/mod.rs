//! The live page, and the buy button that it shares with shops' pages. Their files are built into the binary.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;

use super::App;

/// Only this service's own files run, so an id that slipped into the markup could do nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// A path, its content type and its text.
type File = (&'static str, &'static str, &'static str);

const PAGE: [File; 4] = [
    ("/page/style.css", "text/css; charset=utf-8", include_str!("style.css")),
    ("/page/icon.svg", "image/svg+xml", include_str!("icon.svg")),
    ("/page/main.js", SCRIPT, include_str!("main.js")),
    ("/page/show.js", SCRIPT, include_str!("show.js")),
];
const BUTTON: [File; 14] = [
    ("/seckill.js", SCRIPT, include_str!("../button/seckill.js")),
    ("/seckill/client.js", SCRIPT, include_str!("../button/client.js")),
    ("/seckill/dom.js", SCRIPT, include_str!("../button/dom.js")),
    ("/seckill/element.js", SCRIPT, include_str!("../button/element.js")),
    ("/seckill/form.js", SCRIPT, include_str!("../button/form.js")),
    ("/seckill/lot.js", SCRIPT, include_str!("../button/lot.js")),
    ("/seckill/orders.js", SCRIPT, include_str!("../button/orders.js")),
    ("/seckill/outlook.js", SCRIPT, include_str!("../button/outlook.js")),
    ("/seckill/purchase.js", SCRIPT, include_str!("../button/purchase.js")),
    ("/seckill/sale.js", SCRIPT, include_str!("../button/sale.js")),
    ("/seckill/style.js", SCRIPT, include_str!("../button/style.js")),
    ("/seckill/turn.js", SCRIPT, include_str!("../button/turn.js")),
    ("/seckill/watcher.js", SCRIPT, include_str!("../button/watcher.js")),
    ("/seckill/words.js", SCRIPT, include_str!("../button/words.js")),
];

pub async fn index() -> impl IntoResponse {
    file("text/html; charset=utf-8", include_str!("index.html"))
}

/// What the pages load. These are no part of the API.
pub fn routes() -> Router<Arc<App>> {
    let mut router = Router::new();
    for (path, kind, text) in PAGE {
        router = router.route(path, get(move || async move { file(kind, text) }));
    }
    for (path, kind, text) in BUTTON {
        // A browser runs a module from another origin only if this header allows it.
        let for_any_site = move || async move { ([(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")], file(kind, text)) };
        router = router.route(path, get(for_any_site));
    }
    router
}

fn file(content_type: &'static str, text: &'static str) -> impl IntoResponse {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Otherwise an upgrade could leave a browser with files of two versions.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text)
}
