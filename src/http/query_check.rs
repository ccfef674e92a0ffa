//! An admin route refuses a query parameter that it does not know. An admin who sends `?dry_run=true` or
//! `?status=held` would otherwise believe that it counted.

use std::sync::LazyLock;

use axum::extract::{MatchedPath, Query};
use axum::http::request::Parts;
use schemars::SchemaGenerator;

use super::route::Route;
use super::{Problem, routes};

/// Stands for any text, at the end of a parameter's name.
const ANY_KEY: &str = "KEY";

/// A method and a path.
type RouteName = (&'static str, &'static str);

/// The fields of each route's query type.
static KNOWN: LazyLock<Vec<(RouteName, Vec<String>)>> = LazyLock::new(|| {
    let of_route = |Route { method, path, query, .. }| {
        let query = query.map(|schema| schema(&mut SchemaGenerator::default()).to_value()).unwrap_or_default();
        ((method, path), query["properties"].as_object().into_iter().flat_map(|it| it.keys().cloned()).collect())
    };
    routes::routes().into_iter().map(of_route).collect()
});

pub fn check(request: &Parts) -> Result<(), Problem> {
    let Some(path) = request.uri.query().and_then(|_| request.extensions.get::<MatchedPath>()) else { return Ok(()) };
    let method = if request.method.is_safe() { "GET" } else { request.method.as_str() };
    let known = KNOWN.iter().find(|(route, _)| *route == (method, path.as_str())).map_or(&[][..], |(_, known)| known);
    let names = |sent: &str, own: &String| own.strip_suffix(ANY_KEY).map_or(own == sent, |it| sent.starts_with(it));
    let sent = Query::<Vec<(String, String)>>::try_from_uri(&request.uri).map(|query| query.0).unwrap_or_default();
    let Some((unknown, _)) = sent.iter().find(|(sent, _)| !known.iter().any(|own| names(sent, own))) else {
        return Ok(());
    };
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    Err(Problem::invalid(format!("unknown query parameter `{unknown}`; this route takes {known}")))
}
