use std::fmt;
use std::str::FromStr;

use redis::io::tcp::TcpSettings;
use redis::{Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisResult, TlsCertificates};

/// The servers named on the command line. The rest of a cluster is found through them.
#[derive(Clone)]
pub struct Seeds {
    servers: Vec<ConnectionInfo>,
    /// If set, the servers are Sentinels, and this is their name for the primary.
    pub sentinel_master: Option<String>,
}

/// Names the URL by its place in the list, since its text may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("Redis URL {position} is not of the form redis://[user:password@]host[:port] or rediss://…")]
pub struct InvalidUrl {
    position: usize,
}

impl FromStr for Seeds {
    type Err = InvalidUrl;

    fn from_str(list: &str) -> Result<Self, InvalidUrl> {
        let parse = |(index, url): (usize, &str)| {
            let server = url.trim().into_connection_info().map_err(|_| InvalidUrl { position: index + 1 })?;
            Ok(server.set_tcp_settings(TcpSettings::default().set_nodelay(true)))
        };
        let servers = list.trim().trim_end_matches(',').split(',').enumerate().map(parse).collect::<Result<_, _>>()?;
        Ok(Self { servers, sentinel_master: None })
    }
}

impl Seeds {
    /// Trusts the certificates in `pem` in place of the system's. Fails for a URL without TLS.
    pub fn trust(&mut self, pem: &[u8]) -> RedisResult<()> {
        for server in &mut self.servers {
            let certificates = TlsCertificates { client_tls: None, root_cert: Some(pem.to_vec()) };
            *server = Client::build_with_tls(server.clone(), certificates)?.get_connection_info().clone();
        }
        Ok(())
    }

    pub(super) fn servers(&self) -> &[ConnectionInfo] {
        &self.servers
    }

    /// A server that a seed named, reached with the first seed's credentials and TLS.
    pub(super) fn sibling(&self, host: &str, port: u16) -> ConnectionInfo {
        let mut address = self.servers[0].addr().clone();
        match &mut address {
            ConnectionAddr::TcpTls { host: old_host, port: old_port, .. } => {
                (*old_host, *old_port) = (host.to_owned(), port);
            }
            other => *other = ConnectionAddr::Tcp(host.to_owned(), port),
        }
        self.servers[0].clone().set_addr(address)
    }
}

impl fmt::Debug for Seeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.servers.iter().map(|server| server.addr().to_string())).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_may_have_spaces_and_a_trailing_comma() {
        let seeds: Seeds = " redis://a:1, redis://b ,".parse().unwrap();
        assert_eq!(format!("{seeds:?}"), r#"["a:1", "b:6379"]"#);
    }

    #[test]
    fn a_password_is_never_shown() {
        let seeds: Seeds = "redis://shop:hunter2@a:1".parse().unwrap();
        let error = "redis://a,http://shop:hunter2@b".parse::<Seeds>().unwrap_err();
        assert!(error.to_string().starts_with("Redis URL 2 "));
        assert!(!format!("{seeds:?} {error} {error:?}").contains("hunter2"));
    }
}
