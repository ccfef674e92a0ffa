//! The database that a URL and the environment name. Nothing here repeats the URL, which may hold a password.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tokio_postgres::config::{Host, LoadBalanceHosts, TargetSessionAttrs};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Connection, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;
use uuid::Uuid;

use super::options::{Environment, Options};
use super::places::{self, Place};
use super::{encryption, home_files, plain, within};

/// Options of `psql` that ask for nothing, given that this client has no GSSAPI and always speaks UTF-8.
const NEEDLESS: [&str; 8] = [
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "max_protocol_version",
    "sslcompression",
    "sslsni",
];
/// Options that ask for a protection which this client lacks, each with the values that it meets anyway.
const UNSUPPORTED: [(&str, &[&str]); 7] = [
    ("gssencmode", &["disable", "prefer"]),
    ("min_protocol_version", &["3.0"]),
    ("require_auth", &[]),
    ("requirepeer", &[]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcrl", &[]),
    ("sslcrldir", &[]),
];
/// For all servers together. Each gets an equal share, so that a silent one cannot hide the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;

pub struct Target {
    /// Each has one host. There is at least one.
    servers: Vec<Config>,
    tls: MakeRustlsConnect,
    /// The variables that took effect.
    variables: Vec<&'static str>,
}

impl Target {
    /// `application` is what PostgreSQL's own views call us, unless an option says otherwise.
    pub fn parse(url: &str, application: &str) -> Result<Self> {
        Self::parse_in(&|name| std::env::var_os(name).map(|value| value.to_string_lossy().into()), url, application)
    }

    fn parse_in(environment: Environment<'_>, url: &str, application: &str) -> Result<Self> {
        let options = Options::gather(url, environment)?;
        let variables = options.variables.clone();
        Self::of(options, application, environment("USER")).map_err(|error| naming(&variables, error))
    }

    fn of(mut options: Options, application: &str, system_user: Option<String>) -> Result<Self> {
        NEEDLESS.into_iter().for_each(|name| drop(options.take(name)));
        for (name, harmless) in UNSUPPORTED {
            if let Some(value) = options.take(name).filter(|value| !harmless.contains(&value.as_str())) {
                bail!("{name}={value} is not supported");
            }
        }
        let (mode, tls) = encryption::take(&mut options)?;
        let places = places::take(&mut options)?;
        let needs_primary = match options.take("target_session_attrs").as_deref() {
            // Every user of this module writes, so of several servers only the primary will do.
            None | Some("any") => places.len() > 1,
            Some("primary" | "read-write") => true,
            Some(_) => bail!("target_session_attrs must be primary, read-write or any, since seckill has to write"),
        };
        let password = options.take_bytes("password");
        let passwords = options.take("passfile").map(PathBuf::from).or_else(|| options.in_home(".pgpass"));
        options.rename("keepalives_count", "keepalives_retries");

        let mut shared: Config = options.rest().parse()?;
        shared.ssl_mode(mode);
        if needs_primary {
            shared.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        if shared.get_application_name().is_none() {
            shared.application_name(application);
        }
        let user = shared.get_user().or(system_user.as_deref()).unwrap_or_default();
        let server = |place: Place| {
            let mut config = place.added_to(shared.clone())?;
            let host = if place.is_socket() { "localhost" } else { &place.host };
            let wanted = [host, &place.port.to_string(), shared.get_dbname().unwrap_or(user), user];
            let password = match (&password, &passwords) {
                (None, Some(file)) => home_files::password(file, wanted)?.map(String::into_bytes),
                (given, _) => given.clone(),
            };
            password.into_iter().for_each(|password| _ = config.password(password));
            Ok(config)
        };
        Ok(Self { servers: places.into_iter().map(server).collect::<Result<_>>()?, tls, variables: options.variables })
    }

    /// The same, with more options for the server's session.
    pub fn with_options(&self, more: &str) -> Self {
        let mut servers = self.servers.clone();
        for server in &mut servers {
            server.options(format!("{} {more}", server.get_options().unwrap_or_default()).trim());
        }
        Self { servers, tls: self.tls.clone(), variables: self.variables.clone() }
    }

    pub async fn connect(&self) -> Result<(Client, Connection<Socket, Stream>)> {
        let mut servers: Vec<&Config> = self.servers.iter().collect();
        if servers[0].get_load_balance_hosts() == LoadBalanceHosts::Random {
            servers.sort_by_cached_key(|_| Uuid::new_v4());
        }
        let (share, mut failures) = (CONNECT_TIMEOUT / servers.len() as u32, Vec::new());
        for server in servers {
            let patience = server.get_connect_timeout().map_or(share, |own| share.min(*own));
            match within(patience, async { server.connect(self.tls.clone()).await.map_err(plain) }).await {
                Ok(connected) => return Ok(connected),
                Err(error) => failures.push(format!("PostgreSQL at {}: {error:#}", address(server))),
            }
        }
        Err(naming(&self.variables, anyhow!("cannot connect to {}", failures.join("; nor to "))))
    }
}

impl Target {
    /// Tells one set of tables from another. It stays the same when a password or a certificate changes.
    #[cfg(feature = "service")]
    pub fn identity(&self) -> String {
        let first = &self.servers[0];
        let database = first.get_dbname().or(first.get_user());
        [Some(&*address(first)), database, first.get_options()].map(Option::unwrap_or_default).join("\n")
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL at {}", address(&self.servers[0]))
    }
}

fn address(server: &Config) -> String {
    match &server.get_hosts()[0] {
        Host::Tcp(host) => format!("{host}:{}", server.get_ports()[0]),
        #[cfg(unix)]
        Host::Unix(folder) => folder.display().to_string(),
    }
}

/// A variable that was set for another program is easily forgotten.
fn naming(variables: &[&str], error: anyhow::Error) -> anyhow::Error {
    if variables.is_empty() { error } else { anyhow!("{error:#} (with {} from the environment)", variables.join(", ")) }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// `variables` is such as `PGHOST=db PGPORT=1`.
    fn parse(url: &str, variables: &str) -> Result<Target> {
        let find =
            |name: &str| variables.split(' ').find_map(|it| it.strip_prefix(&format!("{name}="))).map(Into::into);
        Target::parse_in(&find, url, "test")
    }

    #[track_caller]
    fn expect(url: &str, variables: &str, servers: &str) {
        let describe = |it: &Config| {
            let password = String::from_utf8_lossy(it.get_password().unwrap_or_default());
            let (user, database) = (it.get_user().unwrap_or_default(), it.get_dbname().unwrap_or_default());
            format!("{user}:{password}@{}/{database} {:?}", address(it), it.get_ssl_mode())
        };
        let found: Vec<_> = parse(url, variables).unwrap().servers.iter().map(describe).collect();
        assert_eq!(found.join(", "), servers, "{url} with {variables}");
    }

    #[test]
    fn variables_fill_in_what_the_url_leaves_out() {
        let all = "PGHOST=env PGPORT=1 PGUSER=eve PGPASSWORD=p@ss&% PGDATABASE=other PGSSLMODE=require";
        expect("postgres://", all, "eve:p@ss&%@env:1/other Require");
        expect("postgres://ann@db/shop", all, "ann:p@ss&%@db:1/shop Require");
        expect("postgres://ann:a%40b@[::1]:5432/shop?sslmode=disable", all, "ann:a@b@::1:5432/shop Disable");
        expect("postgresql:///?host=db&port=2&user=a%26b&password=", all, "a&b:@db:2/other Require");
        expect("postgres://%2Frun%2Fpg", all, "eve:p@ss&%@/run/pg/other Disable");
        expect("postgres://a:2,b/shop", "PGSSLMODE=", ":@a:2/shop Prefer, :@b:5432/shop Prefer");
        expect("postgres://", "PGHOSTADDR=192.0.2.1 PGREQUIRESSL=1", ":@192.0.2.1:5432/ Require");
        expect("postgres://db?ssl=true", "PGSSLMODE=disable", ":@db:5432/ Require");
        expect("postgres://db?requiressl=1", "PGSSLMODE=prefer", ":@db:5432/ Require");
        assert!(parse("postgres://db?sslmode=", "PGSSLMODE=verify-full").is_err());
    }

    #[test]
    fn a_service_and_a_file_of_passwords_are_read() {
        let home = tempfile::tempdir().unwrap();
        let (passwords, variables) = (home.path().join(".pgpass"), format!("HOME={} PGPORT=1", home.path().display()));
        let services =
            "[other]\nhost=no\n# Ours\n[shop]\nhost=a,b\nport=2\nuser=ann\nsslmode=require\n[last]\ndbname=no";
        fs::write(home.path().join(".pg_service.conf"), services).unwrap();
        fs::write(&passwords, "a:1:*:*:wrong\r\na:2:ann:ann:one\\:\\\\\r\n*:*:*:ann:two\r\n").unwrap();
        fs::set_permissions(&passwords, fs::Permissions::from_mode(0o600)).unwrap();
        expect("postgres://", &format!("{variables} PGSERVICE=shop"), "ann:one:\\@a:2/ Require, ann:two@b:2/ Require");
        expect("postgres://:own@c?service=shop", &variables, "ann:own@c:2/ Require");
        fs::set_permissions(&passwords, fs::Permissions::from_mode(0o644)).unwrap();
        expect("postgres://ann@a", &variables, "ann:@a:1/ Prefer");
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_with_its_variable() {
        for variable in [
            "PGSSLMODE=always",
            "PGSSLROOTCERT=/no/such/file",
            "PGSSLCRL=revoked.pem",
            "PGREQUIREAUTH=scram-sha-256",
            "PGSSLMINPROTOCOLVERSION=TLSv1.3",
            "PGGSSENCMODE=require",
            "PGCHANNELBINDING=always",
            "PGTARGETSESSIONATTRS=standby",
            "PGTARGETSESSIONATTRS=read-only",
            "PGPORT=1,2",
            "PGPORT=five",
            "PGSERVICE=unknown",
        ] {
            let error = parse("postgres://db", &format!("{variable} PGPASSWORD=hunter2")).err().expect(variable);
            let error = format!("{error:#}");
            assert!(error.contains(variable.split('=').next().unwrap()) && !error.contains("hunter2"), "{error}");
        }
    }
}
