//! Who may call what.

mod admins;
mod claim;
mod jwt;
mod key_formats;
mod keys;
mod origins;
mod user_rate;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};

pub use admins::{AdminToken, Admins};
pub use claim::Claim;
pub use jwt::{Expected, JwtVerifier};
pub use keys::Keys;
pub use origins::Origins;
pub use user_rate::UserRate;

use super::{App, Audience, Code, Problem, query_check};
use crate::ledger::{Metadata, PriorityClaim, UserId};
use crate::sale::OrderView;
use admins::{ALL_SCOPES, Scope};
use jwt::Bearer;

const WAYS_IN: &str =
    "Acting for a user needs that user's JWT, an admin token, or a service that runs with --trust-user-id";

/// Where a caller connects from earns nothing, since a proxy on the same host looks just like a local caller.
#[derive(Default)]
pub struct Access {
    pub admins: Admins,
    /// Any caller may act as any user.
    pub trust_user_id: bool,
    /// `/metrics` needs no token on any address that has it.
    pub has_open_metrics: bool,
    pub jwt: Option<JwtVerifier>,
    pub origins: Origins,
    pub user_rate: Option<UserRate>,
}

impl App {
    pub(super) fn admin_token(&self, headers: &HeaderMap) -> Option<Arc<AdminToken>> {
        self.access.admins.find(bearer(headers).filter(|_| self.audience.has_admins())?)
    }

    /// A token that may only write products or orders sees what it has written, so any admin token will do.
    pub(super) fn is_admin(&self, headers: &HeaderMap) -> bool {
        self.admin_token(headers).is_some()
    }

    pub(super) async fn check_admin(&self, parts: &Parts, what: &str) -> Result<(), Problem> {
        let token = self.admin_for(parts, what).await?;
        let is_of_orders = ["/orders/", "/blocked/"].iter().any(|start| parts.uri.path().starts_with(start));
        let write = if is_of_orders { Scope::Orders } else { Scope::Products };
        check_scope(&token, &[if parts.method.is_safe() { Scope::Read } else { write }])
    }

    /// Whatever its scopes.
    pub(super) async fn any_admin(&self, parts: &Parts) -> Result<Arc<AdminToken>, Problem> {
        self.admin_for(parts, "this route").await
    }

    async fn admin_for(&self, parts: &Parts, what: &str) -> Result<Arc<AdminToken>, Problem> {
        Origins::default().check(parts)?;
        if let Some(token) = self.admin_token(&parts.headers) {
            return Ok(token);
        }
        let (code, detail) = match (bearer(&parts.headers), &self.access.jwt) {
            _ if !self.audience.has_admins() => {
                (Code::Forbidden, format!("{what} is served only on the admin address"))
            }
            (Some(token), Some(jwt)) if jwt.bearer_of(token).await.is_ok() => {
                (Code::Forbidden, format!("{what} needs the admin token, not a buyer's"))
            }
            (Some(_), _) => (Code::Unauthorized, "the bearer token is not the admin token".into()),
            (None, _) => (Code::Unauthorized, format!("{what} needs the header `Authorization: Bearer <admin token>`")),
        };
        Err(Problem::new(code, detail))
    }

    /// Metrics name products that may not be announced yet.
    pub(super) async fn check_may_scrape(&self, parts: &Parts) -> Result<(), Problem> {
        if self.access.has_open_metrics || self.audience == Audience::Admins {
            return Ok(());
        }
        self.check_admin(parts, "/metrics").await
    }

    pub(super) async fn buyer(&self, parts: &Parts) -> Result<Buyer, Problem> {
        self.access.origins.check(parts)?;
        if let Some(token) = self.admin_token(&parts.headers) {
            let enough: &[Scope] =
                if parts.method.is_safe() { &[Scope::Read, Scope::Orders] } else { &[Scope::Orders] };
            return check_scope(&token, enough).map(|()| Buyer::Admin);
        }
        let cause = match (bearer(&parts.headers), &self.access.jwt) {
            (Some(token), Some(jwt)) => return jwt.bearer_of(token).await.map(Buyer::Only),
            _ if self.access.trust_user_id => return Ok(Buyer::Any),
            (None, _) => "there is no header `Authorization: Bearer <token>`",
            _ if self.audience.has_admins() => "the bearer token is no admin token, and the service takes no JWTs",
            _ => "admin tokens count only on the admin address, and the service takes no JWTs",
        };
        Err(Problem::new(Code::Unauthorized, format!("{cause}. {WAYS_IN}")))
    }
}

/// Any one of `enough` will do.
fn check_scope(token: &AdminToken, enough: &[Scope]) -> Result<(), Problem> {
    if enough.iter().any(|scope| token.scopes.contains(scope)) {
        return Ok(());
    }
    Err(Problem::new(Code::Forbidden, format!("the token `{}` lacks the scope `{}`", token.name, enough[0].name())))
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
        app.check_admin(parts, "this route").await?;
        query_check::check(parts).map(|()| Self)
    }
}

/// An admin with every scope, for what shows or sets a product's secret and seed.
pub struct FullAdmin;

impl FromRequestParts<Arc<App>> for FullAdmin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        Admin::from_request_parts(parts, app).await?;
        let token =
            app.admin_token(&parts.headers).ok_or(Problem::new(Code::Unauthorized, "the token has been withdrawn"))?;
        ALL_SCOPES.into_iter().try_for_each(|scope| check_scope(&token, &[scope])).map(|()| Self)
    }
}

/// Which users a caller may act as.
pub enum Buyer {
    Admin,
    Any,
    Only(Bearer),
}

impl Buyer {
    pub fn is_admin(&self) -> bool {
        matches!(self, Self::Admin)
    }

    pub fn priority_claim(&self) -> Option<Arc<PriorityClaim>> {
        if let Self::Only(bearer) = self { bearer.priority_claim.clone() } else { None }
    }

    /// Refuses the first of these fields that is sent, unless by an admin.
    pub fn check_may_send(&self, for_admins: &[(&str, bool)]) -> Result<(), Problem> {
        match for_admins.iter().find(|(_, is_sent)| *is_sent && !self.is_admin()) {
            Some((field, _)) => Err(Problem::new(Code::Forbidden, format!("{field}: needs the admin token"))),
            None => Ok(()),
        }
    }

    /// The order without what is for admins alone.
    pub fn view(&self, order: OrderView) -> OrderView {
        if self.is_admin() { order } else { OrderView { metadata: Metadata::default(), ..order } }
    }

    pub fn check_is(&self, user: &UserId) -> Result<(), Problem> {
        match self {
            Self::Only(own) if own.user != *user => {
                Err(Problem::new(Code::Forbidden, "the token is of another user_id"))
            }
            _ => Ok(()),
        }
    }

    /// The user that a request is for, who need not be named beside a JWT.
    pub fn user(&self, named: Option<UserId>) -> Result<UserId, Problem> {
        match (named, self) {
            (Some(named), buyer) => buyer.check_is(&named).map(|()| named),
            (None, Self::Only(own)) => Ok(own.user.clone()),
            (None, Self::Admin | Self::Any) => Err(Problem::invalid("missing field `user_id`")),
        }
    }
}

impl FromRequestParts<Arc<App>> for Buyer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        app.buyer(parts).await
    }
}
