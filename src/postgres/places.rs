//! The servers that the options list.

use anyhow::{Context, Result, ensure};
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, SslNegotiation};

use super::options::{FORM, Options};

/// Where one server listens.
pub struct Place {
    pub host: String,
    /// Empty if the host is to be looked up.
    ip_address: String,
    pub port: u16,
}

impl Place {
    pub fn is_socket(&self) -> bool {
        self.host.starts_with('/') && self.ip_address.is_empty()
    }

    pub fn added_to(&self, mut config: Config) -> Result<Config> {
        config.host(&self.host).port(self.port);
        if self.is_socket() {
            // PostgreSQL has no TLS on a socket, and `psql` asks for none.
            config.ssl_mode(SslMode::Disable).ssl_negotiation(SslNegotiation::Postgres);
        } else if !self.ip_address.is_empty() {
            config.hostaddr(self.ip_address.parse().ok().context("hostaddr must be an IP address")?);
        }
        Ok(config)
    }
}

pub fn take(options: &mut Options) -> Result<Vec<Place>> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|name| options.take_list(name));
    let count = hosts.len().max(addresses.len()).max(1);
    ensure!(
        [hosts.len(), addresses.len()].iter().all(|own| [0, count].contains(own))
            && [0, 1, count].contains(&ports.len()),
        "host, hostaddr and port must list the same number of servers"
    );
    let place = |index: usize| {
        let given = |list: &[String]| list.get(index).or(list.first()).filter(|value| !value.is_empty()).cloned();
        let host = given(&hosts).or(given(&addresses));
        Ok(Place {
            host: host.with_context(|| format!("it names no host, and nor does PGHOST; {FORM}"))?,
            ip_address: given(&addresses).unwrap_or_default(),
            port: given(&ports).map_or(Some(5432), |port| port.parse().ok()).context("port must be a number")?,
        })
    };
    (0..count).map(place).collect()
}
