//! Lets an operator follow a request: its id, and a line in the log for each write by an admin.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};
use rand::RngExt;
use serde::Serialize;
use serde_json::Value;

use super::App;
use super::access::AdminToken;
use crate::random;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const LONGEST_ID: usize = 128;
/// In bytes. A product can list 500 variants.
const LONGEST_ASKED: usize = 2_000;

pub struct Trail {
    id: HeaderValue,
    write: Asked,
}

/// Lets a handler say in the log what an admin asked for. It is empty for other callers.
#[derive(Clone, Default)]
pub struct Asked(Option<Arc<AdminWrite>>);

/// It is logged when dropped, since a write can take effect though its caller hangs up.
struct AdminWrite {
    admin: Arc<AdminToken>,
    request_id: HeaderValue,
    method: Method,
    uri: Uri,
    asked: OnceLock<String>,
    status: OnceLock<StatusCode>,
}

impl Trail {
    pub fn begin<B>(app: &App, request: &mut Request<B>) -> Self {
        let is_usable =
            |id: &&HeaderValue| (1..=LONGEST_ID).contains(&id.len()) && id.as_bytes().iter().all(u8::is_ascii_graphic);
        let id = request.headers().get(REQUEST_ID).filter(is_usable).cloned().unwrap_or_else(new_id);
        let admin = (!request.method().is_safe()).then(|| app.admin_token(request.headers())).flatten();
        let write = Asked(admin.map(|admin| {
            let (method, uri, (asked, status)) = (request.method().clone(), request.uri().clone(), Default::default());
            Arc::new(AdminWrite { admin, request_id: id.clone(), method, uri, asked, status })
        }));
        if write.0.is_some() {
            request.extensions_mut().insert(write.clone());
        }
        Self { id, write }
    }

    pub fn end<B>(self, mut response: Response<B>) -> Response<B> {
        self.write.0.inspect(|write| _ = write.status.set(response.status()));
        response.headers_mut().insert(REQUEST_ID, self.id);
        response
    }
}

impl Asked {
    pub fn of(request: &Parts) -> Self {
        request.extensions.get().cloned().unwrap_or_default()
    }

    /// Without codes, and with only the keys of metadata, since its values may be secrets.
    pub fn note(&self, body: &impl Serialize) {
        self.note_text(|| {
            let Ok(Value::Object(mut fields)) = serde_json::to_value(body) else { return String::new() };
            fields.remove("code");
            if let Some(Value::Array(codes)) = fields.get("priority_codes") {
                fields.insert("priority_codes".into(), format!("{} codes", codes.len()).into());
            }
            if let Some(Value::Object(notes)) = fields.get("metadata") {
                fields.insert("metadata".into(), notes.keys().cloned().collect());
            }
            let mut text = Value::Object(fields).to_string();
            text.truncate(text.floor_char_boundary(LONGEST_ASKED));
            text
        });
    }

    pub fn note_text(&self, text: impl FnOnce() -> String) {
        if let Some(write) = &self.0 {
            write.asked.get_or_init(text);
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Asked {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(parts))
    }
}

impl Drop for AdminWrite {
    fn drop(&mut self) {
        let (asked, status) = (self.asked.get().map(String::as_str), self.status.get().map(StatusCode::as_u16));
        // A shop's backend makes every purchase with its token, so only one that has a privilege is noted.
        if asked.is_some() || self.uri.path() != "/purchase" {
            let target = self.uri.path_and_query().map_or("", |target| target.as_str());
            let (admin, request) = (&*self.admin.name, [self.method.as_str(), " ", target].concat());
            let request_id = self.request_id.to_str().unwrap_or_default();
            tracing::info!(admin, request_id, request, status, asked, "admin write");
        }
    }
}

pub fn new_id() -> HeaderValue {
    let mut text = [0; 24];
    data_encoding::HEXLOWER.encode_mut(&random::draw(RngExt::random::<[u8; 12]>), &mut text);
    HeaderValue::from_bytes(&text).expect("hex digits make a header")
}
