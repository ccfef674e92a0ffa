//! How far PostgreSQL's certificate is checked.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::certificate::Certificate;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Nothing,
    Issuer,
    IssuerAndName,
}

/// `roots` is a PEM file. Without one, or with `system`, the system's authorities are trusted.
/// `identity` has the files of a client's key and its certificate.
pub fn connector(check: Check, roots: Option<&str>, identity: Option<(String, String)>) -> Result<MakeRustlsConnect> {
    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and Redis's TLS uses it too")]
    let builder = ClientConfig::builder();
    let roots = match roots.unwrap_or("system") {
        _ if check == Check::Nothing => Vec::new(),
        "system" => rustls_native_certs::load_native_certs().certs,
        file => load("sslrootcert", file)?,
    };
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    let algorithms = builder.crypto_provider().signature_verification_algorithms;
    let builder =
        builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { check, roots, store, algorithms }));
    let mut config = match identity {
        None => builder.with_no_client_auth(),
        Some((key, certificate)) => {
            let key = PrivateKeyDer::from_pem_file(&key).ok().with_context(|| format!("sslkey {key} holds no key"))?;
            builder.with_client_auth_cert(load("sslcert", &certificate)?, key).context("cannot use sslcert")?
        }
    };
    // `sslnegotiation=direct` requires it.
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(MakeRustlsConnect::new(config))
}

pub fn has_key(file: &str) -> bool {
    PrivateKeyDer::from_pem_file(file).is_ok()
}

fn load(option: &str, file: &str) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read {option} {file}"))?;
    ensure!(!certificates.is_empty(), "{option} {file} holds no certificate");
    Ok(certificates)
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    roots: Vec<CertificateDer<'static>>,
    store: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// By the certificate's key alone, since rustls reads no certificate of version 1.
    fn verify_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let certificate = Certificate::parse(certificate).ok_or(CertificateError::BadEncoding)?;
        let mut of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let is_valid = of_scheme.any(|(_, algorithms)| certificate.has_signed(message, signed.signature(), algorithms));
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (strictly, leniently) = (|| ParsedCertificate::try_from(certificate), Certificate::parse(certificate));
        let is_trusted = |own: &Certificate| own.is_trusted(&self.roots, now, &self.algorithms);
        if self.check != Check::Nothing && !leniently.as_ref().is_some_and(is_trusted) {
            verify_server_cert_signed_by_trust_anchor(
                &strictly()?,
                &self.store,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.check == Check::IssuerAndName && !leniently.is_some_and(|own| own.has_only_the_common_name(name)) {
            verify_server_name(&strictly()?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
