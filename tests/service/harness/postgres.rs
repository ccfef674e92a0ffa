use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls};

use super::Certificate;
use crate::sandbox::{self, Process, Signal};

/// Apart from Redis's ports, and below those that the kernel hands to outgoing connections.
const PORTS: std::ops::Range<u16> = 10_000..12_000;
/// Another process can take a free port before PostgreSQL does.
const START_ATTEMPTS: u32 = 3;
const STOP_PATIENCE: Duration = Duration::from_secs(30);

/// One PostgreSQL on loopback, with its files in a temporary folder.
pub struct Postgres {
    process: Option<Process>,
    port: u16,
    flags: &'static [&'static str],
    folder: TempDir,
}

impl Postgres {
    pub const PASSWORD: &str = "hunter2";

    pub async fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), &[]).await
    }

    pub async fn with_tls(certificate: &Certificate) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("tls.pem"), certificate.with_key()).unwrap();
        fs::set_permissions(folder.path().join("tls.pem"), Permissions::from_mode(0o600)).unwrap();
        Self::start_in(folder, &["--ssl=on", "--ssl_cert_file=../tls.pem", "--ssl_key_file=../tls.pem"]).await
    }

    async fn start_in(folder: TempDir, flags: &'static [&'static str]) -> Self {
        let mut postgres = Self { process: None, port: 0, flags, folder };
        for attempt in 1.. {
            let mut ports = PORTS.map(|_| rand::random_range(PORTS));
            postgres.port = ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
            match postgres.run().await {
                Ok(()) => break,
                Err(error) => assert!(attempt < START_ATTEMPTS, "PostgreSQL did not start: {error:#}"),
            }
        }
        postgres
    }

    /// Stops it with no checkpoint, so that the next start has to recover.
    pub fn crash(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        // A server that is killed outright leaves its shared memory behind.
        if process.check_running().is_ok() {
            process.signal(Signal::QUIT).unwrap();
        }
        let asked = Instant::now();
        while process.check_running().is_ok() && asked.elapsed() < STOP_PATIENCE {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Starts it on its port and files.
    pub async fn run(&mut self) -> anyhow::Result<()> {
        let mut command = Process::command(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/run-postgres"));
        command.arg(self.folder.path()).args([&self.port.to_string(), Self::PASSWORD]).args(self.flags);
        let log = self.folder.path().join("postgres.log");
        let process = self.process.insert(Process::spawn(&mut command, &log)?);
        let is_up = || std::future::ready(process.check_running().map(|()| process.log().contains("ready to accept")));
        sandbox::until("it to accept connections", is_up).await
    }

    pub fn url(&self) -> String {
        format!("postgres://shop:{}@127.0.0.1:{}/postgres", Self::PASSWORD, self.port)
    }

    pub async fn connect(&self) -> Client {
        let (client, connection) = tokio_postgres::connect(&self.url(), NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }

    pub async fn execute(&self, sql: &str) {
        self.connect().await.batch_execute(sql).await.unwrap();
    }

    /// Each row as a JSON object.
    pub async fn rows(&self, select: &str) -> Vec<Value> {
        let rows = self.connect().await.query(&format!("SELECT to_json(it)::text FROM ({select}) it"), &[]).await;
        rows.unwrap().iter().map(|row| serde_json::from_str(row.get(0)).unwrap()).collect()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}
