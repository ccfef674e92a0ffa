//! Who may call what.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use subtle::ConstantTimeEq;

use super::{App, Code, Problem};

pub struct Access {
    /// Without one, the admin routes are open.
    pub admin_token: Option<String>,
    /// Any caller may act as any user.
    pub trust_user_id: bool,
}

impl Access {
    pub(super) fn is_admin(&self, headers: &HeaderMap) -> bool {
        let Some(expected) = &self.admin_token else { return true };
        bearer(headers).is_some_and(|token| token.as_bytes().ct_eq(expected.as_bytes()).into())
    }

    pub(super) fn check_buyer(&self, headers: &HeaderMap) -> Result<(), Problem> {
        if self.trust_user_id || (self.admin_token.is_some() && self.is_admin(headers)) {
            return Ok(());
        }
        let detail = "acting for a user needs the admin token, since the service runs without --trust-user-id";
        Err(Problem::new(Code::Unauthorized, detail))
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// A handler that takes this runs only for the admin.
pub struct Admin;

impl FromRequestParts<Arc<App>> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        if app.access.is_admin(&parts.headers) {
            return Ok(Self);
        }
        let detail = match bearer(&parts.headers) {
            Some(_) => "the bearer token is not the admin token",
            None => "this route needs the header `Authorization: Bearer <admin token>`",
        };
        Err(Problem::new(Code::Unauthorized, detail))
    }
}
