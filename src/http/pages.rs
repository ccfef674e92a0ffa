//! The live page, the buy button and the staff's pages. Their files are built into the binary.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;

use super::App;

/// Only this service's own files run, so an id that slipped into the markup could do nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// A name and its text.
type File = (&'static str, &'static str);

macro_rules! files {
    ($folder:literal: $($name:literal)*) => { &[$(($name, include_str!(concat!($folder, "/", $name)))),*] };
}

const LIVE: &[File] = files! { "page": "icon.svg" "main.js" "show.js" "style.css" };
const BUTTON: &[File] = files! { "button":
    "client.js" "dom.js" "element.js" "form.js" "lot.js" "orders.js" "outlook.js" "purchase.js" "sale.js" "style.js"
    "turn.js" "watcher.js" "words.js"
};
const STAFF: &[File] = files! { "admin":
    "address.js" "api.js" "audit.js" "blocked.js" "chart.js" "controls.css" "dialog.js" "dom.js" "download.js"
    "explain.js" "fields.js" "figures.css" "filter-form.js" "form-errors.js" "form-reader.js" "format.js" "halt.js"
    "icon.svg" "layout.css" "live.js" "main.js" "new-sale.js" "operations.js" "order-actions.js" "order-history.js"
    "order.js" "orders.js" "outcomes.js" "overview.js" "paged-list.js" "parts.js" "rate.js" "report.js" "restock.js"
    "rule-fields.js" "rules-in-words.js" "sale-actions.js" "sale.js" "sales.js" "segments.js" "session.js"
    "settings.js" "shapes.js" "sign-in.js" "spreadsheet.js" "stock-editor.js" "variant-actions.js" "watch.js"
    "writes.js"
};

pub async fn live() -> impl IntoResponse {
    file(("index.html", include_str!("page/index.html")))
}

/// They hold no data, and ask for a token.
pub async fn staff() -> impl IntoResponse {
    file(("index.html", include_str!("admin/index.html")))
}

pub async fn button() -> impl IntoResponse {
    for_any_site(("seckill.js", include_str!("button/seckill.js")))
}

/// What those three load. These are no part of the API.
pub fn routes(has_admins: bool) -> Router<Arc<App>> {
    let mut router = Router::new();
    for &own in LIVE {
        router = router.route(&format!("/page/{}", own.0), get(move || async move { file(own) }));
    }
    for &own in BUTTON {
        router = router.route(&format!("/seckill/{}", own.0), get(move || async move { for_any_site(own) }));
    }
    for &own in STAFF.iter().filter(|_| has_admins) {
        router = router.route(&format!("/admin/{}", own.0), get(move || async move { file(own) }));
    }
    // The pages' links are relative, so that a proxy may serve them under a prefix.
    if has_admins { router.route("/admin/", get(async || Redirect::temporary("../admin"))) } else { router }
}

/// A browser runs a module from another origin only if this header allows it.
fn for_any_site(own: File) -> impl IntoResponse {
    ([(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")], file(own))
}

fn file((name, text): File) -> impl IntoResponse {
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Otherwise an upgrade could leave a browser with files of two versions.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_of_each_folder_is_served() {
        for (folder, files, first) in
            [("page", LIVE, "index.html"), ("button", BUTTON, "seckill.js"), ("admin", STAFF, "index.html")]
        {
            for entry in std::fs::read_dir(format!("{}/src/http/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
                let name = entry.unwrap().file_name();
                assert!(name == first || files.iter().any(|(listed, _)| name == *listed), "{folder}/{name:?}");
            }
        }
    }
}
