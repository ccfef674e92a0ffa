use std::sync::Arc;

use rcgen::{CertifiedKey, KeyPair};
use rustls::ServerConfig;
use tempfile::NamedTempFile;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

/// A self-signed certificate for one host.
pub struct Certificate {
    signed: CertifiedKey<KeyPair>,
    file: NamedTempFile,
}

impl Certificate {
    pub fn of(host: &str) -> Self {
        let signed = rcgen::generate_simple_self_signed([host.into()]).unwrap();
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, signed.cert.pem()).unwrap();
        Self { signed, file }
    }

    /// The PEM file that a client trusts.
    pub fn path(&self) -> &str {
        self.file.path().to_str().unwrap()
    }

    pub fn with_key(&self) -> String {
        self.signed.cert.pem() + &self.signed.signing_key.serialize_pem()
    }

    /// Ends TLS in front of a loopback port, as a load balancer would, and returns its own port.
    pub async fn serve_in_front_of(&self, port: u16) -> u16 {
        let (chain, key) = (vec![self.signed.cert.der().clone()], self.signed.signing_key.serialize_der());
        #[allow(deprecated, reason = "it picks ring, which the crate is built with")]
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key.try_into().unwrap());
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let own_port = listener.local_addr().unwrap().port();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let handshake = acceptor.accept(client);
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut server).await
                });
            }
        });
        own_port
    }
}
