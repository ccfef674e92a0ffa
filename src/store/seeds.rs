use std::fmt;
use std::str::FromStr;

use redis::io::tcp::TcpSettings;
use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo};

/// The servers named on the command line. The rest of a cluster is found through them.
#[derive(Clone)]
pub struct Seeds(Vec<ConnectionInfo>);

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
        list.trim().trim_end_matches(',').split(',').enumerate().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Seeds {
    pub(super) fn servers(&self) -> &[ConnectionInfo] {
        &self.0
    }

    /// Another member of the cluster, reached with the first seed's credentials and TLS.
    pub(super) fn sibling(&self, host: &str, port: u16) -> ConnectionInfo {
        let mut address = self.0[0].addr().clone();
        match &mut address {
            ConnectionAddr::TcpTls { host: old_host, port: old_port, .. } => {
                (*old_host, *old_port) = (host.to_owned(), port);
            }
            other => *other = ConnectionAddr::Tcp(host.to_owned(), port),
        }
        self.0[0].clone().set_addr(address)
    }
}

impl fmt::Debug for Seeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|server| server.addr().to_string())).finish()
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
