//! What the staff's pages need beside the sale: who their token is, and a spreadsheet's variants.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::access::Admin;
use super::input::{Query, read_body};
use super::search::parsed;
use super::{Reply, Shared, json, query_check};
use crate::ledger::VariantSettings;
use crate::sale::SaleError;
use crate::variants_file::{self, MOST_BYTES, Options, Reading, Remark};

/// Each file may have 8 MiB.
static FILES_AT_ONCE: Semaphore = Semaphore::const_new(4);

#[derive(Serialize, JsonSchema)]
pub struct Token {
    name: String,
    /// Of `read`, `orders` and `products`.
    scopes: Vec<&'static str>,
}

#[derive(Deserialize, JsonSchema)]
pub struct FileQuery {
    /// What the file calls its columns: `id=NAME,stock=NAME[,limit_per_user=NAME][,uses=NAME]`.
    columns: Option<String>,
    /// Take every row as a variant, even one that looks like a total or a date.
    #[serde(default)]
    as_is: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct FileReading {
    /// None if there are errors.
    variants: Vec<VariantSettings>,
    notes: Vec<Remark>,
    errors: Vec<Remark>,
}

pub async fn token(State(app): Shared, request: Parts) -> Reply {
    let token = app.any_admin(&request).await?;
    query_check::check(&request)?;
    let scopes = token.scopes.iter().map(|scope| scope.name()).collect();
    Ok(json(StatusCode::OK, &Token { name: token.name.clone(), scopes }))
}

pub async fn read_variants_file(
    _: Admin,
    State(app): Shared,
    Query(query): Query<FileQuery>,
    request: Request,
) -> Reply {
    let options = Options { columns: parsed("columns", query.columns)?, as_is: query.as_is };
    let place = FILES_AT_ONCE.try_acquire().map_err(|_| SaleError::Busy("other files are being read"))?;
    let bytes = read_body(request.into_body(), MOST_BYTES, &app).await?;
    // A large file takes long enough to hold up the buyers on this thread.
    let reading = tokio::task::spawn_blocking(move || (variants_file::read(&bytes, &options), place)).await;
    let answer = match reading.map_err(|error| SaleError::Unavailable(error.to_string()))?.0 {
        Ok(Reading { variants, notes }) => FileReading { variants, notes, errors: Vec::new() },
        Err(errors) => FileReading { errors, ..FileReading::default() },
    };
    Ok(json(StatusCode::OK, &answer))
}
