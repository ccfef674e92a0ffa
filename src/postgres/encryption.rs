//! Whether a connection is encrypted, and with which files.

use anyhow::{Result, bail, ensure};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::options::Options;
use super::tls::{self, Check};

pub fn take(options: &mut Options) -> Result<(SslMode, MakeRustlsConnect)> {
    let is_required = options.take("requiressl").is_some_and(|flag| flag.starts_with('1'));
    let mode = options.take("sslmode").unwrap_or(if is_required { "require" } else { "prefer" }.into());
    let [roots, certificate, key, certificate_mode] =
        ["sslrootcert", "sslcert", "sslkey", "sslcertmode"].map(|name| options.take(name));
    let usual = |file: &str| options.in_home(&format!(".postgresql/{file}")).map(|path| path.display().to_string());

    // `psql` goes on without TLS in the other modes, whatever the usual file of roots says.
    let insists = mode == "require" || mode.starts_with("verify-");
    let roots = roots.or_else(|| usual("root.crt").filter(|_| insists));
    let (mode, check) = tls_policy(&mode, roots.as_deref())?;
    ensure!(check == Check::Nothing || usual("root.crl").is_none(), "~/.postgresql/root.crl is not supported");

    let may_identify = mode != SslMode::Disable && certificate_mode.as_deref() != Some("disable");
    let identity = match certificate {
        _ if !may_identify => None,
        // One file may hold both.
        Some(named) if key.is_none() && tls::has_key(&named) => Some((named.clone(), named)),
        named => named
            .or_else(|| usual("postgresql.crt"))
            .map(|certificate| (key.or_else(|| usual("postgresql.key")).unwrap_or(certificate.clone()), certificate)),
    };
    Ok((mode, tls::connector(check, roots.as_deref(), identity)?))
}

/// The modes mean what they do to `psql`, so that a provider's URL works as given. Naming roots
/// always asks for a check, though.
fn tls_policy(mode: &str, roots: Option<&str>) -> Result<(SslMode, Check)> {
    Ok(match (mode, roots) {
        ("disable", _) => (SslMode::Disable, Check::Nothing),
        ("allow" | "prefer", None) => (SslMode::Prefer, Check::Nothing),
        ("require", None) => (SslMode::Require, Check::Nothing),
        // A public authority signs for anyone, so its word without the name proves nothing.
        ("verify-full", _) | ("allow" | "prefer" | "require" | "verify-ca", None | Some("system")) => {
            (SslMode::Require, Check::IssuerAndName)
        }
        ("allow" | "prefer" | "require" | "verify-ca", _) => (SslMode::Require, Check::Issuer),
        _ => bail!("sslmode must be disable, prefer, require, verify-ca or verify-full"),
    })
}
