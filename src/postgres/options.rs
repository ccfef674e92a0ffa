//! A connection's options, gathered as `psql` gathers them: from the URL, then from the service that it
//! names, then from the `PG…` variables. No error here repeats a value, which may be a password.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::home_files;

pub const FORM: &str = "write it as postgres://user:password@host:5432/database";

/// Each variable, and its option. Those for GSSAPI and for how a session shows values are left out, since they
/// would change nothing here.
const VARIABLES: [(&str, &str); 27] = [
    ("PGAPPNAME", "application_name"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGDATABASE", "dbname"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGLOADBALANCEHOSTS", "load_balance_hosts"),
    ("PGMINPROTOCOLVERSION", "min_protocol_version"),
    ("PGOPTIONS", "options"),
    ("PGPASSFILE", "passfile"),
    ("PGPASSWORD", "password"),
    ("PGPORT", "port"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLKEY", "sslkey"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLNEGOTIATION", "sslnegotiation"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
    ("PGUSER", "user"),
];

/// Gives a variable's value. Tests bring their own, since a process's is shared between threads.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Default)]
pub struct Options {
    /// Bytes, since a password need not be UTF-8.
    values: BTreeMap<String, Vec<u8>>,
    /// The variables that took effect, for an error to name.
    pub variables: Vec<&'static str>,
    home: Option<PathBuf>,
}

impl Options {
    pub fn gather(url: &str, environment: Environment<'_>) -> Result<Self> {
        let variable = |name: &str| environment(name).filter(|value| !value.is_empty());
        let mut options = Self { home: variable("HOME").map(PathBuf::from), ..Self::of_url(url)? };

        let service = options.take("service");
        if let Some(service) =
            service.or_else(|| variable("PGSERVICE").inspect(|_| options.variables.push("PGSERVICE")))
        {
            let own = variable("PGSERVICEFILE").map(PathBuf::from).or_else(|| options.in_home(".pg_service.conf"));
            let system = variable("PGSYSCONFDIR").map(|folder| PathBuf::from(folder).join("pg_service.conf"));
            for (name, value) in home_files::service(&service, own.into_iter().chain(system))? {
                options.values.entry(name).or_insert(value.into());
            }
        }
        for (name, option) in VARIABLES {
            if let Some(value) = variable(name).filter(|_| !options.values.contains_key(option)) {
                options.values.insert(option.into(), value.into());
                options.variables.push(name);
            }
        }
        // An option that the URL sets to nothing still keeps its variable out. An empty `sslmode` stays and is
        // refused, since the default in its place could send plain text in spite of `PGSSLMODE`.
        options.values.retain(|name, value| !value.is_empty() || name == "sslmode");
        Ok(options)
    }

    /// tokio-postgres's own parser cannot tell a port that is left out from 5432, and lacks many options.
    fn of_url(url: &str) -> Result<Self> {
        let url = url.trim();
        let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://")).context(FORM)?;
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        // Otherwise a piece of the password would be taken for the host or the user, and shown as one.
        ensure!(
            !credentials.contains(['@', '/', '?']),
            "in a user or a password, write @ as %40, / as %2F and ? as %3F"
        );
        let (user, password) = split(credentials, ':');
        let (rest, query) = split(rest, '?');
        let (servers, database) = split(rest, '/');
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));

        let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
        let mut pairs: Vec<_> = parts.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            pairs.push(match option {
                // JDBC's way to ask for TLS, and an old one of `psql`. Neither overrides an `sslmode` beside it.
                "ssl=true" | "requiressl=1" if !query.contains("sslmode=") => ("sslmode", "require"),
                "ssl=true" | "ssl=false" => continue,
                _ => option.split_once('=').context("write each option after the ? as name=value")?,
            });
        }
        let decoded = |(name, value): (&str, &str)| (name.into(), percent_decode_str(value).collect());
        Ok(Self { values: pairs.into_iter().map(decoded).collect(), ..Self::default() })
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.take_bytes(name).map(|value| String::from_utf8_lossy(&value).into())
    }

    pub fn take_bytes(&mut self, name: &str) -> Option<Vec<u8>> {
        self.values.remove(name)
    }

    /// An option that has a value for each server.
    pub fn take_list(&mut self, name: &str) -> Vec<String> {
        self.take(name).map(|list| list.split(',').map(|it| it.trim().into()).collect()).unwrap_or_default()
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        if let Some(value) = self.values.remove(from) {
            self.values.insert(to.into(), value);
        }
    }

    /// The file, if the user's home folder has it.
    pub fn in_home(&self, file: &str) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(file)).filter(|path| path.exists())
    }

    /// Those not yet taken, as a URL without a host.
    pub fn rest(&self) -> String {
        let pair = |(name, value): (&String, &Vec<u8>)| format!("{name}={}", percent_encode(value, NON_ALPHANUMERIC));
        format!("postgres://?{}", self.values.iter().map(pair).collect::<Vec<_>>().join("&"))
    }
}

fn split(text: &str, at: char) -> (&str, &str) {
    text.split_once(at).unwrap_or((text, ""))
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, port)) => (ipv6, port.strip_prefix(':').unwrap_or(port)),
        None => split(server, ':'),
    }
}
